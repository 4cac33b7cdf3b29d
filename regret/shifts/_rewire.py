"""Actions that mean something else, with nothing lost."""

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.types import Json
from regret._environments.shift import InBatch
from regret._environments.traits import Env
from regret.shifts._actions import ActionShift, middle_and_reach, within
from regret.shifts._checked import Positions, cycle, pick
from regret.shifts._choices import MASK_KEY, MASK_METHOD, Choices


class Rewire(ActionShift):
    """Cross the wires of the actions, the same way in every episode.

    Discrete actions change places. Box motors change places and are reversed. In an entry of a
    MultiDiscrete or MultiBinary action, each option does what the next one did.

    >>> env = Rewire(gym.make("Acrobot-v1"), order=[2, 1, 0])

    Args:
        seed: Chooses which are rewired, and how; 0 by default.
        order: The Discrete action that each one now does, or the source of each Box motor, which
            is then not reversed.
        share: Of the actions, motors or entries, rounded up; 1 by default.
        severity: `share` is the severity.
    """

    memoryless = True

    def __init__(
        self,
        env: Env,
        seed: int | None = None,
        order: Positions | None = None,
        *,
        share: float | None = None,
        severity: float | None = None,
    ) -> None:
        super().__init__(env, severity)
        _, amount = self._strength(order=order, share=share)
        self._either(order=order, seed=seed)
        self._either(order=order, share=share)
        share, seed = self._share("share", amount, 1), self._count("seed", seed, 0)
        if self._choices is None:
            self._wire_motors(self._motors(), order, share, seed)
        else:
            self._refuse_an_observed_mask()
            self._wire_options(self._choices, order, share, seed)
            if self._has_mask_method and self.changes:
                # Not a method of the class, or every environment would seem to have masks.
                setattr(self, MASK_METHOD, self._action_masks)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"share": severity}

    def _wire_motors(self, space: spaces.Box, order: object, share: float, seed: int) -> None:
        if len({*space.bounded_below.flat, *space.bounded_above.flat}) > 1:
            raise InputError(
                f"The shift rewire needs bounds on all motors or on none, or it would lose some "
                f"actions, but found {space}. Declare the missing bounds."
            )
        count = space.low.size
        signs, moved = np.ones(count), pick(share, count, seed, 1)
        if order is None:
            signs[moved] = -1
        self.order = cycle(moved, count) if order is None else self._order(order, count)
        self._middle, reach = map(np.ravel, middle_and_reach(space))
        self._factor = signs * reach / np.where(reach, reach, 1)[self.order]

    def _wire_options(self, choices: Choices, order: object, share: float, seed: int) -> None:
        """`order` runs over the options of all entries, as a mask does."""
        count = int(choices.counts.sum())
        if choices.counts.max() < 2:
            raise InputError(f"The shift rewire needs two actions but found {self.action_space}.")
        if isinstance(self.action_space, spaces.Discrete):
            moved = pick(share, count, seed, 2)
            self.order = cycle(moved, count) if order is None else self._order(order, count)
        elif order is None:
            entries = np.split(np.arange(count), choices.starts[1:])
            for entry in pick(share, len(entries), seed, 1):
                entries[entry] = np.roll(entries[entry], -1)
            self.order = np.concatenate(entries)
        else:
            raise InputError(
                f"The shift rewire takes order for Discrete and Box actions, but found "
                f"{self.action_space}. Use share and seed."
            )

    def _executed(self, action: object) -> object:
        if (choices := self._choices) is None:
            space, centred = self._motors(), np.asarray(action).ravel() - self._middle
            moved = self._middle + self._factor * centred[self.order]
            return within(space, moved.reshape(space.shape))
        return choices.action(self.order[choices.starts + choices.picks(action)] - choices.starts)

    def _in_batch(self) -> InBatch:
        return InBatch(actions=self.order)

    def _told(self, info: Json) -> Json:
        if info.get(MASK_KEY) is None or not self.changes:
            return info
        return {**info, MASK_KEY: self._rewired(info[MASK_KEY])}

    def _action_masks(self) -> object:
        return self._rewired(self.env.get_wrapper_attr(MASK_METHOD)())

    def _rewired(self, mask: object) -> object:
        """In the form in which it came."""
        if (choices := self._choices) is None:
            return mask
        flags = choices.flags(mask)[self.order]
        if isinstance(mask, np.ndarray):
            return flags.astype(mask.dtype).reshape(mask.shape)
        if isinstance(mask, list | tuple) and np.ndim(mask[0]):
            return tuple(np.split(flags.astype(np.asarray(mask[0]).dtype), choices.starts[1:]))
        return flags.tolist()
