"""Equations 2 to 12: from each seed's values to regrets, their intervals and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regret._base.estimates import Interval, Returns, encoder_verdict, verdict
from regret._base.ratios import ONE, Sum, difference, fieller
from regret._base.types import Json
from regret._method import references
from regret._method.plan import Plan
from regret._method.references import Level, Reference
from regret._method.values import SeedValues, finished_groups
from regret._runs.schedule import Outcomes

_BEST, _CEILING = "V*", "ceiling"


@dataclass(frozen=True)
class _Quantity:
    """A weighted sum of values; with a reference, as a share of its scale."""

    weights: dict[str, float]
    reference: Reference | None = None


class Split:
    """With no test environment, `name` is R and the test environment is the training one."""

    def __init__(self, plan: Plan, outcomes: Outcomes, table: Sequence[Plan] = ()) -> None:
        """Rows of a `table` that share a trained reference share its rise too, so they compare."""
        self.plan, self.name, self.groups = plan, plan.split, finished_groups(plan, outcomes)
        self.seeds = [seed for group in self.groups for seed in group.seeds]
        peers = [other for other in table if other is not plan and plan.shares_reference(other)]
        seen = [*self.groups, *(g for peer in peers for g in finished_groups(peer, outcomes))]
        self.reference = self.train_reference = references.in_test(plan, seen, outcomes)
        if self.name == "GR":
            self.train_reference = references.in_training(plan, self.groups, outcomes)
        self._values = [self._values_of(seed) for seed in self.seeds]
        self._quantities = self._define()

    def rows(self) -> list[Json]:
        return [
            {"seed": seed.seed}
            | {key: self._of_seed(each, place) for key, each in self._quantities.items()}
            | {"winner": seed.winner}
            for place, seed in enumerate(self.seeds)
        ]

    def episodes(self) -> list[dict[str, Returns]]:
        """For each seed, the returns behind each raw value that the result states."""
        raw = [key for key, each in self._quantities.items() if each and key.startswith("V_")]
        return [{key: values[key] for key in raw if key in values} for values in self._values]

    def estimate(self, key: str) -> Interval | None:
        return self._widened(self._quantities.get(key))

    def summary(self) -> dict[str, dict[str, float | None]]:
        estimates = {key: self.estimate(key) for key in (self._quantities if self.seeds else ())}
        missing = dict.fromkeys(Interval._fields)
        return {key: e._asdict() if e else dict(missing) for key, e in estimates.items()}

    def verdict(self, suffix: str = "") -> str:
        """By the numbers alone. The suffix `_paper` gives the paper's protocol's."""
        keys = (self.name, f"{self.name}_rec{suffix}", f"{self.name}_dec{suffix}")
        total, rec, dec = map(self.estimate, keys)
        if rec is None:
            return "inconclusive"
        if total is None or dec is None:
            return encoder_verdict(rec, self.plan.options.threshold)
        dec_minus_rec = {f"V_retrained{suffix}": 2.0, "V_test": -1.0, _BEST: -1.0}
        lead = self._widened(_Quantity(dec_minus_rec, self.reference))
        assert lead is not None
        return verdict(total, rec, dec, lead, self.plan.options.threshold)

    def _define(self) -> dict[str, _Quantity | None]:
        name, test = self.name, self.reference

        def gap(higher: str, lower: str, reference: Reference = test) -> _Quantity:
            return _Quantity({higher: 1, lower: -1}, reference)

        raw = ("V_train", "V_test", "V_retrained", "V_retrained_paper")
        defined: dict[str, _Quantity | None] = {key: _Quantity({key: 1}) for key in raw}
        defined["R"] = gap(_BEST, "V_train", self.train_reference)  # Equation 2.
        if name == "GR":
            defined["GE"] = gap("V_train", "V_test")  # Equation 10.
            defined["GR"] = gap(_BEST, "V_test")  # Equations 8 and 9.
        else:
            defined |= dict.fromkeys(("V_test", "GE", "GR", "GR_rec", "GR_dec"))
        for suffix in ("", "_paper"):  # Equation 12; in training, equations 4 and 5.
            defined[f"{name}_rec{suffix}"] = gap(_BEST, f"V_retrained{suffix}")
            defined[f"{name}_dec{suffix}"] = gap(f"V_retrained{suffix}", "V_test")
        defined[f"{name}_rec_floor"] = gap(_BEST, _CEILING)
        return defined | {key: _Quantity({key: 1}) for key in self.plan.seeds[0].denoising}

    def _values_of(self, seed: SeedValues) -> dict[str, Returns]:
        ceiling, reference = seed.ceiling, self.reference
        # A trained reference may lie below the ceiling, which makes no regret negative.
        if ceiling is not None and reference.trained and reference.best:
            ceiling = ceiling.clip(max=reference.best.value)
        factors = {key: np.array([factor]) for key, factor in seed.denoising.items()}
        values = {**seed.returns, _CEILING: ceiling, **factors}
        return {key: each for key, each in values.items() if each is not None}

    def _of_seed(self, quantity: _Quantity | None, place: int) -> float | None:
        values = self._values[place]
        if quantity is None or not quantity.weights.keys() <= {*values, _BEST}:
            return None
        size = 1.0
        if quantity.reference is not None:
            if (scale := quantity.reference.scale) is None:
                return None
            values, size = values | {_BEST: np.array([scale.best])}, scale.size
        return float(np.mean(sum(w * values[key] for key, w in quantity.weights.items()) / size))

    def _widened(self, quantity: _Quantity | None) -> Interval | None:
        """The best head may be better than the one that was found, and is never worse."""
        found = self._interval(quantity)
        if found is None or quantity is None or quantity.reference is None:
            return found
        reach = quantity.weights.get("V_retrained", 0.0) * self._shortfall
        return found._replace(low=found.low + min(reach, 0), high=found.high + max(reach, 0))

    @cached_property
    def _shortfall(self) -> float:
        """As a share of the scale: how much the tries of the winning search differ among seeds.

        Where every seed has an encoder of its own, their spread holds this already.
        """
        tries = [(seed.known.candidates.get(seed.winner), seed) for seed in self.seeds]
        gaps = [seed.retrained.mean() - each.value for each, seed in tries if each]
        rec, scale = self._interval(self._quantities[f"{self.name}_rec"]), self.reference.scale
        if len(self.groups) > 1 or len(gaps) < 2 or rec is None or scale is None:
            return 0.0
        return min(float(np.std(gaps, ddof=1)) / scale.size, max(rec.low, 0.0))

    def _interval(self, quantity: _Quantity | None) -> Interval | None:
        by_seed = [self._of_seed(quantity, place) for place in range(len(self.seeds))]
        if quantity is None or not by_seed or None in by_seed:
            return None
        samples, scale = self._samples(quantity), ONE
        if (reference := quantity.reference) is not None:
            samples[_BEST] = self._noise_of(reference.best)
            scale = difference(samples[_BEST], self._noise_of(reference.worst))
        total: Sum = [(weight, samples[key]) for key, weight in quantity.weights.items()]
        spread = float(np.std(np.array(by_seed), ddof=1)) if len(by_seed) > 1 else None
        found, mean = fieller(total, scale), float(np.mean(np.array(by_seed)))
        # The two means differ by rounding alone, and the rows' is the one that users can check.
        return Interval(
            mean, spread, mean + (found.low - found.mean), mean + (found.high - found.mean)
        )

    def _samples(self, quantity: _Quantity) -> dict[str, Returns]:
        """One policy's value varies by episode. Where each seed has its own, it varies by seed."""
        keys = [key for key in quantity.weights if key != _BEST]
        shared = len(self.groups) == 1 and "V_retrained_paper" not in keys
        if shared or len(self.seeds) == 1:
            return {key: np.concatenate([values[key] for values in self._values]) for key in keys}
        return {key: np.array([values[key].mean() for values in self._values]) for key in keys}

    def _noise_of(self, end: Level | None) -> Returns:
        """The paper's protocol takes the ends of the scale as known."""
        assert end is not None
        return end.returns if self.plan.tight else np.array([end.value])
