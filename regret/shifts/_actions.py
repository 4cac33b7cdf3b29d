"""What the shifts of actions share."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.types import Array, Flags, Floats, Json
from regret._environments.shift import Step
from regret._environments.traits import Env
from regret._spaces.layout import dotted
from regret.shifts._checked import CheckedShift
from regret.shifts._choices import MASK_KEY, MASK_METHOD, Choices, mask_of
from regret.shifts._parts import observed_paths


class ActionShift(CheckedShift, gym.ActionWrapper[object, object, object]):
    """Changes what an action does. The agent chooses among the same actions as before."""

    changes = frozenset({"actions"})

    def __init__(self, env: Env, severity: float | None) -> None:
        super().__init__(env, severity)
        self._choices = Choices.of(env.action_space)
        self._info: Json = {}
        self._has_mask_method = env.has_wrapper_attr(MASK_METHOD)
        if not self._has_mask_method:
            self._refuse_an_observed_mask()

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        observation, self._info = super().reset(seed=seed, options=options)
        return observation, self._told(self._info)

    def step(self, action: object) -> Step:
        observation, reward, terminated, truncated, self._info = super().step(self.action(action))
        return observation, reward, terminated, truncated, self._told(self._info)

    def action(self, action: object) -> object:
        return self._executed(action) if self.changes else action

    def _executed(self, action: object) -> object:
        raise NotImplementedError

    def _told(self, info: Json) -> Json:
        """The info as the agent gets it."""
        return info

    def _refuse_an_observed_mask(self) -> None:
        masks = [path for path in observed_paths(self.env) if path[-1] in (MASK_KEY, MASK_METHOD)]
        if masks and self.changes and self._choices is not None:
            raise InputError(
                f"The shift {self._name} would make the observation's {dotted(masks[0])} untrue. "
                f"Observe the other entries, with --obs-key, or give the mask as {MASK_METHOD}()."
            )

    def _allowed(self) -> Flags | None:
        if self._choices is None or not (self._has_mask_method or MASK_KEY in self._info):
            return None
        mask = mask_of(self.env, self._info)
        return None if mask is None else self._choices.flags(mask)

    def _instead(self, other: object, chosen: object) -> object:
        """`other`, but `chosen` where the mask forbids that, so that the mask stays true."""
        if self._choices is None or (allowed := self._allowed()) is None:
            return other
        others, own = self._choices.picks(other), self._choices.picks(chosen)
        return self._choices.action(np.where(allowed[self._choices.starts + others], others, own))

    def _motors(self) -> spaces.Box:
        space = self.env.action_space
        if isinstance(space, spaces.Box):
            return space
        others = "delay or sticky" if self._choices is None else "dead-motor, rewire or sticky"
        raise InputError(f"The shift {self._name} cannot change actions in {space}. Try {others}.")


def within(space: spaces.Box, values: Array) -> Array:
    """Values in the type and the bounds of a space."""
    rounded = values if space.low.dtype.kind == "f" else np.rint(values)
    return np.asarray(np.minimum(np.maximum(rounded, space.low), space.high), dtype=space.dtype)


def middle_and_reach(space: spaces.Box) -> tuple[Floats, Floats]:
    """The middle of each motor's range and half its width; 0 and 1 where it has no bound."""
    bounded = space.bounded_below & space.bounded_above
    low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
    return low / 2 + high / 2, high / 2 - low / 2
