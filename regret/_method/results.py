"""What a seed has found so far, and what that leaves worth trying."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from regret._base.estimates import Returns
from regret._base.findings import Failure
from regret._base.record import Record
from regret._method.planning.plan import Plan
from regret._method.work.outcomes import (
    ORIGINAL,
    TEACHER,
    Assessed,
    Denoised,
    Played,
    Repairs,
    Retrained,
    StoredPairs,
    Trained,
)
from regret._searches.examination import Examined
from regret._searches.references import WholeAgent
from regret._searches.search import HeadSearch, Stage
from regret._searches.state import SearchState
from regret._spaces.images import is_large
from regret._values.evaluator import NEAR

_FEWEST_EPISODES = 1000  # For RL from pictures to get anywhere.

Finds = Mapping[str, Retrained]


@dataclass(frozen=True)
class SeedResults:
    """With no test environment, `test` is the training one too."""

    plan: Plan
    seed: int
    trained: Trained | None
    """The agent, where it was trained here."""
    train: Assessed
    test: Assessed
    random_train: Played
    random_test: Played
    denoising: Mapping[str, Denoised | None]
    examined: Examined | None = None
    pairs: StoredPairs | None = None
    heads: Finds = field(default_factory=dict)
    repairs: Repairs | None = None
    whole_agents: Finds = field(default_factory=dict)
    """Those trained for reference or as controls; or else the teacher."""
    in_training: Finds = field(default_factory=dict)
    """Head searches that were repeated in the training environment, as controls."""
    runs_every_search: bool = True
    """Of the seeds that share an encoder, only the first runs every search."""
    untrained: bool = False
    """The heads are on an untrained encoder of the same shape."""

    def with_head(self, found: Retrained) -> Self:
        return replace(self, heads={**self.heads, found.name: found})

    def with_whole_agent(self, found: Retrained) -> Self:
        return replace(self, whole_agents={**self.whole_agents, found.name: found})

    def with_teacher(self, assessed: Assessed) -> Self:
        teacher = Retrained(name=TEACHER, seed=self.seed, scores=assessed.scores)
        return self.with_whole_agent(teacher)

    def with_control(self, found: Retrained) -> Self:
        return replace(self, in_training={**self.in_training, found.name: found})

    def with_best_of(self, *others: Self) -> Self:
        """With the best try of each search, among these seeds of the same encoder."""
        seeds = self, *others
        return replace(
            self,
            heads=_best_tries([seed.heads for seed in seeds]),
            whole_agents=_best_tries([seed.whole_agents for seed in seeds]),
            repairs=next((seed.repairs for seed in seeds if seed.repairs), None),
        )

    @property
    def candidates(self) -> dict[str, Retrained]:
        """Each scored head on the frozen ρ, the original first."""
        scores = None if self.untrained else self.test.scores
        original = Retrained(name=ORIGINAL, seed=self.seed, scores=scores, own_shape=True)
        return _scored({ORIGINAL: replace(original, size=self.plan.head_size), **self.heads})

    @property
    def own_shaped(self) -> dict[str, Retrained]:
        return {name: head for name, head in self.candidates.items() if head.own_shape}

    @property
    def other_encoders(self) -> dict[str, Retrained]:
        """The best repair, and each scored whole agent."""
        repair = {self.repairs.best.name: self.repairs.best} if self.repairs else {}
        return _scored({**repair, **self.whole_agents})

    @property
    def has_teacher(self) -> bool:
        return self.plan.case.shifted and self.examined is not None and self.examined.paired

    @property
    def wants_repair(self) -> bool:
        return bool(self.pairs) and not (self.plan.headless or self.state.head_restores)

    @property
    def wants_probes(self) -> bool:
        return bool(self.pairs) and self.plan.is_first(self.seed)

    @property
    def same_task(self) -> bool:
        """Whether returns in training and in the test compare, as declared or as was seen."""
        train, test, seen = self.plan.bare_train.probe, self.plan.bare_test.probe, self.examined
        in_step = seen is not None and (seen.paired or seen.in_step)
        return train.pays_like(test) or (in_step and train.step_limit == test.step_limit)

    @property
    def is_slow(self) -> bool:
        """Whether RL would cost minutes and get nowhere. A search that is named runs anyway."""
        plan, seen = self.plan, self.examined
        only_rl = plan.blueprint or (plan.headless and not plan.teacher)
        if seen is None or only_rl or plan.options.search:
            return False
        too_few = plan.head_steps < _FEWEST_EPISODES * seen.episode_length
        return too_few and is_large(plan.heads.observation)

    @cached_property
    def state(self) -> SearchState:
        """What decides whether each further step runs.

        An unknown V* counts as infinite until a whole agent has been trained: the best head is no
        measure of what a head could reach.
        """
        bounds, leader = self.plan.bounds, best_of(self.candidates)
        leading, repaired = _selected(leader), _selected(best_of(self.other_encoders))
        able = self.whole_agents.get(TEACHER, self.train).scores
        state = SearchState(
            best=max(leading, repaired) if _scored(self.whole_agents) else math.inf,
            worst=float(self.random_test.score.mean()) if bounds.worst is None else bounds.worst,
            in_training=float(able.select.mean()) if able else math.inf,
            compares=bool(self.plan.teacher) or (self.plan.options.has_test and self.same_task),
            leading=leading,
            error=leader.error_of_selection if leader else 0.0,
            own_shape=_selected(best_of(self.own_shaped)),
            repaired=repaired,
            slow=self.is_slow,
        )
        if bounds.best is not None:
            return replace(state, best=bounds.best, best_is_known=True)
        found, top = max(leading, repaired), replace(state, best=bounds.ceiling)
        if bounds.ceiling > state.worst and top.regret(found) <= NEAR:
            return replace(state, best=found, best_is_known=True)
        return state

    @property
    def state_in_training(self) -> SearchState:
        """For a search that starts from nothing in the training environment.

        It must reach as much as is asked of it in the test, not only what a poor agent reached.
        """
        bounds, test = self.plan.bounds, self.state
        best = max(test.in_training, test.best) if self.same_task else test.in_training
        worst = bounds.train_worst
        return SearchState(
            best=best if bounds.train_best is None else bounds.train_best,
            best_is_known=True,
            worst=float(self.random_train.score.mean()) if worst is None else worst,
            in_training=test.in_training,
        )

    def searches(self, stage: Stage) -> list[HeadSearch]:
        searches = self.plan.searches(stage, untrained=self.untrained)
        return [each for each in searches if self.runs_every_search or not each.optional]

    def wants(self, search: HeadSearch) -> bool:
        stage = search.stage(self.plan.case)
        if stage is Stage.LEARNING and self.is_drop_settled:
            return False
        if stage is Stage.SHRINKING and self.skips_extras:
            return False
        return search.wanted(self.state, self.examined or Examined())

    @property
    def skips_extras(self) -> bool:
        """A smaller head and a new agent say nothing of the drop, and here cost minutes."""
        return self.is_slow and self.plan.options.drop_only

    @property
    def is_drop_settled(self) -> bool:
        """Only the drop or a teacher's return is asked for, and a head has won all of it."""
        state, asked = self.state, self.plan.options.drop_only or bool(self.plan.teacher)
        won_back = state.leading + state.error >= state.level_with(state.in_training)
        return asked and state.compares and won_back

    def references(self) -> list[WholeAgent]:
        """Fine-tuning an agent that was trained here adds nothing to training one anew."""
        from_the_agent = self.runs_every_search and self.plan.blueprint is None
        every = self.plan.whole_agents
        return [each for each in every if self.affords(each) and (each.blueprint or from_the_agent)]

    @property
    def wants_reference(self) -> bool:
        return not (self.state.best_is_known or self.is_drop_settled)

    def affords(self, agent: WholeAgent) -> bool:
        """Where RL is slow, it is trained once, and only if no repair can stand in."""
        if self.plan.teacher:
            return False
        needed = self.runs_every_search and not (self.has_teacher or self.state.drop_is_won_back)
        return (needed or not self.is_slow) and not (agent.blueprint and self.skips_extras)


@dataclass(frozen=True)
class Chosen:
    """One seed's find, as the best of all the seeds of an encoder."""

    found: Retrained
    selected: float
    """Its value on the episodes that chose it."""
    returns: list[Returns]
    """On the scoring episodes of each of those seeds."""

    @property
    def is_new(self) -> bool:
        return self.found.name != ORIGINAL


@dataclass(frozen=True, kw_only=True)
class Measured:
    """All that was found for one encoder."""

    seeds: list[SeedResults]
    pooled: SeedResults
    """The first seed, with the best try of each search and with the controls."""
    head: Chosen
    own_shape: Chosen | None
    other_encoder: Chosen | None
    blind: Played | None
    """The best head's actions, replayed on other episodes with no observations."""
    untrained: SeedResults | None
    explained: Record | None


@dataclass(frozen=True)
class Run:
    """A plan, once all its jobs have ended."""

    plan: Plan
    groups: list[Measured]
    failures: list[Failure]


def best_of(found: Finds) -> Retrained | None:
    """Chosen on episodes that are not the reported ones. A tie goes to the earlier name."""
    return max(_scored(found).values(), key=_selected, default=None)


def _best_tries(finds: list[Finds]) -> dict[str, Retrained]:
    names = dict.fromkeys(name for each in finds for name in each)
    return {name: max((f[name] for f in finds if name in f), key=_selected) for name in names}


def _selected(found: Retrained | None) -> float:
    return found.selected if found and found.scores else -math.inf


def _scored(found: Finds) -> dict[str, Retrained]:
    return {name: each for name, each in found.items() if each.scores}
