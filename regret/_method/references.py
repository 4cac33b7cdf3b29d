"""The two ends of the scale in each environment, and where they come from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from regret._base.estimates import Returns, Scale, standard_error
from regret._base.types import Json
from regret._method.outcomes import Chosen, Played
from regret._method.plan import Plan
from regret._method.values import Group
from regret._runs.job import Job
from regret._runs.schedule import Outcomes
from regret._searches.rivals import FineTuned, FromNothing

_CLEARLY = 0.02  # A share of the scale.


@dataclass(frozen=True)
class Level:
    returns: Returns
    """Of each scoring episode, or an exact value alone."""
    source: str
    by: str | None = None
    """The search or the whole agent that reached it."""

    @classmethod
    def known(cls, value: float, source: str) -> "Level":
        return cls(np.array([value], float), source)

    @property
    def value(self) -> float:
        return float(self.returns.mean())

    @property
    def error(self) -> float:
        return standard_error(self.returns)


@dataclass(frozen=True)
class Reference:
    best: Level | None
    worst: Level | None
    random: Level | None
    beaten: Level | None = None
    """The best value achieved, where it is above the reference."""
    trained: Level | None = None
    """Where V* is unknown, the best agent with an encoder of its own."""
    independent: Level | None = None
    """The best that did not start from the agent under study."""

    @property
    def scale(self) -> Scale | None:
        """None where regrets cannot be stated."""
        if self.best is None or self.worst is None:
            return None
        error = math.hypot(self.best.error, self.worst.error)
        scale = Scale(self.best.value, self.worst.value, error)
        return None if scale.within_noise else scale

    def facts(self) -> Json:
        return {
            "value": self.best and self.best.value,
            "worst": self.worst and self.worst.value,
            "source": self.best and self.best.source,
            "worst_source": self.worst and self.worst.source,
            "random": self.random and self.random.value,
            "weak": self.beaten is not None,
            "by": self.best and self.best.by,
        }


def in_test(plan: Plan, groups: Sequence[Group], outcomes: Outcomes) -> Reference:
    random = _random_level((jobs.random_test for jobs in plan.seeds), outcomes)
    worst = random if plan.worst is None else Level.known(*plan.worst)
    if not plan.tight:
        return _as_in_the_paper(plan, groups, outcomes, worst, random)
    head = _selected(group.head for group in groups)
    if plan.optimum is not None:
        best, achieved = Level.known(*plan.optimum), _reached_by(head) if head else None
        return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)
    rival = _selected(group.rival for group in groups)
    views = [group.known for group in groups] + [s.known for group in groups for s in group.seeds]
    at_the_ceiling = any(not known.standing.trained for known in views)
    if (leader := _selected([head, rival])) is None or not (rival or at_the_ceiling):
        return Reference(None, worst, random)
    # No value can exceed V*. But the highest of the scored values would be too high by its luck.
    best = _reached_by(leader)
    if at_the_ceiling:
        return Reference(best, worst, random, None, best, best)
    # A head or an adapter keeps the old encoder, so it cannot show what a better one would reach.
    trained = _best_rival(groups, FineTuned.name, FromNothing.name)
    weak = trained is not None and _beats(best, trained, worst)
    independent = _best_rival(groups, FromNothing.name)
    return Reference(best, worst, random, best if weak else None, trained or best, independent)


def in_training(plan: Plan, groups: Sequence[Group], outcomes: Outcomes) -> Reference:
    ends, given = plan.ends, plan.options
    random = _random_level((jobs.random_train for jobs in plan.seeds), outcomes)
    worst = random
    if ends.train_worst is not None:
        worst = Level.known(ends.train_worst, "declared" if given.worst is None else "given")
    achieved = _best_seed(groups, by_selection=plan.tight)
    if given.train_optimal is not None:
        best = Level.known(given.train_optimal, "given")
    elif plan.bare_train.known_optimum is not None:
        best = Level.known(*plan.bare_train.known_optimum)
    elif ends.same_task and given.optimal is not None:
        if _beats(achieved, best := Level.known(given.optimal, "given"), worst):
            return Reference(achieved, worst, random)
    else:
        return Reference(achieved, worst, random)
    return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)


def _as_in_the_paper(
    plan: Plan,
    groups: Sequence[Group],
    outcomes: Outcomes,
    worst: Level | None,
    random: Level | None,
) -> Reference:
    """One agent is trained from nothing, and V* rises to any higher score."""
    scored = [
        seed.returns[k] for g in groups for seed in g.seeds for k in ("V_test", "V_retrained")
    ]
    achieved = _highest(Level(each, "trained") for each in scored if each is not None)
    if plan.optimum is not None:
        best = Level.known(*plan.optimum)
        return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)
    assessed = [outcomes.of(jobs.reference_value) for jobs in plan.seeds]
    if not (rivals := [each.scores for each in assessed if each and each.scores]):
        return Reference(None, worst, random)
    trained = Level(max(rivals, key=lambda scores: float(scores.select.mean())).score, "trained")
    if achieved is not None and achieved.value > trained.value:
        return Reference(achieved, worst, random, achieved, trained, trained)
    return Reference(trained, worst, random, None, trained, trained)


def _best_seed(groups: Sequence[Group], *, by_selection: bool) -> Level | None:
    found = []
    for group in groups:
        if scores := [seed.train.scores for seed in group.seeds if seed.train.scores]:
            level = Level(np.concatenate([each.score for each in scores]), "best seed")
            found.append((float(scores[0].select.mean()) if by_selection else level.value, level))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _best_rival(groups: Sequence[Group], *names: str) -> Level | None:
    found = (group.known.rivals.get(name) for group in groups for name in names)
    return _highest(Level(each.returns, "trained") for each in found if each and each.scores)


def _selected(among: Iterable[Chosen | None]) -> Chosen | None:
    return max(filter(None, among), key=lambda chosen: chosen.selected, default=None)


def _reached_by(chosen: Chosen) -> Level:
    return Level(np.concatenate(chosen.returns), "trained", chosen.name)


def _highest(levels: Iterable[Level]) -> Level | None:
    return max(levels, key=lambda level: level.value, default=None)


def _random_level(jobs: Iterable[Job[Played]], outcomes: Outcomes) -> Level | None:
    returns = [played.score for job in jobs if (played := outcomes.of(job))]
    return Level(np.concatenate(returns), "random") if returns else None


def _beats(achieved: Level | None, best: Level, worst: Level | None) -> bool:
    if achieved is None or worst is None:
        return False
    margin = _CLEARLY * abs(best.value - worst.value) + 3 * achieved.error
    return achieved.value > best.value + margin
