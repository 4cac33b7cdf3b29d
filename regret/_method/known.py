"""What the earlier jobs of a seed found, as a later job reads it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from regret._method.outcomes import Assessed, Played, Pooled, Retrained
from regret._searches.examination import Examined
from regret._searches.standing import Standing
from regret._values.judge import NEAR

Earlier: TypeAlias = Mapping[str, Any]
"""The fields of a `Known` or a `Setting`, as jobs or as their outcomes."""

ORIGINAL = "original"
"""The name of the agent's own head among the candidates."""


@dataclass(frozen=True, kw_only=True)
class Ends:
    """The ends of the two scales, where they take no episodes to know."""

    best: float | None = None
    worst: float | None = None
    ceiling: float = math.inf
    """Where V* is unknown, a bound on it. An agent that reaches that has shown what V* is."""
    train_best: float | None = None
    train_worst: float | None = None
    same_task: bool = True
    """Returns in training and in the test compare."""


@dataclass(frozen=True, kw_only=True)
class Known:
    """In a dry run every outcome is None."""

    ends: Ends = field(default_factory=Ends)
    train: Assessed | None = None
    test: Assessed | None = None
    random_train: Played | None = None
    random_test: Played | None = None
    examined: Examined | None = None
    heads: Mapping[str, Retrained | None] = field(default_factory=dict)
    rivals: Mapping[str, Retrained | None] = field(default_factory=dict)
    """Whole agents in the test environment."""
    repeats: Mapping[str, Retrained | None] = field(default_factory=dict)
    """Searches repeated in the training environment."""
    pooled: Pooled | None = None
    first: "Known | None" = None
    """What the first seed found on the same encoder, which spares a later one needless tries."""

    @classmethod
    def of(cls, earlier: Earlier) -> Self:
        """Where a search has a tuple of outcomes, one for each seed, the best stands for all."""
        merged = {
            part: {name: _best(found) for name, found in earlier.get(part, {}).items()}
            for part in ("heads", "rivals")
        }
        first = cls.of(earlier["first"]) if earlier.get("first") else None
        return cls(**{**earlier, **merged, "first": first})

    @property
    def candidates(self) -> dict[str, Retrained]:
        """Each scored head on the frozen ρ, the original first."""
        original = Retrained(scores=self.test.scores) if self.test else None
        return _scored({ORIGINAL: original, **self.heads})

    @property
    def leader(self) -> str | None:
        return best_of(self.candidates)

    @property
    def best_rival(self) -> str | None:
        return best_of(self.rivals)

    @property
    def standing(self) -> Standing:
        if self.random_test is None:
            return Standing()
        seeds = [self] if self.first is None else [self, self.first]
        found = [head for seed in seeds for head in seed.candidates.values()]
        heads = [head.selected for head in found]
        rivals = [rival.selected for seed in seeds for rival in _scored(seed.rivals).values()]
        error = max(found, key=lambda head: head.selected).error_of_selection if found else 0.0
        if self.pooled is not None:
            heads = [self.pooled.head.selected]
            rivals = [self.pooled.rival.selected] if self.pooled.rival else rivals
        best, worst, ceiling = self.ends.best, self.ends.worst, self.ends.ceiling
        if best is None:
            best = max(heads + rivals) if rivals else math.inf
        home = self.train.scores if self.train else None
        standing = Standing(
            best=best,
            worst=float(self.random_test.score.mean()) if worst is None else worst,
            trained=self.ends.best is None,
            at_home=float(home.select.mean()) if home else math.inf,
            leading=max(heads, default=-math.inf),
            error=error,
        )
        most = max(heads + rivals, default=-math.inf)
        if ceiling > standing.worst and replace(standing, best=ceiling).regret(most) <= NEAR:
            return replace(standing, best=most, trained=False)
        return standing

    @property
    def standing_at_home(self) -> Standing:
        """For a search that starts from nothing in the training environment.

        It must reach as much as is asked of it in the test, not only what a poor agent reached.
        """
        if self.random_train is None:
            return Standing()
        ends, test = self.ends, self.standing
        best = max(test.at_home, test.best) if ends.same_task else test.at_home
        worst = ends.train_worst
        return replace(
            test,
            best=best if ends.train_best is None else ends.train_best,
            worst=float(self.random_train.score.mean()) if worst is None else worst,
            trained=False,
            leading=-math.inf,
            error=0.0,
        )


def best_of(found: Mapping[str, Retrained | None]) -> str | None:
    """Chosen on episodes that are not the reported ones. A tie goes to the earlier name."""
    scored = _scored(found)
    return max(scored, key=lambda name: scored[name].selected, default=None)


def _best(found: Retrained | tuple[Retrained | None, ...] | None) -> Retrained | None:
    if not isinstance(found, tuple):
        return found
    scored = [each for each in found if each and each.scores]
    return max(scored, key=lambda each: each.selected, default=found[0])


def _scored(found: Mapping[str, Retrained | None]) -> dict[str, Retrained]:
    return {name: each for name, each in found.items() if each and each.scores}
