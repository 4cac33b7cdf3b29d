"""Equations 2 to 12: from each seed's values to regrets, their intervals and a verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regret._base.estimates import (
    Interval,
    Returns,
    Scale,
    encoder_verdict,
    interval,
    verdict,
)
from regret._method import references
from regret._method.plan import Plan
from regret._method.values import SeedValues, finished_seeds
from regret._runs.schedule import Outcomes

Terms = dict[str, Returns | None]
"""Each quantity of one seed, episode by episode, or as one exact value."""


class Split:
    """With no test environment, `name` is R and the test environment is the training one."""

    def __init__(self, plan: Plan, outcomes: Outcomes, table: Sequence[Plan] = ()) -> None:
        """Rows of a `table` that share a trained reference share its rise too, so they compare."""
        self.plan, self.name, self.seeds = plan, plan.split, finished_seeds(plan, outcomes)
        peers = [other for other in table if plan.shares_reference(other)]
        seen = [*self.seeds, *(seed for peer in peers for seed in finished_seeds(peer, outcomes))]
        self.reference = self.train_reference = references.in_test(plan, seen, outcomes)
        if self.name == "GR":
            self.train_reference = references.in_training(plan, self.seeds, outcomes)
        self.terms = [self._terms(seed) for seed in self.seeds]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"seed": seed.seed}
            | {key: None if term is None else float(term.mean()) for key, term in terms.items()}
            | {"winner": seed.winner}
            for seed, terms in zip(self.seeds, self.terms, strict=True)
        ]

    def estimate(self, key: str) -> Interval | None:
        return _over_seeds([terms[key] for terms in self.terms])

    def summary(self) -> dict[str, dict[str, float | None]]:
        estimates = {key: self.estimate(key) for key in (self.terms[0] if self.terms else ())}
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
        paired = _over_seeds([np.subtract(t[keys[2]], t[keys[1]]) for t in self.terms])  # type: ignore[arg-type]
        assert paired is not None
        return verdict(total, rec, dec, paired, self.plan.options.threshold)

    def _terms(self, seed: SeedValues) -> Terms:
        values, name = seed.returns, self.name
        scale, train_scale = self.reference.scale, self.train_reference.scale
        train, test = values["V_train"], values["V_test"]
        terms = values | {"R": _regret(train_scale, train)}
        if name == "GR":
            terms |= {"GE": _gap(scale, train, test), "GR": _regret(scale, test)}
        else:
            terms |= dict.fromkeys(("V_test", "GE", "GR", "GR_rec", "GR_dec"))
        for suffix in ("", "_paper"):
            retrained = values[f"V_retrained{suffix}"]
            terms[f"{name}_rec{suffix}"] = _regret(scale, retrained)
            terms[f"{name}_dec{suffix}"] = _gap(scale, retrained, test)
        floor = _regret(scale, seed.ceiling)
        # A trained reference may lie below the ceiling, which makes no regret negative.
        trained = self.reference.trained is not None
        terms[f"{name}_rec_floor"] = floor.clip(min=0) if trained and floor is not None else floor
        for key in self.plan.seeds[0].denoising:
            terms[key] = np.array([seed.denoising[key]]) if key in seed.denoising else None
        return terms


def _regret(scale: Scale | None, value: Returns | None) -> Returns | None:
    return None if scale is None or value is None else scale.regret(value)


def _gap(scale: Scale | None, higher: Returns | None, lower: Returns | None) -> Returns | None:
    return None if scale is None or higher is None or lower is None else scale.gap(higher, lower)


def _over_seeds(terms: Sequence[Returns | None]) -> Interval | None:
    """With one seed the interval is over its episodes, which all heads share."""
    known = [term for term in terms if term is not None]
    if not known or len(known) < len(terms):
        return None
    if len(known) == 1:
        return interval(known[0])._replace(std=None)
    return interval([float(term.mean()) for term in known])
