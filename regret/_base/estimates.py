"""From values to regrets, intervals and a verdict. Equation numbers are the paper's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Returns = NDArray[np.float64]
"""One return for each episode, or an exact value alone."""
Value = TypeVar("Value", float, Returns)

_NOISE_MARGIN = 4  # Standard errors; the best of several noisy values is itself about 2 too high.


@dataclass(frozen=True)
class Scale:
    """V* and V_worst. Regrets are shares of their difference, so returns may be negative."""

    best: float
    worst: float
    error: float = 0.0
    """The standard error of that difference."""

    @property
    def size(self) -> float:
        return self.best - self.worst

    @property
    def within_noise(self) -> bool:
        rounding = 1e-9 * max(abs(self.best), abs(self.worst))
        return self.size <= _NOISE_MARGIN * self.error + rounding

    def regret(self, value: Value) -> Value:
        """Equations 2, 8 and 9. On the best head's value it is recognition regret: 4 and 12."""
        return (self.best - value) / self.size

    def gap(self, higher: Value, lower: Value) -> Value:
        """Generalization error (equation 10), and decision regret (equations 5 and 12)."""
        return (higher - lower) / self.size


class Interval(NamedTuple):
    """A mean, the sample standard deviation, and a 95% Student-t interval."""

    mean: float
    std: float | None
    low: float
    high: float


def standard_error(samples: Sequence[float] | Returns) -> float:
    return float(np.std(samples)) / math.sqrt(max(len(samples) - 1, 1))


def verdict(
    total: Interval, rec: Interval, dec: Interval, dec_minus_rec: Interval, threshold: float
) -> str:
    if total.high < threshold:
        return "generalizes"
    if total.mean > threshold and dec_minus_rec.low > 0:
        return "over-specific"
    if total.mean > threshold and dec_minus_rec.high < 0:
        return "under-specific"
    return "mixed" if min(rec.low, dec.low) > threshold else "inconclusive"


def encoder_verdict(rec: Interval, threshold: float) -> str:
    """For an encoder with no head, which has no decision regret."""
    if rec.high < threshold:
        return "generalizes"
    return "under-specific" if rec.low > threshold else "inconclusive"


def late_rise(values: Sequence[float], errors: Sequence[float]) -> float:
    """What a learning curve gained in its last quarter, beyond noise; infinite if too short."""
    if len(values) < 5:
        return math.inf
    late = len(values) - max(len(values) // 4, 2)
    before, after = int(np.argmax(values[:late])), late + int(np.argmax(values[late:]))
    rise = values[after] - values[before]
    return rise if rise > 1.5 * math.hypot(errors[before], errors[after]) else 0.0
