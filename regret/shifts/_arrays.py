"""What the built-in shifts of observations share."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, DTypeLike

from regret._base.errors import InputError
from regret._base.types import Array, Floats
from regret._environments.shift import ObservationShift
from regret._environments.traits import Env
from regret._spaces.images import is_picture
from regret.shifts._checked import CheckedShift
from regret.shifts._parts import part_of
from regret.shifts._trial import random_play, undisturbed

_SPREAD_STEPS, _PICTURE_SPREAD_STEPS = 512, 16


class ArrayShift(CheckedShift, ObservationShift):
    """Changes one array: the observation, or the entry of it that `key` names."""

    def __init__(self, env: Env, severity: float | None, key: str | int | None) -> None:
        super().__init__(env, severity)
        self.key, self._part = key, part_of(env, key)

    def observation(self, observation: object) -> object:
        if not self.changes:
            return observation
        return self._part.put(observation, self._shifted(self._part.get(observation)))

    def _shifted(self, clean: Array) -> Array:
        raise NotImplementedError

    def _box(self) -> spaces.Box:
        space: object = self._part.space
        if isinstance(space, spaces.Box):
            return space
        nested = isinstance(space, spaces.Dict | spaces.Tuple)
        advice = "Name an entry with key=." if nested else "For Discrete observations, use permute."
        raise InputError(
            f"The shift {self._name} needs Box observations but found {space}. {advice}"
        )

    def _declare(self, low: ArrayLike, high: ArrayLike, dtype: DTypeLike) -> None:
        """Say what the shifted array lies in."""
        shape = self._box().shape
        with np.errstate(over="ignore"):
            ends = [np.broadcast_to(end, shape).astype(dtype) for end in (low, high)]
        self._declared = spaces.Box(ends[0], ends[1], dtype=ends[0].dtype.type)
        if self.changes:
            self.observation_space = self._part.declare(self._declared)

    def _cast(self, values: Array) -> Array:
        """Values in the declared type and bounds."""
        return within(self._declared, values)

    def _in_spreads(self, key: str, value: object, low: float = -np.inf) -> Floats:
        """`value` times each entry's standard deviation in random play, or a whole picture's."""
        space = self._box()
        multiples = self._numbers(key, value, space.shape, low)
        if not multiples.any():
            return multiples
        steps = _PICTURE_SPREAD_STEPS if is_picture(space) else _SPREAD_STEPS
        with undisturbed(self.env):
            seen = np.array(
                [np.array(self._part.get(shown)) for shown, *_ in random_play(self.env, steps)]
            )
        over = None if is_picture(space) else 0
        spread: Floats = seen.std(over, np.float64) * (seen.min(over) != seen.max(over))
        if not spread.any():
            raise InputError(
                f"The shift {self._name} is measured against the observations' spread, but they "
                f"did not vary in {steps} random steps. Give its strength in their own units: "
                "noise:std=X or affine:offset=X."
            )
        return multiples * spread


def within(space: spaces.Box, values: Array) -> Array:
    """Values in the type and the bounds of a space."""
    rounded = values if space.low.dtype.kind == "f" else np.rint(values)
    return np.asarray(np.minimum(np.maximum(rounded, space.low), space.high), dtype=space.dtype)


def floating(space: spaces.Box) -> DTypeLike:
    return np.float64 if space.dtype == np.float64 else np.float32
