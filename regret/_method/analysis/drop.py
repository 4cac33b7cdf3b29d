"""The fall from the return in training, and what wins it back. It needs no V*.

With H = min(V_retrained, V_train) and P = min(max(V_repaired, H), V_train), as shares of
V_train − V_worst:

    drop = V_train − V_test = (H − V_test) + (P − H) + (V_train − P)
                              the head's    the encoder's  unrecovered
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regret._base.estimates import Interval, Returns
from regret._method.analysis.quantities import Estimator, Quantity, gap
from regret._method.analysis.references import Reference

VERDICTS = {
    "drop_head": "over-specific",
    "drop_encoder": "under-specific",
    "drop_unrecovered": "unrecovered",
}
_TERMS = {
    "drop": ("V_train", "V_test"),
    "drop_head": ("H", "V_test"),
    "drop_encoder": ("P", "H"),
    "drop_unrecovered": ("V_train", "P"),
}
KEYS = tuple(_TERMS)
_ROUNDING = 1e-9


def with_capped_values(seeds: Sequence[dict[str, Returns]]) -> list[dict[str, Returns]]:
    """Add H and P. These seeds share their policies, so all their episodes decide each minimum."""
    if "V_train" not in seeds[0]:
        return list(seeds)

    def mean(key: str) -> float:
        return float(np.mean([values[key].mean() for values in seeds]))

    other = "V_repaired" if "V_repaired" in seeds[0] else "V_retrained"
    h = min("V_train", "V_retrained", key=mean)
    p = min("V_train", max(h, other, key=mean), key=mean)
    return [values | {"H": values[h], "P": values[p], "other": values[other]} for values in seeds]


@dataclass(frozen=True)
class Drop:
    estimator: Estimator
    scale: Reference
    """From V_worst to V_train, in training."""

    def quantity(self, key: str) -> Quantity:
        return gap(*_TERMS[key], self.scale)

    def estimate(self, key: str) -> Interval | None:
        found = self.estimator.interval(self.quantity(key))
        if found is None or key == "drop" or not self.estimator.one_policy:
            return found
        # Noise may have decided a minimum. Each share rises with the differences that it is made
        # of, so the ends of their intervals give the ends of its own.
        low, high = (self._share(key, end) for end in (lambda i: i.low, lambda i: i.high))
        return found._replace(low=min(low, found.mean), high=max(high, found.mean))

    def verdict(self, threshold: float) -> str | None:
        """For the share that leads. None where the drop cannot be stated."""
        if (total := self.estimate("drop")) is None:
            return None
        if total.high < threshold:
            return "generalizes"
        for key, verdict in VERDICTS.items():
            leads = (self._lead(key, other) for other in VERDICTS if other != key)
            if total.mean > threshold and all(lead.low > _ROUNDING for lead in leads):
                return verdict
        return "mixed" if len(self.large_shares(threshold)) > 1 else "inconclusive"

    def large_shares(self, threshold: float) -> list[str]:
        return [key for key in VERDICTS if (share := self.estimate(key)) and share.low > threshold]

    def _share(self, key: str, end: Callable[[Interval], float]) -> float:
        def of(higher: str, lower: str) -> float:
            return end(self._interval(gap(higher, lower, self.scale)))

        if key == "drop_head":
            return min(of("V_retrained", "V_test"), of("V_train", "V_test"))
        rest = of("other", "V_retrained") if key == "drop_encoder" else of("V_train", "other")
        return max(min(of("V_train", "V_retrained"), rest), 0.0)

    def _lead(self, key: str, other: str) -> Interval:
        """The paired difference of two shares."""
        weights = dict.fromkeys((*_TERMS[key], *_TERMS[other]), 0.0)
        for name, sign in zip((*_TERMS[key], *_TERMS[other]), (1, -1, -1, 1), strict=True):
            weights[name] += sign
        return self._interval(Quantity(weights, self.scale))

    def _interval(self, quantity: Quantity) -> Interval:
        found = self.estimator.interval(quantity)
        assert found is not None
        return found
