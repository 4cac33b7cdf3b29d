"""Equations 2 to 12: from each seed's values to regrets, their intervals and a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from regret._base.estimates import Interval, Returns, encoder_verdict, verdict
from regret._method.analysis import drop, references
from regret._method.analysis.quantities import BEST, Estimator, Quantity, gap
from regret._method.analysis.references import Level, Reference
from regret._method.results import Measured, Run, SeedResults, best_of
from regret._method.work.outcomes import ORIGINAL, Retrained

_RAW = ("V_train", "V_test", "V_retrained", "V_retrained_paper", "V_retrained_own", "V_repaired")
_CEILING = "ceiling"


class Split:
    """With no test environment, `name` is R and the test environment is the training one."""

    def __init__(self, run: Run, table: Sequence[Run] = ()) -> None:
        """Rows of a `table` that share a trained reference share its rise too, so they compare."""
        plan = self.plan = run.plan
        self.name, self.groups, self.failures = plan.split, run.groups, run.failures
        self.seeds = [seed for group in self.groups for seed in group.seeds]
        key = plan.reference_key if len(table) > 1 else None
        peers = [row for row in table if row is not run and key and key == row.plan.reference_key]
        shared = [group for peer in peers for group in peer.groups]
        self.reference = self.train_reference = references.in_test(plan, self.groups, shared)
        if self.name == "GR":
            self.train_reference = references.in_training(plan, self.groups, self.reference)
        values = [each for g in self.groups for each in drop.with_capped_values([*self._values(g)])]
        self._estimator = Estimator(values, len(self.groups) == 1, plan.tight)
        self._estimator = replace(self._estimator, shortfall=self._shortfall())
        self.drop = drop.Drop(self._estimator, self._scale_of_the_drop())
        self._quantities = self._define()

    @property
    def keys(self) -> list[str]:
        return list(self._quantities)

    def of_seeds(self, key: str) -> list[float | None]:
        return self._estimator.of_seeds(self._quantities[key])

    def estimate(self, key: str) -> Interval | None:
        if key in drop.KEYS:
            return self.drop.estimate(key)
        return self._estimator.interval(self._quantities.get(key))

    def episodes(self) -> list[dict[str, Returns]]:
        """For each seed, the returns behind each raw value that the result states."""
        raw = [key for key in _RAW if self._quantities[key]]
        return [{key: each[key] for key in raw if key in each} for each in self._estimator.values]

    def verdict(self, suffix: str = "") -> str:
        """By the regrets alone. The suffix `_paper` gives the paper's protocol's."""
        keys = (self.name, f"{self.name}_rec{suffix}", f"{self.name}_dec{suffix}")
        total, rec, dec = map(self.estimate, keys)
        if rec is None:
            return "inconclusive"
        if total is None or dec is None:
            return encoder_verdict(rec, self.plan.options.threshold)
        dec_minus_rec = {f"V_retrained{suffix}": 2.0, "V_test": -1.0, BEST: -1.0}
        lead = self._estimator.interval(Quantity(dec_minus_rec, self.reference))
        assert lead is not None
        return verdict(total, rec, dec, lead, self.plan.options.threshold)

    def _define(self) -> dict[str, Quantity | None]:
        name, test = self.name, self.reference
        defined: dict[str, Quantity | None] = {key: Quantity({key: 1}) for key in _RAW}
        defined["R"] = gap(BEST, "V_train", self.train_reference)  # Equation 2.
        if name == "GR":
            defined["GE"] = gap("V_train", "V_test", test)  # Equation 10.
            defined["GR"] = gap(BEST, "V_test", test)  # Equations 8 and 9.
        else:
            defined |= dict.fromkeys(("V_test", "V_repaired", "GE", "GR", "GR_rec", "GR_dec"))
        for suffix in ("", "_paper"):  # Equation 12; in training, equations 4 and 5.
            defined[f"{name}_rec{suffix}"] = gap(BEST, f"V_retrained{suffix}", test)
            defined[f"{name}_dec{suffix}"] = gap(f"V_retrained{suffix}", "V_test", test)
        defined[f"{name}_rec_floor"] = gap(BEST, _CEILING, test)
        defined |= {key: self.drop.quantity(key) for key in drop.KEYS}
        return defined | {key: Quantity({key: 1}) for seed in self.seeds for key in seed.denoising}

    def _values(self, group: Measured) -> Iterator[dict[str, Returns]]:
        """The returns on the scoring episodes behind each value, for each seed."""
        reference, best = self.reference, self.reference.best
        # An exact or a declared V* is the value of an agent with another encoder.
        attained = best.returns if best and best.source in ("exact", "declared") else None
        for place, seed in enumerate(group.seeds):
            retrained, paper, ceiling = group.head.returns[place], self._papers_head(seed), None
            if seed.test.bounds is not None:  # The most that any head could reach.
                # The search takes close outputs as equal, and a head may yet have told them apart.
                ceiling = np.array([max(*retrained, seed.test.bounds.ceiling)])
                if reference.trained and best:  # A lower reference makes no regret negative.
                    ceiling = ceiling.clip(max=best.value)
            other = group.other_encoder.returns[place] if group.other_encoder else None
            if attained is not None:
                other = np.full_like(retrained, attained[0])
            values = {
                "V_train": seed.train.scores.score if seed.train.scores else None,
                "V_test": seed.test.scores.score if seed.test.scores else None,
                "V_retrained": retrained,
                "V_retrained_paper": paper.returns if paper else None,
                "V_retrained_own": group.own_shape.returns[place] if group.own_shape else None,
                "V_repaired": other,
                _CEILING: ceiling,
                **{key: np.array([each.factor]) for key, each in seed.denoising.items() if each},
            }
            yield {key: each for key, each in values.items() if each is not None}

    def _papers_head(self, seed: SeedResults) -> Retrained | None:
        """The better of the original and the head that the paper's protocol trains."""
        plan, heads = self.plan, seed.candidates
        trained = "paper" if plan.continues else "fresh"
        if trained not in heads or (plan.headless and plan.tight):
            return None
        return best_of({name: heads[name] for name in (ORIGINAL, trained) if name in heads})

    def _scale_of_the_drop(self) -> Reference:
        """It has no top where returns in the two environments cannot be compared."""
        scores = [seed.train.scores.score for seed in self.seeds if seed.train.scores]
        compares = scores and self.name == "GR" and all(seed.same_task for seed in self.seeds)
        top = Level(np.concatenate(scores), "agent") if compares else None
        return Reference(top, self.train_reference.worst, self.train_reference.random)

    def _shortfall(self) -> float:
        """How much the tries of the winning search differ among seeds, up to what it lacks.

        Where every seed has an encoder of its own, their spread holds this already.
        """
        rec = self._estimator.interval(gap(BEST, "V_retrained", self.reference))
        if len(self.groups) != 1 or rec is None or (scale := self.reference.scale) is None:
            return 0.0
        head = self.groups[0].head
        tries = [seed.candidates.get(head.found.name) for seed in self.seeds]
        gaps = [
            best.mean() - each.value for each, best in zip(tries, head.returns, strict=True) if each
        ]
        spread = float(np.std(gaps, ddof=1)) if len(gaps) > 1 else 0.0
        return min(spread, max(rec.low, 0.0) * scale.size)
