"""The verdict: what the numbers say, as far as the evidence bears it out."""

import math
from functools import cached_property

import numpy as np

from regret._base.estimates import late_rise, standard_error
from regret._method.analysis.split import Split
from regret._method.controls import findings_of
from regret._method.results import Measured, SeedResults
from regret._method.work.outcomes import Retrained
from regret._searches import SEARCHES
from regret._searches.search import has_risen
from regret._searches.state import MATTERS
from regret._searches.taught import is_rising

SMALL = 0.02
"""A share of the scale that is not worth a warning."""
NEAR_RANDOM = 0.1
"""A gain over a random policy, as a share of the scale, below which nothing was learned."""


class Diagnosis:
    def __init__(self, split: Split) -> None:
        self.split, self.plan, self.name = split, split.plan, split.name
        self.scale, self.threshold = split.reference.scale, split.plan.options.threshold
        self.rec = split.estimate(f"{self.name}_rec")
        # Regrets against the best agent found would clear the encoder whenever that search fails.
        unknown = self.plan.tight and split.reference.is_found
        by_drop = split.drop.verdict(self.threshold) if unknown else None
        self.follows_drop, self.by_numbers = by_drop is not None, by_drop or split.verdict()

    @property
    def verdict(self) -> str:
        return "inconclusive" if self.withheld or self.unvouched else self.by_numbers

    @property
    def paper_verdict(self) -> str | None:
        paper_ran = any("V_retrained_paper" in each for each in self.split.episodes())
        if self.plan.headless or (self.split.seeds and not paper_ran):
            return None
        return "inconclusive" if self._is_unvouched else self.split.verdict("_paper")

    @property
    def blames_the_encoder(self) -> bool:
        if self.follows_drop and self.by_numbers == "mixed":
            return "drop_encoder" in self.split.drop.large_shares(self.threshold)
        return self.by_numbers in ("under-specific", "mixed")

    @cached_property
    def withheld(self) -> bool:
        """The numbers blame the encoder, but better heads may exist."""
        if not self.blames_the_encoder:
            return False
        return not self.evidence if self.plan.tight else self.in_sight and not self.has_floor

    @property
    def unvouched(self) -> bool:
        return self._is_unvouched and not self.follows_drop

    @cached_property
    def has_floor(self) -> bool:
        """Whether a floor proves what the numbers say of the encoder."""
        floor, total = map(self.split.estimate, (f"{self.name}_rec_floor", self.name))
        must_lead = self.by_numbers == "under-specific" or not self.plan.tight
        half = total.mean / 2 if total and must_lead else 0
        return bool(floor and floor.low > max(self.threshold, half))

    @cached_property
    def evidence(self) -> list[str]:
        """What speaks against the encoder: a floor, or controls in most of the encoders."""
        groups = self.split.groups if self.plan.tight else []
        names = [[each.name for each in findings_of(g.pooled) if each.evidence] for g in groups]
        in_most = 2 * sum(map(bool, names)) > len(groups) and not self.in_sight
        controls = dict.fromkeys(name for each in names for name in each if in_most)
        return ["floor"] * self.has_floor + [*controls]

    @cached_property
    def unsettled(self) -> list[SeedResults]:
        """The seeds in which a better head than the winner is in sight."""
        return [
            seed
            for group in self.split.groups
            for seed, returns in zip(group.seeds, group.head.returns, strict=True)
            if self._may_pass(seed, float(returns.mean()))
        ]

    @cached_property
    def in_sight(self) -> bool:
        """A better head, in half of the seeds or in the one that ran every search."""
        examined = [group.pooled.examined for group in self.split.groups]
        constant = bool(examined) and all(each and each.constant for each in examined)
        first = len(self.split.groups) == 1 and any(
            seed.runs_every_search for seed in self.unsettled
        )
        return (first or 2 * len(self.unsettled) >= len(self.split.seeds)) and not constant

    @property
    def at_most(self) -> bool:
        """The recognition regret is high, but nothing shows that no better head exists."""
        high = self.rec is not None and self.rec.mean > self.threshold
        return high and self.plan.tight and not self.evidence

    @property
    def by_heart(self) -> bool:
        """Whether the best head of most encoders earns no more than its actions do blind."""
        return 2 * sum(map(is_by_heart, self.split.groups)) > len(self.split.groups)

    @property
    def clears_the_features(self) -> bool:
        """Only a head near a V* that is known, and that needs its observations, does that."""
        low = self.rec is not None and self.rec.high < self.threshold
        return low and not (self.split.reference.at_least or self.by_heart)

    @property
    def own_shape_suffices(self) -> bool:
        best, own = map(self.split.estimate, ("V_retrained", "V_retrained_own"))
        scale = self.split.drop.scale.scale if self.follows_drop else self.scale
        return not (best and own and scale) or scale.gap(best.mean, own.mean) <= self.threshold

    @cached_property
    def never_learned(self) -> list[SeedResults]:
        """The seeds whose agent is near a random policy in its training environment."""
        return [
            seed for g in self.split.groups if self._is_near_random(g.seeds) for seed in g.seeds
        ]

    @property
    def untrained(self) -> bool:
        return bool(self.split.seeds) and self._is_near_random(self.split.seeds)

    @property
    def overfit(self) -> bool:
        """Good in training, and poor in the test by its regret or else by its drop."""
        train = self.split.estimate("R")
        test = self.split.estimate("drop" if self.follows_drop else "GR")
        high_and_low = bool(train and test and train.mean <= self.threshold < test.mean)
        return high_and_low and not self.untrained and self.by_numbers != "unrecovered"

    def improving(self, head: Retrained, seed: SeedResults) -> bool:
        """Whether a head was still getting better when its search ended."""
        if not (head.curve and head.scores) or head.attainable is not None or self.scale is None:
            return False
        if (stage := SEARCHES[head.name].stage(self.plan.case)) and stage.is_supervised:
            return is_rising(head.agreement)  # Otherwise it ends when it stops gaining.
        if seed.is_slow:
            return has_risen(head.curve)
        rise = late_rise(head.curve.values, head.curve.errors)
        return min(rise / self.scale.size, self.scale.regret(head.value)) > SMALL

    @cached_property
    def _is_unvouched(self) -> bool:
        """The return fell, and GR is small only because V* rose to the agent's own level."""
        trained, fall = self.split.reference.independent, self.split.estimate("GE")
        if self.split.verdict() != "generalizes" or not (trained and fall and self.scale):
            return False
        return min(fall.mean, self.scale.regret(trained.value)) > self.threshold

    def _may_pass(self, seed: SeedResults, best: float) -> bool:
        if self.scale is None:
            return False
        heads = seed.candidates.values()
        if attainable := [head.attainable for head in heads if head.attainable is not None]:
            return self.scale.gap(max(attainable), best) > SMALL
        rising = [head.curve for head in heads if head.curve and self.improving(head, seed)]
        # At its latest pace, would it pass the winner on twice the budget (paper: four times)?
        quarters = 4 if self.plan.tight else 12
        reach = [max(c.values) + quarters * late_rise(c.values, c.errors) for c in rising]
        return self.scale.regret(best) > SMALL and max(reach, default=-math.inf) > best

    def _is_near_random(self, seeds: list[SeedResults]) -> bool:
        train, test = self.split.train_reference, self.split.reference
        returns = [seed.train.scores.score for seed in seeds if seed.train.scores]
        if not returns or train.random is None:
            return False
        # The best seed alone is no yardstick: it may be the untrained agent itself.
        known = train.best is not None and not train.at_least
        ends = [train] if known else [train, test]
        room = max((e.best.value - e.random.value for e in ends if e.best and e.random), default=0)
        errors = math.hypot(*map(standard_error, returns)) / len(returns)
        gain = float(np.mean([each.mean() for each in returns])) - train.random.value
        return gain <= max(NEAR_RANDOM * room, 2 * math.hypot(train.random.error, errors))


def is_by_heart(group: Measured) -> bool:
    """Whether the best head beats random play, and its actions earn as much blind."""
    if group.blind is None:
        return False
    value, random = float(np.mean(group.head.returns)), group.pooled.random_test.score
    gain = value - float(random.mean())
    noise = 2 * math.hypot(standard_error(random), standard_error(group.head.returns[0]))
    return gain > noise and value - float(group.blind.score.mean()) <= MATTERS * gain
