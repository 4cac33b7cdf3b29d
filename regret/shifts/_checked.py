"""Checks of arguments and spaces."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError
from regret._environments.shift import ObservationShift


class CheckedShift(ObservationShift):
    def _box(self) -> spaces.Box:
        space = self.env.observation_space
        if not isinstance(space, spaces.Box):
            raise InputError(
                f"The shift {self._name} needs Box observations but found {space}. "
                "For Discrete observations, use permute."
            )
        return space

    def _declare(self, low: Any, high: Any, dtype: Any) -> None:
        shape = self._box().shape
        with np.errstate(over="ignore"):
            low, high = (np.broadcast_to(end, shape).astype(dtype) for end in (low, high))
        self.observation_space = spaces.Box(low, high, dtype=dtype)

    def _cast(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values in the declared type and bounds."""
        space: Any = self.observation_space
        rounded = values if space.dtype.kind == "f" else np.rint(values)
        return np.asarray(np.clip(rounded, space.low, space.high), dtype=space.dtype)

    def _wrong(self, key: str, wanted: str, value: Any) -> InputError:
        return InputError(f"The shift {self._name} needs {key} to be {wanted} but found {value!r}.")

    def _number(
        self, key: str, value: Any, low: float = -math.inf, high: float = math.inf
    ) -> float:
        number = float(value) if isinstance(value, Real) else math.nan
        if not (math.isfinite(number) and low <= number <= high):
            limits = f" from {low:g} to {high:g}" if math.isfinite(high) else f" of {low:g} or more"
            raise self._wrong(key, "a number" + (limits if math.isfinite(low) else ""), value)
        return number

    def _numbers(self, key: str, value: Any) -> NDArray[np.float64]:
        """One number, or an array that broadcasts over the observation."""
        shape = self._box().shape
        try:
            numbers = np.broadcast_to(np.asarray(value, dtype=np.float64), shape)
        except (TypeError, ValueError):
            numbers = np.array(math.nan)
        if not np.isfinite(numbers).all():
            raise self._wrong(key, f"a number, or a list that fits the shape {shape},", value)
        return numbers

    def _indices(self, key: str, value: Any, count: int) -> NDArray[np.int64]:
        listed = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
        if not listed or not all(
            isinstance(i, Integral) and -count <= int(i) < count for i in listed
        ):
            raise self._wrong(key, f"whole numbers from 0 to {count - 1}", value)
        return np.array(listed, dtype=np.int64) % count


def floating(space: spaces.Box) -> Any:
    return np.float64 if space.dtype == np.float64 else np.float32
