"""A shift's arguments: taking them from a severity, and checking them."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real

import numpy as np

from regret._base.errors import InputError
from regret._base.types import Floats, Indices, Shape
from regret._environments.shift import Shift, name_of

Numbers = float | Collection[float]
"""Not a Sequence, or a typed `0,5` would be read as a list where it may mean one half."""
Positions = int | Sequence[int] | Indices


class CheckedShift(Shift):
    """Its errors name the shift, the argument and what it should be."""

    @property
    def _name(self) -> str:
        return name_of(type(self))

    def _strength(self, **given: object) -> list[object]:
        """The arguments that set its strength: as given, or else those of its severity."""
        if self.severity is None:
            return list(given.values())
        for key, value in given.items():
            self._either(severity=self.severity, **{key: value})
        return list(map(self.at(self.severity).get, given))

    def _either(self, **given: object) -> None:
        named = [key for key, value in given.items() if value is not None]
        if len(named) > 1:
            raise InputError(f"The shift {self._name} takes {named[0]} or {named[1]}, not both.")

    def _wrong(self, key: str, wanted: str, value: object) -> InputError:
        return InputError(f"The shift {self._name} needs {key} to be {wanted} but found {value!r}.")

    def _number(
        self, key: str, value: object, low: float = -math.inf, high: float = math.inf
    ) -> float:
        number = float(value) if isinstance(value, Real) else math.nan
        if not (math.isfinite(number) and low <= number <= high):
            limits = f" from {low:g} to {high:g}" if math.isfinite(high) else f" of {low:g} or more"
            raise self._wrong(key, "a number" + (limits if math.isfinite(low) else ""), value)
        return number

    def _share(self, key: str, value: object, default: float) -> float:
        return self._number(key, default if value is None else value, 0, 1)

    def _count(self, key: str, value: object, default: int) -> int:
        if value is None:
            return default
        if not isinstance(value, Integral) or int(value) < 0:
            raise self._wrong(key, "a whole number of 0 or more", value)
        return int(value)

    def _numbers(self, key: str, value: object, shape: Shape, low: float = -math.inf) -> Floats:
        """One number, or an array that broadcasts to the shape."""
        try:
            numbers = np.broadcast_to(np.asarray(value, dtype=np.float64), shape)
        except (TypeError, ValueError):
            numbers = np.array(math.nan)
        if not np.isfinite(numbers).all():
            raise self._wrong(key, f"a number, or a list that fits the shape {shape},", value)
        if (numbers < low).any():
            raise self._wrong(key, f"{low:g} or more", value)
        return numbers

    def _indices(self, key: str, value: object, count: int) -> Indices:
        listed = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
        if not listed or not all(
            isinstance(i, Integral) and -count <= int(i) < count for i in listed
        ):
            raise self._wrong(key, f"whole numbers from 0 to {count - 1}", value)
        return np.array(listed, dtype=np.intp) % count

    def _order(self, value: object, count: int) -> Indices:
        order = self._indices("order", value, count)
        if sorted(order) != list(range(count)):
            raise self._wrong("order", f"each of 0 to {count - 1} once", value)
        return order


def portion(share: float, whole: int) -> int:
    """Rounded up, so that no severity above 0 does nothing."""
    return math.ceil(share * whole * (1 - 1e-12))  # 0.07 × 100 is a little over 7 in binary.


def pick(share: float, count: int, seed: int, least: int) -> Indices:
    """A share of the positions. Those of a smaller share are among them."""
    size = max(least, portion(share, count)) if share else 0
    return np.random.default_rng(seed).permutation(count)[:size]


def cycle(moved: Indices, count: int) -> Indices:
    """An order in which each of `moved` takes the place of the next, and the rest stay."""
    order = np.arange(count)
    order[moved] = np.roll(moved, 1)
    return order
