"""Shifts that hide, rescale or reorder the entries of an observation."""

import math

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.types import Array, Floats, Indices, Json
from regret._environments.shift import InBatch
from regret._environments.traits import Env
from regret._spaces.images import channel_axis
from regret.shifts._arrays import ArrayShift, floating
from regret.shifts._checked import Numbers, Positions, cycle, pick


class Mask(ArrayShift):
    """Set entries to zero: the same ones always, or each with a chance at each step.

    >>> env = Mask(gym.make("CartPole-v1"), indices=[1, 3])

    Args:
        p: The chance for each entry; 0.25 when `indices` is not given either.
        indices: Entries of a vector, or channels of an image.
        severity: `p` is the severity.
    """

    def __init__(
        self,
        env: Env,
        p: float | None = None,
        indices: Positions | None = None,
        *,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        chance, _ = self._strength(p=p, indices=indices)
        self._either(p=p, indices=indices)
        space = self._box
        self.hidden = np.zeros(space.shape, dtype=bool)
        self.p = self._share("p", chance, 0.25 if indices is None else 0)
        if indices is not None:
            entries = np.moveaxis(np.atleast_1d(self.hidden), channel_axis(space.shape), 0)
            entries[self._indices("indices", indices, len(entries))] = True
        self.memoryless = self.p == 0
        self._declare(np.minimum(space.low, 0), np.maximum(space.high, 0), space.low.dtype)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"p": severity}

    def _shifted(self, clean: Array) -> Array:
        return self._masked(clean, self._rng.random(self.hidden.shape) if self.p else np.zeros(()))

    def _masked(self, clean: Array, uniform: Floats) -> Array:
        hidden = uniform < self.p if self.p else self.hidden
        return np.where(hidden, 0, clean).astype(self._declared.dtype)

    def _in_batch(self) -> InBatch:
        return InBatch(self._masked, lambda steps: self._rng.random((steps, self.hidden.size)))


class Affine(ArrayShift):
    """Show scale × observation + offset; scale=-1 negates.

    >>> env = Affine(gym.make("CartPole-v1"), scale=-1)

    Args:
        scale: One number, or one for each entry. With no argument the shift negates.
        offset: The same.
        relative: `offset` as a multiple of each entry's spread in random play.
        severity: `relative` is the severity.
    """

    memoryless = True

    def __init__(
        self,
        env: Env,
        scale: Numbers | None = None,
        offset: Numbers | None = None,
        *,
        relative: Numbers | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        *_, spreads = self._strength(scale=scale, offset=offset, relative=relative)
        self._either(offset=offset, relative=relative)
        space = self._box
        pixels = space.dtype == np.uint8
        if spreads is not None:
            offset = self._in_spreads("relative", spreads)
        elif scale is None and offset is None:
            scale, offset = -1, 255 if pixels else 0
        self.scale = self._numbers("scale", 1 if scale is None else scale, space.shape)
        self.offset = self._numbers("offset", 0 if offset is None else offset, space.shape)
        with np.errstate(over="ignore"):
            bounds = np.where(self.scale == 0, 0, [space.low, space.high])
            ends = self.scale * bounds + self.offset
        # Rounding or clipping would lose information that the change itself keeps.
        whole = not (self.scale % 1).any() and not (self.offset % 1).any()
        extremes = np.array([self.offset, 255 * self.scale + self.offset])
        fits = pixels and whole and extremes.min() >= 0 and extremes.max() <= 255
        self._declare(ends.min(0), ends.max(0), np.uint8 if fits else floating(space))

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": severity}

    def _shifted(self, clean: Array) -> Array:
        return np.asarray(self.scale * clean + self.offset, self._declared.dtype)

    def _in_batch(self) -> InBatch:
        return InBatch(lambda clean, _: self._shifted(clean))


class Permute(ArrayShift):
    """Reorder the entries, or relabel Discrete states, the same way in every episode.

    >>> env = Permute(gym.make("CartPole-v1"), order=[1, 0, 2, 3])

    Args:
        seed: Chooses the reordering, which is never the identity; 0 by default.
        order: The source of each entry of a vector, or of each channel of an image.
        share: Move this share of the entries, rounded up and at least two, and leave the rest.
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
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        _, amount = self._strength(order=order, share=share)
        self._either(seed=seed, order=order)
        self._either(order=order, share=share)
        space: object = self._part.space
        self._first = space.start if isinstance(space, spaces.Discrete) else None
        shape = (int(space.n),) if isinstance(space, spaces.Discrete) else self._box.shape
        if (count := math.prod(shape)) < 2:
            raise InputError(f"The shift permute needs two entries or more but found {space}.")
        positions, seed = np.arange(count).reshape(shape), self._count("seed", seed, 0)
        if order is not None:
            axis = channel_axis(shape)
            self.order = positions.take(self._order(order, shape[axis]), axis)
        elif amount is not None:
            moved = pick(self._share("share", amount, 1), count, seed, 2)
            self.order = cycle(moved, count).reshape(shape)
        else:
            self.order = _shuffled(positions, seed)
        if isinstance(space, spaces.Box):
            low, high = self._box.low, self._box.high
            self._declare(low.take(self.order), high.take(self.order), low.dtype)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"share": severity}

    def _shifted(self, clean: Array) -> Array:
        if self._first is None:
            return np.take(clean, self.order)
        state: Array = self._first + self.order[clean - self._first]
        return state

    def _in_batch(self) -> InBatch:
        return InBatch(lambda clean, _: clean.take(self.order, -1))


def _shuffled(positions: Indices, seed: int) -> Indices:
    rng, order = np.random.default_rng(seed), positions
    while (order == positions).all():
        order = rng.permutation(positions.size).reshape(positions.shape)
    return order
