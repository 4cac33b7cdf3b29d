"""How far a split can be trusted, and what to do about it, in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np

from regret._base.estimates import late_rise, standard_error
from regret._base.settings import SAC
from regret._method.evidence import shown_by
from regret._method.outcomes import Retrained
from regret._method.references import Reference
from regret._method.split import Split
from regret._method.values import SeedValues
from regret._searches import SEARCHES
from regret._searches.search import Stage
from regret._searches.standing import HANGS

SMALL = 0.02
"""A share of the scale that is not worth a warning."""
NEAR_RANDOM = 0.1
"""A gain over a random policy, as a share of the scale, below which nothing was learned."""
_DISAGREEMENT = 0.05

_EXPLANATIONS = {
    "generalizes": "The agent loses little {where}.",
    "over-specific": "The features hold what the task needs, but the head does not use it: "
    "retraining the head alone wins back most of the loss.",
    "under-specific": "No head found on these features does well {where}: the encoder drops "
    "something that the task needs.",
    "mixed": "The encoder and the head each account for a good part of the loss.",
    "inconclusive": "The intervals do not tell the encoder's share from the head's.",
}
_KEEP = "Keep the encoder and use the retrained head, saved in the run folder's heads/."
_NEXT_STEPS = {
    "generalizes": "Try a stronger shift.",
    "over-specific": f"{_KEEP} In training, randomise the features that should not matter.",
    "under-specific": "Try an earlier --cut or a larger head ({larger}), then retrain "
    "the encoder on more varied data.",
    "mixed": "Fine-tune the encoder and the head together.",
}
_WITHOUT_A_TEST = {
    "generalizes": "Try it in a shifted environment, with {shift}.",
    "over-specific": _KEEP,
}
_AGAINST_THE_ENCODER = ("under-specific", "mixed")


class Diagnosis:
    def __init__(self, split: Split) -> None:
        self.split, self.plan, self.name = split, split.plan, split.name
        self.scale, self.threshold = split.reference.scale, split.plan.options.threshold
        self.rec = split.estimate(f"{self.name}_rec")
        self.unsettled = [seed for seed in split.seeds if self._is_unsettled(seed)]

    @cached_property
    def has_floor(self) -> bool:
        """Whether a floor proves what the numbers say of the encoder."""
        floor, total = map(self.split.estimate, (f"{self.name}_rec_floor", self.name))
        must_lead = self.split.verdict() == "under-specific" or not self.plan.tight
        half = total.mean / 2 if total and must_lead else 0
        return bool(floor and floor.low > max(self.threshold, half))

    @cached_property
    def evidence(self) -> list[str]:
        """What speaks against the encoder: a floor, or controls in most of the encoders."""
        groups = self.split.groups
        names = [[s.name for s in shown_by(group.known) if s.evidence] for group in groups]
        in_most = 2 * sum(map(bool, names)) > len(groups) and not (self.in_sight or self.unpooled)
        controls = dict.fromkeys(name for each in names for name in each if in_most)
        return ["floor"] * self.has_floor + [*controls]

    @property
    def unpooled(self) -> bool:
        """A failure left seeds of one agent with their own heads, not with the best of all."""
        later = [seed for seed in self.split.seeds if seed.known.first is not None]
        return bool(later) and all(group.known.pooled is None for group in self.split.groups)

    @cached_property
    def in_sight(self) -> bool:
        """A better head, in half of the seeds or in the one that ran every search."""
        examined = [group.known.examined for group in self.split.groups]
        blind = bool(examined) and all(each and each.constant for each in examined)
        first = self.plan.pools_seeds and any(seed.known.first is None for seed in self.unsettled)
        return (first or 2 * len(self.unsettled) >= len(self.split.seeds)) and not blind

    @property
    def at_most(self) -> bool:
        """The recognition regret is high, but nothing shows that no better head exists."""
        high = self.rec is not None and self.rec.mean > self.threshold
        return high and self.plan.tight and not self.evidence

    @cached_property
    def withheld(self) -> bool:
        """The numbers blame the encoder, but better heads may exist."""
        if self.split.verdict() not in _AGAINST_THE_ENCODER:
            return False
        return not self.evidence if self.plan.tight else self.in_sight and not self.has_floor

    @cached_property
    def unvouched(self) -> bool:
        """The return fell, and GR is small only because V* rose to the agent's own level."""
        trained, drop = self.split.reference.independent, self.split.estimate("GE")
        if self.split.verdict() != "generalizes" or not (trained and drop and self.scale):
            return False
        return min(drop.mean, self.scale.regret(trained.value)) > self.threshold

    @property
    def verdict(self) -> str:
        return "inconclusive" if self.withheld or self.unvouched else self.split.verdict()

    @property
    def paper_verdict(self) -> str | None:
        if self.plan.headless:
            return None
        return "inconclusive" if self.unvouched else self.split.verdict("_paper")

    @cached_property
    def untrained(self) -> bool:
        """Whether the agent is near a random policy in its training environment."""
        reference, value = self.split.train_reference, self.split.estimate("V_train")
        if value is None or reference.random is None:
            return False
        # The best seed is no yardstick: it may be the untrained agent itself.
        known = reference.best is not None and reference.best.source != "best seed"
        other = reference if known else self.split.reference
        room = other.best.value - other.random.value if other.best and other.random else 0.0
        errors = [standard_error(s.train.scores.score) for s in self.split.seeds if s.train.scores]
        noise = 2 * math.hypot(reference.random.error, math.hypot(*errors) / len(errors))
        return value.mean - reference.random.value <= max(NEAR_RANDOM * room, noise)

    @property
    def overfit(self) -> bool:
        train, test = self.split.estimate("R"), self.split.estimate("GR")
        high_and_low = bool(train and test and train.mean <= self.threshold < test.mean)
        return high_and_low and not self.untrained

    def improving(self, candidate: Retrained) -> bool:
        """Whether a head's learning curve was still rising at the end of its budget."""
        if candidate.curve is None or candidate.attainable is not None or self.scale is None:
            return False
        if SEARCHES[candidate.lineage[-1]].stage(self.plan.case) is Stage.CHEAP:
            return False  # It ends when it stops gaining, not when its steps are spent.
        rise = late_rise(candidate.curve.values, candidate.curve.errors)
        return min(rise / self.scale.size, self.scale.regret(candidate.value)) > SMALL

    def explanation(self) -> str:
        if self.rec is None:
            return "There is no scale to state regrets on, so only raw values are given."
        if self.withheld:
            why = "a search was still gaining" if self.in_sight else "no control shows it"
            return (
                f"The best head found leaves {self.name}_rec at {self.rec.mean:.2f}. The encoder "
                f"may be at fault, but {why}, so a better head has not been ruled out."
            )
        if self.unvouched:
            return (
                "The return fell in the test environment, and the reference is too weak to show "
                "how much of that fall could be avoided."
            )
        if self.plan.headless and self.verdict != "under-specific":
            enough = "A head on these features comes close to the best value."
            unsure = f"The interval of the recognition regret includes {self.threshold:g}."
            return enough if self.verdict == "generalizes" else unsure
        if self.verdict == "over-specific" and self._reference_fell:
            return (
                "A new head wins back most of what any agent found here does. That is well below "
                "the return in training, so it does not show that the features hold enough."
            )
        where = "in the test environment" if self.name == "GR" else "in this environment"
        return _EXPLANATIONS[self.verdict].format(where=where)

    def next_step(self) -> str:
        preset, seeds = self.plan.preset, len(self.plan.seeds)
        if self.untrained and self.plan.blueprint:
            return f"Train for longer: run the same command with --steps {4 * preset.steps}."
        if self.rec is None:
            best, worst = self.split.reference.best, self.split.reference.worst
            if best and worst and best.source == "given" and best.value <= worst.value:
                return f"Raise --optimal above the bottom of the scale, {worst.value:.4g}."
            return "Give the ends of the scale with --optimal and --worst, or more --episodes."
        if self.unvouched:
            return f"Give --optimal, or train every agent for longer: --steps {4 * preset.steps}."
        if self.withheld:
            longer = f"--head-steps {4 * preset.head_steps}"
            if self.in_sight:
                return f"Run the same command with {longer}."
            if self.rec.mean <= HANGS:
                return f"Raise --threshold: controls run only for a regret above {HANGS}."
            return (
                f"Give the searches and their controls more: {longer} --steps {4 * preset.steps}."
            )
        more_seeds = f"Run the same command with --seeds {max(2 * seeds, 5)}."
        if self.plan.members:
            more_seeds = "Add more checkpoints with --agent."
        by_sac = isinstance(preset.learner, SAC)
        larger = "--learner sac:hidden=512" if by_sac else "--network head=256"
        shift = "--shift" if self.plan.options.encoder is not None else "--test or --test-shift"
        steps = _NEXT_STEPS if self.name == "GR" else _NEXT_STEPS | _WITHOUT_A_TEST
        return steps.get(self.verdict, more_seeds).format(larger=larger, shift=shift)

    def warnings(self) -> Iterator[str]:
        yield from _about_reference(self.split.reference, "")
        if self.name == "GR" and not self.plan.headless:
            yield from _about_reference(self.split.train_reference, " in training")
        if self.untrained:
            yield (
                "The agent never learned: in its training environment it is near a random policy, "
                "so it is untrained, not overfitted."
            )
        if self.unpooled:
            yield (
                f"After a failure, the seeds could not share their best head, so {self.name}_rec "
                "is too high. The first seed's, which ran every search, is the best guide."
            )
        if self.unsettled:
            yield (
                f"A head was still improving when its training ended ({_named(self.unsettled)}), "
                f"so {self.name}_rec may be too high. Raise --head-steps, or try a larger head."
            )
        elif self.at_most:
            yield (
                f"{self.name}_rec is only an upper bound: no better head was found, but no floor "
                "or control shows that none exists."
            )
        yield from self._about_selection()
        if stuck := [seed for seed in self.split.seeds if self._never_beat_random(seed)]:
            yield (
                f"No retrained head beat a random policy ({_named(stuck)}). Either the features "
                "say nothing about the task, or the head needs more --head-steps to find reward."
            )

    def notes(self) -> Iterator[str]:
        paper = self.split.estimate(f"{self.name}_rec_paper")
        if self.rec and paper and paper.mean - self.rec.mean > _DISAGREEMENT:
            yield (
                f"The paper's protocol puts {self.name}_rec at {paper.mean:.2f}, but other heads "
                f"on the same frozen encoder reach {max(self.rec.mean, 0):.2f}: the difference is "
                "failed retraining, not the encoder." + self._about_size()
            )
        yield from self._about_unavoidable_loss()

    def _about_selection(self) -> Iterator[str]:
        """Choosing by the score would bias it, so a winner that was outscored stays the winner."""
        gains = defaultdict[str, list[float]](list)
        for seed in self.split.seeds:
            for name, head in seed.known.candidates.items():
                gains[name].extend(head.returns - seed.retrained)
        clear = {
            n: fmean(each) for n, each in gains.items() if fmean(each) > 2 * standard_error(each)
        }
        if not (clear and self.scale):
            return
        name = max(clear, key=clear.__getitem__)
        tried = [seed for seed in self.split.seeds if name in seed.known.candidates]
        where = f" in {_named(tried)}" if len(tried) < len(self.split.seeds) else ""
        if (share := clear[name] / self.scale.size) > _DISAGREEMENT:
            yield (
                f"The {name} head lost on the selection episodes, but outscored the winner by "
                f"{share:.2f} of the scale{where}, so {self.name}_rec may be too high. "
                "Raise --episodes."
            )

    def _about_size(self) -> str:
        """Equation 11 allows any head, but a user may need one of the old shape."""
        size, own = max(seed.head.size for seed in self.split.seeds), self.plan.head_size
        if not self.plan.continues or size <= 2 * own:
            return ""
        return f" The best has {size:,} weights; the paper's keeps the agent's shape, with {own:,}."

    @property
    def _reference_fell(self) -> bool:
        """A trained V* lies clearly below the return in training."""
        best, before = self.split.reference.best, self.split.estimate("V_train")
        if self.name != "GR" or not (best and before and self.scale) or best.source != "trained":
            return False
        return self.scale.gap(before.mean, best.value) > self.threshold

    def _about_unavoidable_loss(self) -> Iterator[str]:
        """A given V* may be beyond any agent, and a trained one may hide a loss."""
        best, before = self.split.reference.best, self.split.estimate("V_train")
        if self.name != "GR" or not (best and self.scale):
            return
        if best.source == "given" and self.verdict in _AGAINST_THE_ENCODER:
            yield (
                f"This verdict assumes that some agent can reach {best.value:.4g} in the test "
                "environment. Whatever the shift destroys for every encoder counts as GR_rec too. "
                "Without --optimal, V* is planned, declared or trained in that environment."
            )
        if before and self._reference_fell:
            yield (
                f"V*, {best.value:.4g}, is below the return in training, {before.mean:.4g}, and no "
                "regret counts that gap. Either the test environment allows no more, or the "
                "reference needs more --steps."
            )

    def _is_unsettled(self, seed: SeedValues) -> bool:
        """Whether a better head than the winner is in sight."""
        if self.scale is None:
            return False
        best = float(seed.retrained.mean())
        heads = seed.known.candidates.values()
        if attainable := [head.attainable for head in heads if head.attainable is not None]:
            return self.scale.gap(max(attainable), best) > SMALL
        rising = [head.curve for head in heads if head.curve and self.improving(head)]
        # At its latest pace, would it pass the winner on twice the budget (paper: four times)?
        quarters = 4 if self.plan.tight else 12
        reach = [max(c.values) + quarters * late_rise(c.values, c.errors) for c in rising]
        return self.scale.regret(best) > SMALL and max(reach, default=-math.inf) > best

    def _never_beat_random(self, seed: SeedValues) -> bool:
        random, returns = self.split.reference.random, seed.retrained
        if random is None or self.scale is None:
            return False
        noise = 2 * math.hypot(random.error, standard_error(returns))
        gain = float(np.mean(returns)) - random.value
        return (
            gain <= max(noise, SMALL * self.scale.size) and self.scale.best - random.value > noise
        )


def _about_reference(reference: Reference, where: str) -> Iterator[str]:
    best, worst, beaten = reference.best, reference.worst, reference.beaten
    if best and worst and reference.scale is None:
        yield (
            f"The scale{where} is within noise: the best value, {best.value:.4g} ({best.source}), "
            f"is not clearly above the worst, {worst.value:.4g} ({worst.source}). Only raw values "
            "are given; set the ends with --optimal and --worst."
        )
    elif beaten and reference.trained:
        yield (
            f"The reference is weak: the best agent trained for it reached "
            f"{reference.trained.value:.4g}, so it was raised to the best value seen, "
            f"{beaten.value:.4g}. A better encoder may reach more. If you know what can be reached "
            "there, give it with --optimal."
        )
    elif beaten and best:
        yield (
            f"The {best.source} reference{where}, {best.value:.4g}, is too low: an agent reached "
            f"{beaten.value:.4g}. Negative regrets are left as they are; correct --optimal."
        )


def _named(seeds: Sequence[SeedValues]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(str(seed.seed) for seed in seeds)}"
