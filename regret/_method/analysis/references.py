"""The two ends of the scale in each environment, and where they come from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regret._base.estimates import Returns, Scale, standard_error
from regret._base.findings import Bounds
from regret._method.planning.plan import Plan
from regret._method.results import Chosen, Measured, SeedResults
from regret._method.work.outcomes import Played, Retrained
from regret._searches.references import FromNothing

_CLEARLY = 0.02  # A share of the scale.


@dataclass(frozen=True)
class Level:
    returns: Returns
    """Of each scoring episode, or an exact value alone."""
    source: str
    by: str | None = None
    """The search, the repair or the whole agent that reached it."""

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
    """Where V* is unknown, the best agent with another encoder."""
    independent: Level | None = None
    """The best that did not start from the agent under study."""
    at_least: bool = False
    """`best` is only the best that was found, and nothing shows that it is V*."""

    @property
    def is_found(self) -> bool:
        """`best` is not given, declared or exact."""
        return self.best is None or self.best.source == "trained"

    @property
    def scale(self) -> Scale | None:
        """None where regrets cannot be stated."""
        if self.best is None or self.worst is None:
            return None
        error = math.hypot(self.best.error, self.worst.error)
        scale = Scale(self.best.value, self.worst.value, error)
        return None if scale.within_noise else scale

    def stated(self) -> Bounds:
        best, worst = self.best, self.worst
        return Bounds(
            value=best.value if best else None,
            worst=worst.value if worst else None,
            source=best.source if best else None,
            worst_source=worst.source if worst else None,
            random=self.random.value if self.random else None,
            weak=self.beaten is not None,
            by=best.by if best else None,
        )


def in_test(plan: Plan, own: Sequence[Measured], peers: Sequence[Measured]) -> Reference:
    """`peers` are other agents in the same environment. What they reached can be reached."""
    random, groups = _random(seed.random_test for seed in _seeds(own)), [*own, *peers]
    worst = random if plan.worst is None else Level.known(*plan.worst)
    if not plan.tight:
        return _as_in_the_paper(plan, groups, worst, random)
    head = _selected(group.head for group in groups)
    if plan.optimum is not None:
        best, achieved = Level.known(*plan.optimum), _reached_by(head) if head else None
        return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)
    other = _selected(group.other_encoder for group in groups)
    if (leader := _selected([head, other])) is None:
        return Reference(None, worst, random)
    # No value can exceed V*. But the highest of the scored values would be too high by its luck.
    best = _reached_by(leader)
    if any(group.pooled.state.best_is_known for group in groups):  # It is at the ceiling.
        return Reference(best, worst, random, None, best, best)
    trained = _reached_by(other) if other else None
    weak = trained is not None and _beats(best, trained, worst)
    independent = _highest(Level(each.returns, "trained") for each in _from_nothing(groups))
    return Reference(
        best, worst, random, best if weak else None, trained or best, independent, True
    )


def in_training(plan: Plan, groups: Sequence[Measured], test: Reference) -> Reference:
    given, seeds = plan.options, _seeds(groups)
    worst = random = _random(seed.random_train for seed in seeds)
    if (declared := plan.bounds.train_worst) is not None:
        worst = Level.known(declared, "declared" if given.worst is None else "given")
    achieved = _best_seed(groups, by_selection=plan.tight)
    same_task = bool(seeds) and all(seed.same_task for seed in seeds)
    if given.train_optimal is not None:
        best = Level.known(given.train_optimal, "given")
    elif plan.bare_train.known_optimum is not None:
        best = Level.known(*plan.bare_train.known_optimum)
    elif same_task and given.optimal is not None:
        if _beats(achieved, best := Level.known(given.optimal, "given"), worst):
            return Reference(achieved, worst, random, at_least=True)
    elif plan.tight and achieved is not None:
        best_found = _best_shown(plan, groups, achieved, test.best if same_task else None, worst)
        return Reference(best_found, worst, random, at_least=True)
    else:
        return Reference(achieved, worst, random, at_least=True)
    return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)


def _best_shown(
    plan: Plan, groups: Sequence[Measured], agent: Level, test: Level | None, worst: Level | None
) -> Level | None:
    """The most that the run itself showed to be reachable in training.

    None if the test allows more, but may be an easier task: then nothing says what R is.
    """
    controls = (each for group in groups for each in group.pooled.in_training.values())
    found = [Level(each.returns, "trained", each.name) for each in controls if each.scores]
    seen = groups[0].pooled.examined
    # Shifted observations tell no more than clean ones.
    no_easier = seen is not None and (seen.paired or seen.in_step) and not plan.options.train_shift
    found += [test] if test and no_easier else []
    if (higher := _highest(each for each in found if _beats(each, agent, worst))) is not None:
        return higher
    return None if _beats(test, agent, worst) and len(groups) == 1 else agent


def _as_in_the_paper(
    plan: Plan, groups: Sequence[Measured], worst: Level | None, random: Level | None
) -> Reference:
    """One agent is trained from nothing, and V* rises to any higher score."""
    scored = [seed.test.scores.score for seed in _seeds(groups) if seed.test.scores]
    scored += [returns for group in groups for returns in group.head.returns]
    achieved = _highest(Level(each, "trained") for each in scored)
    if plan.optimum is not None:
        best = Level.known(*plan.optimum)
        return Reference(best, worst, random, achieved if _beats(achieved, best, worst) else None)
    if not (agents := _from_nothing(groups)):
        return Reference(None, worst, random)
    trained = Level(max(agents, key=lambda agent: agent.selected).returns, "trained")
    reference = Reference(trained, worst, random, None, trained, trained, True)
    if achieved is not None and achieved.value > trained.value:
        return replace(reference, best=achieved, beaten=achieved)
    return reference


def _seeds(groups: Sequence[Measured]) -> list[SeedResults]:
    return [seed for group in groups for seed in group.seeds]


def _from_nothing(groups: Sequence[Measured]) -> list[Retrained]:
    found = (group.pooled.whole_agents.get(FromNothing.name) for group in groups)
    return [each for each in found if each and each.scores]


def _best_seed(groups: Sequence[Measured], *, by_selection: bool) -> Level | None:
    found = []
    for group in groups:
        if scores := [seed.train.scores for seed in group.seeds if seed.train.scores]:
            level = Level(np.concatenate([each.score for each in scores]), "best seed")
            found.append((float(scores[0].select.mean()) if by_selection else level.value, level))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _selected(among: Iterable[Chosen | None]) -> Chosen | None:
    return max(filter(None, among), key=lambda chosen: chosen.selected, default=None)


def _reached_by(chosen: Chosen) -> Level:
    return Level(np.concatenate(chosen.returns), "trained", chosen.found.name)


def _highest(levels: Iterable[Level]) -> Level | None:
    return max(levels, key=lambda level: level.value, default=None)


def _random(played: Iterable[Played]) -> Level | None:
    returns = [each.score for each in played]
    return Level(np.concatenate(returns), "random") if returns else None


def _beats(achieved: Level | None, best: Level, worst: Level | None) -> bool:
    if achieved is None or worst is None:
        return False
    margin = _CLEARLY * abs(best.value - worst.value) + 3 * math.hypot(achieved.error, best.error)
    return achieved.value > best.value + margin
