"""Motors that are noisy, weak or dead."""

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.types import Floats, Json
from regret._environments.traits import Env, traits_of
from regret.shifts._actions import ActionShift, middle_and_reach, within
from regret.shifts._checked import Numbers, Positions
from regret.shifts._choices import MASK_KEY
from regret.shifts._idle import idle_motors, idle_option
from regret.shifts._trial import undisturbed


class ActionNoise(ActionShift):
    """Add Gaussian noise to Box actions; replace others with a random one now and then.

    >>> env = ActionNoise(gym.make("Pendulum-v1"), std=0.5)
    >>> env = ActionNoise(gym.make("CartPole-v1"), p=0.1)

    Args:
        std: For a Box, in the action's own units; one number, or one for each motor.
        p: For other spaces, each entry's chance of being drawn anew, uniformly.
        relative: For any space: `std` in halves of each motor's range, or `p`. 0.25 by default.
        severity: `relative` is the severity.
    """

    def __init__(
        self,
        env: Env,
        std: Numbers | None = None,
        p: float | None = None,
        *,
        relative: float | None = None,
        severity: float | None = None,
    ) -> None:
        super().__init__(env, severity)
        *_, amount = self._strength(std=std, p=p, relative=relative)
        self._either(std=std, p=p, relative=relative)
        amount = 0.25 if amount is None else amount
        if (std if self._choices else p) is not None:
            fits, other = ("p", "std") if self._choices else ("std", "p")
            raise InputError(
                f"The shift {self._name} takes {fits}, not {other}, for actions in "
                f"{env.action_space}."
            )
        if self._choices:
            self.p = self._number(*(("relative", amount) if p is None else ("p", p)), 0, 1)
        elif std is None:
            self.std = self._number("relative", amount, 0) * middle_and_reach(self._motors())[1]
        else:
            self.std = self._numbers("std", std, self._motors().shape, 0)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": severity}

    def _executed(self, action: object) -> object:
        if (choices := self._choices) is None:
            noise = self.std * self._rng.standard_normal(self.std.shape)
            return within(self._motors(), np.asarray(action) + noise)
        redrawn = self._rng.random(len(choices.counts)) < self.p
        if not redrawn.any():
            return action
        drawn = choices.random(self._rng, self._allowed())
        return choices.action(np.where(redrawn, drawn, choices.picks(action)))


class Gain(ActionShift):
    """Multiply Box actions by a factor, within their bounds.

    >>> env = Gain(gym.make("Pendulum-v1"), factor=0.5)

    Args:
        factor: One number, or one for each motor; 0.5 by default.
        severity: `factor` is 1 − 0.9 × severity.
    """

    memoryless = True

    def __init__(
        self, env: Env, factor: Numbers | None = None, *, severity: float | None = None
    ) -> None:
        super().__init__(env, severity)
        [gain] = self._strength(factor=factor)
        self.factor = self._numbers("factor", 0.5 if gain is None else gain, self._motors().shape)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"factor": 1 - 0.9 * severity}

    def _executed(self, action: object) -> object:
        return within(self._motors(), self.factor * np.asarray(action))


class DeadMotor(ActionShift):
    """Make a motor, or a Discrete action, do nothing: always, or with a chance at each step.

    >>> env = DeadMotor(gym.make("Acrobot-v1"), indices=[2])

    Args:
        indices: The dead entries of an action, or the dead Discrete actions, counted from 0. By
            default the first entry, or the first action that is not `idle`.
        p: The chance that they fail at a step; 1 by default.
        idle: What is done instead: the Box motors' values, or else an option counted from 0. By
            default, whatever reaches the simulator as doing nothing; an error if that is unknown.
        severity: `p` is the severity.
    """

    def __init__(
        self,
        env: Env,
        indices: Positions | None = None,
        p: float | None = None,
        idle: Numbers | None = None,
        *,
        severity: float | None = None,
    ) -> None:
        super().__init__(env, severity)
        [chance] = self._strength(p=p)
        self.p = self._share("p", chance, 1)
        self._whole_actions = isinstance(env.action_space, spaces.Discrete)
        self.idle = self._idle(idle)
        if self._choices is None:
            count = self._motors().low.size
        else:
            counts = self._choices.counts
            count = int(counts[0]) if self._whole_actions else len(counts)
        first = int(self._whole_actions and self.idle == 0 and count > 1)
        self.dead = np.zeros(count, bool)
        self.dead[self._indices("indices", first if indices is None else indices, count)] = True
        if self._choices is not None:
            options = count if self._whole_actions else int(counts[self.dead].min())
            if self.idle >= options:
                raise self._wrong("idle", f"a whole number from 0 to {options - 1}", idle)
        if self._whole_actions and np.flatnonzero(self.dead).tolist() == [self.idle]:
            raise InputError(
                f"The shift {self._name} would replace action {self.idle} with itself, since it "
                "is the idle one. Name another with indices=."
            )
        self.memoryless = self.p == 0 or (self.p == 1 and not self._remembers_masks())

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"p": severity}

    def _idle(self, given: object) -> int | Floats:
        found: int | Floats | None
        if self._choices is not None:
            found = (
                idle_option(self.env, self._choices)
                if given is None
                else self._count("idle", given, 0)
            )
        elif given is None:
            found = idle_motors(self.env, self._motors())
        else:
            found = self._numbers("idle", given, self._motors().shape)
        if found is None:
            raise InputError(
                f"The shift {self._name} knows no action that does nothing in "
                f"{type(self.unwrapped).__name__}, and any other would push. Name one with idle=, "
                "or use sticky or action-noise if there is none."
            )
        return found

    def _remembers_masks(self) -> bool:
        """A mask in the info is carried from one step to the next, which a table would miss."""
        if not traits_of(self.env).finite:
            return False
        with undisturbed(self.env):
            return MASK_KEY in self.env.reset(seed=0)[1]

    def _executed(self, action: object) -> object:
        if not self.p or (self.p < 1 and self._rng.random() >= self.p):
            return action
        if (choices := self._choices) is None:
            space = self._motors()
            dead = self.dead.reshape(space.shape)
            return within(space, np.where(dead, self.idle, np.asarray(action)))
        picks = choices.picks(action)
        dead = self.dead[picks] if self._whole_actions else self.dead
        return self._instead(choices.action(np.where(dead, self.idle, picks)), action)
