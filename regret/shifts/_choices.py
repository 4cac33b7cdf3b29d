"""Discrete, MultiDiscrete and MultiBinary actions as one thing, and their masks."""

from typing import Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from regret._base.errors import InputError
from regret._base.types import Flags, Indices, Json
from regret._environments.traits import Env

MASK_METHOD, MASK_KEY = "action_masks", "action_mask"


class Choices:
    """An action as one pick, counted from 0, for each of its entries.

    A mask has a flag for each option of each entry, as in sb3-contrib.
    """

    def __init__(self, space: spaces.Space[object], counts: ArrayLike, first: ArrayLike) -> None:
        self._shape, self._dtype, self._first = space.shape or (), space.dtype, np.ravel(first)
        self.counts: Indices = np.ravel(counts).astype(np.intp)
        self.starts = self.counts.cumsum() - self.counts
        """Where each entry's flags begin in a mask."""

    @classmethod
    def of(cls, space: object) -> Self | None:
        if isinstance(space, spaces.Discrete):
            return cls(space, space.n, space.start)
        if isinstance(space, spaces.MultiDiscrete):
            return cls(space, space.nvec, space.start)
        return (
            cls(space, np.full(space.shape, 2), 0)
            if isinstance(space, spaces.MultiBinary)
            else None
        )

    def picks(self, action: object) -> Indices:
        return np.asarray(np.asarray(action).ravel() - self._first, np.intp)

    def action(self, picks: Indices) -> object:
        values = (picks + self._first).astype(self._dtype)
        return values.reshape(self._shape) if self._shape else values.item()

    def random(self, rng: np.random.Generator, allowed: Flags | None) -> Indices:
        if allowed is None:
            return rng.integers(self.counts, dtype=np.intp)
        lots = rng.random(len(allowed)) + allowed
        return np.array([entry.argmax() for entry in np.split(lots, self.starts[1:])])

    def flags(self, mask: object) -> Flags:
        """A mask as one row, whether it came so or in a piece for each entry."""
        pieces = mask if isinstance(mask, list | tuple) else [mask]
        flags = np.concatenate([np.asarray(piece).ravel() for piece in pieces]).astype(bool)
        if len(flags) != self.counts.sum():
            raise InputError(
                f"The environment's action mask has {len(flags)} flags, but its actions have "
                f"{self.counts.sum()} options, so a shift cannot keep to it. Give one for each."
            )
        return flags


def mask_of(env: Env, info: Json) -> object:
    """What the environment now allows, by `action_masks()` or its latest info; else None."""
    if env.has_wrapper_attr(MASK_METHOD):
        return env.get_wrapper_attr(MASK_METHOD)()
    return info.get(MASK_KEY)
