"""The two ends of the scale in each environment, and where they come from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regret._base.estimates import Scale, standard_error
from regret._method.outcomes import Played
from regret._method.plan import Plan
from regret._method.values import SeedValues
from regret._runs.job import Job
from regret._runs.schedule import Outcomes

_CLEARLY = 0.02  # A share of the scale.


class Level(NamedTuple):
    value: float
    source: str
    error: float = 0.0


@dataclass(frozen=True)
class Reference:
    best: Level | None
    worst: Level | None
    random: Level | None
    beaten: Level | None = None
    """The best value achieved, where it is above the reference."""
    trained: Level | None = None
    """The trained reference, before any rise."""

    @property
    def scale(self) -> Scale | None:
        """None where regrets cannot be stated."""
        if self.best is None or self.worst is None:
            return None
        error = math.hypot(self.best.error, self.worst.error)
        scale = Scale(self.best.value, self.worst.value, error)
        return None if scale.within_noise else scale

    def facts(self) -> dict[str, Any]:
        return {
            "value": self.best and self.best.value,
            "worst": self.worst and self.worst.value,
            "source": self.best and self.best.source,
            "worst_source": self.worst and self.worst.source,
            "random": self.random and self.random.value,
            "weak": self.beaten is not None,
        }


def in_test(plan: Plan, seeds: Sequence[SeedValues], outcomes: Outcomes) -> Reference:
    random = _random_level((jobs.random_test for jobs in plan.seeds), outcomes)
    worst = random if plan.worst is None else Level(*plan.worst)
    heads = ("V_test", "V_retrained", "V_retrained_paper")
    achieved = _highest((seed.returns[key] for seed in seeds for key in heads), "trained")
    if plan.optimum is not None:
        best = Level(*plan.optimum)
        return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)
    rivals = [
        r.scores for jobs in plan.seeds if (r := outcomes.of(jobs.reference_value)) and r.scores
    ]
    if not rivals:
        return Reference(None, worst, random)
    chosen = max(rivals, key=lambda scores: float(np.mean(scores.select)))
    trained = _level(chosen.score, "trained")
    if achieved is not None and achieved.value > trained.value:  # No value can exceed V*.
        return Reference(achieved, worst, random, achieved, trained)
    return Reference(trained, worst, random, None, trained)


def in_training(plan: Plan, seeds: Sequence[SeedValues], outcomes: Outcomes) -> Reference:
    options, place = plan.options, plan.bare_train
    random = _random_level((jobs.random_train for jobs in plan.seeds), outcomes)
    worst = random if place.declared_worst is None else Level(place.declared_worst, "declared")
    if options.worst is not None:
        worst = Level(options.worst, "given")
    achieved = _highest((seed.returns["V_train"] for seed in seeds), "best seed")
    given, same_task = options.optimal, place.probe.pays_like(plan.bare_test.probe)
    if options.train_optimal is not None:
        best = Level(options.train_optimal, "given")
    elif place.known_optimum is not None:
        best = Level(*place.known_optimum)
    elif same_task and given is not None and not _beats(achieved, Level(given, ""), worst):
        best = Level(given, "given")
    else:
        return Reference(achieved, worst, random)
    return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)


def _level(returns: Any, source: str) -> Level:
    return Level(float(np.mean(returns)), source, standard_error(returns))


def _highest(samples: Iterable[Any], source: str) -> Level | None:
    return max((_level(each, source) for each in samples if each is not None), default=None)


def _random_level(jobs: Iterable[Job[Played]], outcomes: Outcomes) -> Level | None:
    returns = [value for job in jobs if (r := outcomes.of(job)) for value in r.score]
    return _level(returns, "random") if returns else None


def _beats(achieved: Level | None, best: Level, worst: Level | None) -> bool:
    if achieved is None or worst is None:
        return False
    margin = _CLEARLY * abs(best.value - worst.value) + 3 * achieved.error
    return achieved.value > best.value + margin
