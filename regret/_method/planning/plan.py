"""One agent in one pair of environments, checked. All mistakes in the input surface here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from gymnasium import spaces

from regret._agent.untrained import untrained_copy
from regret._base.errors import InputError, unknown
from regret._base.option import flag
from regret._base.seeding import seeded
from regret._base.settings import check_choice
from regret._environments.shift import ObservationShift
from regret._learning.blueprint import Blueprint
from regret._learning.heads import HeadPlan
from regret._learning.train import can_fine_tune
from regret._method.planning.checks import acts_greedily, checked_width
from regret._method.planning.options import Options
from regret._method.planning.probed import EnvCache
from regret._method.planning.subjects import StudiedAgent, plain_blueprint, studied_agents
from regret._method.planning.teacher import Teacher, with_teacher
from regret._runs.devices import or_cpu
from regret._runs.job import Keyed
from regret._runs.stalls import naming_stalls
from regret._searches import SEARCHES
from regret._searches.references import FineTuned, FromNothing, WholeAgent
from regret._searches.search import Case, HeadSearch, Stage
from regret._spaces.actions import actions_of

UNTRAINED, NO_CONTROLS = "untrained", "none"
_GROWTH = 4
_LARGEST_TUNED = 5_000_000  # Weights. A larger encoder would take far longer than all the rest.


@dataclass(frozen=True, kw_only=True)
class ValueBounds:
    """The ends of the two scales, where they take no episodes to know."""

    best: float | None
    worst: float | None
    ceiling: float
    """Where V* is unknown, a bound on it. An agent that reaches that has shown what V* is."""
    train_best: float | None
    train_worst: float | None


class Plan:
    def __init__(self, entry: StudiedAgent, envs: EnvCache, teacher: Teacher | None) -> None:
        options = self.options = entry.options
        self.entry, self.preset, self.teacher = entry, entry.preset, teacher
        self.bare_train, self.bare_test = envs.pair(options)
        self.device, self.tight = str(options.device), options.protocol == "tight"
        here = or_cpu(self.device)  # The device may be a scheduler's.
        agent = entry.subject.frozen(None, here)
        self.train, self.test = (
            envs.behind(env, agent.recognition) for env in (self.bare_train, self.bare_test)
        )
        actions = actions_of(self.train.probe.action_space)
        width, _ = (checked_width(agent, p.probe, here) for p in (self.train, self.test))
        self.greedy = acts_greedily(agent.decision, actions.space, options.actions)
        self.headless = agent.decision is None
        own = agent.decision.parameters() if agent.decision else ()
        self.head_size = sum(weight.numel() for weight in own)
        self.heads = HeadPlan(
            width=width,
            hidden=self.preset.network.head,
            actions=actions,
            learner=self.preset.learner,
            observation=self.test.probe.observations.shape[1:],
            teachers=(teacher.width, teacher.env.probe.observations.shape[1:]) if teacher else None,
        )
        self.heads.check(agent)
        self.continues = self.heads.can_continue(agent)
        weights = sum(weight.numel() for weight in agent.parameters())
        self.tunable = can_fine_tune(agent, self.heads) and weights <= _LARGEST_TUNED
        remembers = teacher.recurrent if teacher else agent.recognition.recurrent
        clean = (teacher.env if teacher else self.test).probe.observation_space
        self.case = Case(
            tight=self.tight,
            heads=self.heads,
            finite=self.test.model is not None,
            shifted=teacher is not None or (options.has_test and not self.headless),
            own_head=not self.headless,
            trainable=self.continues,
            recurrent=agent.recognition.recurrent,
            decodable=isinstance(clean, spaces.Box) and not remembers,
        )
        self._check_searches()
        if UNTRAINED in options.control:
            untrained_copy(agent.recognition)
        self.optimum, self.worst = self._ends()
        self.subject, self.keyed_heads = Keyed.of(entry.subject), Keyed.of(self.heads)
        source = entry.subject.source
        self.blueprint = Keyed.of(source) if isinstance(source, Blueprint) else None
        self.members: dict[int, Plan] = {}
        """By seed, where each has a checkpoint of its own."""
        self.checkpoints: dict[int, str] = {}

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def groups(self) -> list[list[int]]:
        """The seeds that share an encoder."""
        seeds = self.options.run_seeds
        return [seeds] if self.pools_seeds and not self.members else [[seed] for seed in seeds]

    @property
    def only_shows_otherwise(self) -> bool:
        """Whether the test is the training environment, beneath built-in shifts of observations."""
        train, test = self.bare_train.probe.classes, self.bare_test.probe.classes
        added = test[: -len(train)]
        built_alike = self.options.test is None and not self.options.test_arg
        ours = (issubclass(k, ObservationShift) and k.__module__[:7] == "regret." for k in added)
        return built_alike and test[len(added) :] == train and all(ours)

    @property
    def runs_controls(self) -> bool:
        return self.tight and NO_CONTROLS not in self.options.control

    @property
    def tries_untrained(self) -> bool:
        return UNTRAINED in self.options.control

    @cached_property
    def whole_agents(self) -> list[WholeAgent]:
        """Those that can be trained in the test environment. The last starts from nothing."""
        from_nothing = FromNothing(plain_blueprint(self.options, self.bare_test.probe))
        return [FineTuned(), from_nothing] if self.tunable else [from_nothing]

    @cached_property
    def reference_key(self) -> str | None:
        """Rows with the same one train the same reference, and so share their V*."""
        if self.optimum is not None:
            return None
        options, preset = self.options, self.preset
        agent = self.teacher.subject if self.teacher else self.whole_agents[-1]
        how = self.tight, self.greedy, options.discount, options.run_seeds[0]
        return Keyed.of((self.bare_test.key, agent, preset.steps, preset.episodes, how)).key

    def is_first(self, seed: int) -> bool:
        return seed == self.options.run_seeds[0]

    def member(self, seed: int) -> "Plan":
        """The plan that knows this seed's agent."""
        return self.members.get(seed, self)

    @property
    def split(self) -> str:
        return "GR" if self.options.has_test else "R"

    @property
    def pools_seeds(self) -> bool:
        """Whether all seeds meet one encoder in one environment, and so one true split."""
        by_seed = any(hasattr(kind, "seed_run") for kind in self.test.probe.classes)
        return self.tight and self.blueprint is None and not by_seed

    @property
    def head_limit(self) -> int:
        """A budget that the user chose grows only if the user says so."""
        steps, given = self.preset.head_steps, self.options
        return given.max_head_steps or (steps if given.head_steps else _GROWTH * steps)

    @property
    def head_steps(self) -> int:
        return min(self.preset.head_steps, self.head_limit)

    @cached_property
    def bounds(self) -> ValueBounds:
        given, train = self.options, self.bare_train
        best, worst = self.optimum and self.optimum[0], self.worst and self.worst[0]
        train_best = train.known_optimum and train.known_optimum[0]
        return ValueBounds(
            best=best,
            worst=worst,
            ceiling=self.bare_test.ceiling if self.tight and best is None else math.inf,
            train_best=train_best if given.train_optimal is None else given.train_optimal,
            train_worst=train.declared_worst if given.worst is None else given.worst,
        )

    def searches(self, stage: Stage, *, untrained: bool = False) -> list[HeadSearch]:
        """With `untrained`, those for an encoder that the agent's head was not made for."""
        case = replace(self.case, own_head=False, trainable=False) if untrained else self.case
        named = self.options.search or SEARCHES
        return [s for s in SEARCHES.values() if s.name in named and s.stage(case) is stage]

    def _check_searches(self) -> None:
        given = self.options
        for name in ("search", "max_head_steps", "teacher") if not self.tight else ():
            if getattr(given, name):
                raise InputError(
                    f"--protocol paper has one search with a fixed budget, so {flag(name)} cannot "
                    "apply. Leave out one of the two."
                )
        for name in given.control:
            check_choice("--control", name, [UNTRAINED, NO_CONTROLS])
        fitting = [name for name, search in SEARCHES.items() if search.stage(self.case)]
        for name in given.search:
            if name not in SEARCHES:
                raise unknown("search", name, SEARCHES)
            if name not in fitting:
                raise InputError(
                    f"The search {name} does not apply to this agent in these environments. "
                    f"Choose from {', '.join(fitting)}."
                )

    def _ends(self) -> tuple[tuple[float, str] | None, tuple[float, str] | None]:
        """V* and V_worst in the test environment, where they take no episodes to know."""
        given, declared = self.options, self.bare_test.declared_worst
        optimal = given.optimal
        if not given.has_test and given.train_optimal is not None:
            optimal = given.train_optimal
        best = self.bare_test.known_optimum if optimal is None else (optimal, "given")
        worst = None if declared is None else (declared, "declared")
        if given.worst is not None:
            worst = given.worst, "given"
        if best and worst and best[0] <= worst[0] and "given" in (best[1], worst[1]):
            raise InputError(
                f"The best value, {best[0]:g} ({best[1]}), must be above the worst, {worst[0]:g} "
                f"({worst[1]}). Correct --optimal or --worst."
            )
        return best, worst


def plans(given: Mapping[str, object], envs: EnvCache) -> list[Plan]:
    """One plan, or one for each cut or isolated encoder."""
    options = Options.of(given)
    with seeded(0, "plan"), naming_stalls():
        options, teacher = with_teacher(options, envs)
        return [Plan(entry, envs, teacher) for entry in studied_agents(options, envs)]
