"""Shifts that hide, rescale or reorder the entries of an observation."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError
from regret._environments.traits import Env
from regret._spaces.images import channel_axis
from regret.shifts._checked import CheckedShift, floating


class Mask(CheckedShift):
    """Set entries to zero: the same ones always, or each with a chance at each step.

    Args:
        p: The chance for each entry; 0.25 when `indices` is not given either.
        indices: Entries of a vector, or channels of an image.

    >>> env = Mask(gym.make("CartPole-v1"), indices=[1, 3])
    """

    def __init__(self, env: Env, p: float | None = None, indices: Any = None) -> None:
        super().__init__(env)
        space = self._box()
        if p is not None and indices is not None:
            raise InputError("The shift mask takes p or indices, not both.")
        self.hidden = np.zeros(space.shape, dtype=bool)
        self.p = 0.0
        if indices is None:
            self.p = self._number("p", 0.25 if p is None else p, 0, 1)
        else:
            entries = np.moveaxis(np.atleast_1d(self.hidden), channel_axis(space.shape), 0)
            entries[self._indices("indices", indices, len(entries))] = True
        self.memoryless = self.p == 0
        self._declare(np.minimum(space.low, 0), np.maximum(space.high, 0), space.dtype)

    def observation(self, observation: Any) -> NDArray[Any]:
        hidden = self._rng.random(self.hidden.shape) < self.p if self.p else self.hidden
        return np.where(hidden, 0, observation).astype(self.observation_space.dtype)


class Affine(CheckedShift):
    """Show scale × observation + offset; scale=-1 negates.

    Args:
        scale: One number, or one for each entry. With neither argument the shift negates.
        offset: The same.

    >>> env = Affine(gym.make("CartPole-v1"), scale=-1)
    """

    memoryless = True

    def __init__(self, env: Env, scale: Any = None, offset: Any = None) -> None:
        super().__init__(env)
        space = self._box()
        pixels = space.dtype == np.uint8
        if scale is None and offset is None:
            scale, offset = -1, 255 if pixels else 0
        self.scale = self._numbers("scale", 1 if scale is None else scale)
        self.offset = self._numbers("offset", 0 if offset is None else offset)
        with np.errstate(over="ignore"):
            bounds = np.where(self.scale == 0, 0, [space.low, space.high])
            ends = self.scale * bounds + self.offset
        # Rounding or clipping would lose information that the change itself keeps.
        whole = not (self.scale % 1).any() and not (self.offset % 1).any()
        fits = pixels and whole and ends.min() >= 0 and ends.max() <= 255
        self._declare(ends.min(0), ends.max(0), np.uint8 if fits else floating(space))

    def observation(self, observation: Any) -> NDArray[Any]:
        return np.asarray(self.scale * observation + self.offset, self.observation_space.dtype)


class Permute(CheckedShift):
    """Reorder the entries, or relabel Discrete states, the same way in every episode.

    Args:
        seed: Chooses a reordering of all entries, never the identity; 0 by default.
        order: The source of each entry of a vector, or of each channel of an image.

    >>> env = Permute(gym.make("CartPole-v1"), order=[1, 0, 2, 3])
    """

    memoryless = True

    def __init__(self, env: Env, seed: int | None = None, order: Any = None) -> None:
        super().__init__(env)
        if seed is not None and order is not None:
            raise InputError("The shift permute takes seed or order, not both.")
        space = env.observation_space
        shape = (int(space.n),) if isinstance(space, spaces.Discrete) else self._box().shape
        if math.prod(shape) < 2:
            raise InputError(f"The shift permute needs two entries or more but found {space}.")
        positions = np.arange(math.prod(shape)).reshape(shape)
        if order is None:
            self.order = self._shuffled(positions, 0 if seed is None else seed)
        else:
            axis = channel_axis(shape)
            chosen = self._indices("order", order, shape[axis])
            if sorted(chosen) != list(range(shape[axis])):
                raise self._wrong("order", f"each of 0 to {shape[axis] - 1} once", order)
            self.order = positions.take(chosen, axis)
        if isinstance(space, spaces.Box):
            self._declare(space.low.take(self.order), space.high.take(self.order), space.dtype)

    def _shuffled(self, positions: NDArray[Any], seed: int) -> NDArray[Any]:
        if not isinstance(seed, Integral) or seed < 0:
            raise self._wrong("seed", "a whole number of 0 or more", seed)
        rng, order = np.random.default_rng(seed), positions
        while (order == positions).all():
            order = rng.permutation(positions.size).reshape(positions.shape)
        return order

    def observation(self, observation: Any) -> Any:
        space = self.observation_space
        if isinstance(space, spaces.Discrete):
            return space.start + self.order[observation - space.start]
        return np.take(observation, self.order)
