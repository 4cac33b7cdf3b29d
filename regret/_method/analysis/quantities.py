"""Weighted sums of the seeds' values, as shares of a scale, with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regret._base.estimates import Interval, Returns
from regret._base.ratios import ONE, Sum, difference, fieller
from regret._method.analysis.references import Level, Reference

BEST = "V*"
"""Among the weights, the top of the quantity's own scale."""


@dataclass(frozen=True)
class Quantity:
    """A weighted sum of values; with a reference, as a share of its scale."""

    weights: dict[str, float]
    reference: Reference | None = None


def gap(higher: str, lower: str, reference: Reference) -> Quantity:
    return Quantity({higher: 1, lower: -1}, reference)


@dataclass(frozen=True)
class Estimator:
    values: Sequence[dict[str, Returns]]
    """For each seed, the returns behind each of its values."""
    one_policy: bool
    """The seeds share their policies, so a value varies by episode and not by seed."""
    noisy_ends: bool
    """False for the paper's protocol, which takes the ends of the scale as known."""
    shortfall: float = 0.0
    """How much better than the best head found the best head may be."""

    def of_seeds(self, quantity: Quantity | None) -> list[float | None]:
        return [None if quantity is None else _of_seed(quantity, each) for each in self.values]

    def interval(self, quantity: Quantity | None) -> Interval | None:
        by_seed = self.of_seeds(quantity)
        if quantity is None or not by_seed or None in by_seed:
            return None
        samples, scale, reach = self._samples(quantity), ONE, 0.0
        if (reference := quantity.reference) is not None and reference.scale is not None:
            samples[BEST] = self._noise_of(reference.best)
            scale = difference(samples[BEST], self._noise_of(reference.worst))
            reach = quantity.weights.get("V_retrained", 0) * self.shortfall / reference.scale.size
        total: Sum = [(weight, samples[key]) for key, weight in quantity.weights.items()]
        spread = float(np.std(np.array(by_seed), ddof=1)) if len(by_seed) > 1 else None
        # The two means differ by rounding alone, and the rows' is the one that users can check.
        found, mean = fieller(total, scale), float(np.mean(np.array(by_seed)))
        low, high = mean + (found.low - found.mean), mean + (found.high - found.mean)
        return Interval(mean, spread, low + min(reach, 0), high + max(reach, 0))

    def _samples(self, quantity: Quantity) -> dict[str, Returns]:
        keys = [key for key in quantity.weights if key != BEST]
        # Each seed has a paper's head of its own, even where the encoder is shared.
        if (self.one_policy and "V_retrained_paper" not in keys) or len(self.values) == 1:
            return {key: np.concatenate([values[key] for values in self.values]) for key in keys}
        return {key: np.array([values[key].mean() for values in self.values]) for key in keys}

    def _noise_of(self, end: Level | None) -> Returns:
        assert end is not None
        return end.returns if self.noisy_ends else np.array([end.value])


def _of_seed(quantity: Quantity, values: dict[str, Returns]) -> float | None:
    if not quantity.weights.keys() <= {*values, BEST}:
        return None
    size = 1.0
    if quantity.reference is not None:
        if (scale := quantity.reference.scale) is None:
            return None
        values, size = values | {BEST: np.array([scale.best])}, scale.size
    return sum(w * float(values[key].mean()) for key, w in quantity.weights.items()) / size
