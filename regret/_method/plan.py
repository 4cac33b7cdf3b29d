"""From options to the jobs of every seed. All mistakes in the input surface here."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from regret._base.errors import InputError
from regret._base.seeding import seeded
from regret._learning.blueprint import Blueprint, Subject
from regret._learning.heads import HeadPlan
from regret._method import jobs
from regret._method.checks import acts_greedily, checked_width
from regret._method.options import Options
from regret._method.outcomes import Assessed, Denoised, Played, Retrained, Trained
from regret._method.places import Place, Places
from regret._method.subjects import Entry, entries, plain_blueprint
from regret._runs.job import AnyJob, Job, JobKind, Keyed, Outcome
from regret._searches import SEARCHES
from regret._searches.search import Case, HeadSearch
from regret._spaces.actions import actions_of


@dataclass(kw_only=True)
class SeedJobs:
    """With no test environment, each `test` job is the `train` job too."""

    seed: int
    agent: Job[Trained] | None
    train: Job[Assessed]
    test: Job[Assessed]
    random_train: Job[Played]
    random_test: Job[Played]
    heads: dict[str, Job[Retrained]] = field(default_factory=dict)
    reference: Job[Trained] | None = None
    reference_value: Job[Assessed] | None = None
    denoising: dict[str, Job[Denoised]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[AnyJob]:
        parts = (getattr(self, part.name) for part in dataclasses.fields(self))
        for part in parts:
            yield from part.values() if isinstance(part, dict) else [part] * isinstance(part, Job)


class Plan:
    """One agent in one pair of environments."""

    def __init__(self, options: Options, entry: Entry, places: Places) -> None:
        self.options, self.entry, self.preset = options, entry, entry.preset
        self.bare_train, self.bare_test = places.pair(options)
        self.device = str(options.device)
        agent = entry.subject.frozen(None, self.device)
        self.train, self.test = (
            places.behind(place, agent.recognition) for place in (self.bare_train, self.bare_test)
        )
        actions = actions_of(self.train.probe.action_space)
        width, _ = (checked_width(agent, p.probe, self.device) for p in (self.train, self.test))
        self.greedy = acts_greedily(agent.decision, actions.space, options.actions)
        self.headless = agent.decision is None
        self.heads = HeadPlan(
            width=width,
            hidden=self.preset.network.head,
            actions=actions,
            learner=self.preset.learner,
        )
        self.heads.check(agent)
        self.continues = self.heads.can_continue(agent)
        self.optimum, self.worst = self._ends()
        self.subject, self.keyed_heads = Keyed.of(entry.subject), Keyed.of(self.heads)
        source = entry.subject.source
        self.blueprint = Keyed.of(source) if isinstance(source, Blueprint) else None
        self.seeds = [self._jobs(seed) for seed in options.run_seeds]

    @property
    def split(self) -> str:
        return "GR" if self.options.has_test else "R"

    @property
    def searches(self) -> list[HeadSearch]:
        tight, finite = self.options.protocol == "tight", self.test.model is not None
        case = Case(tight=tight, trainable=self.continues, finite=finite)
        return [search for search in SEARCHES.values() if search.applies(case)]

    def jobs(self) -> list[AnyJob]:
        return [job for seed in self.seeds for job in seed]

    def shares_reference(self, other: "Plan") -> bool:
        ours, theirs = self.seeds[0].reference, other.seeds[0].reference
        return ours is not None and theirs is not None and ours.identity == theirs.identity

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

    def _jobs(self, seed: int) -> SeedJobs:
        name, preset = self.entry.label, self.preset

        def arena(place: Place) -> Keyed:
            return place.arena(seed, preset.episodes, greedy=self.greedy, device=self.device)

        def job(
            kind: JobKind[Outcome], title: str, place: Place, /, **arguments: Any
        ) -> Job[Outcome]:
            title, steps = f"{title} in {place.source.label}", arguments.get("steps", 0)
            return Job(kind, arguments | {"arena": arena(place)}, seed, title, steps)

        def training(title: str, blueprint: Keyed, place: Place) -> Job[Trained]:
            return job(jobs.TRAIN, title, place, blueprint=blueprint, steps=preset.steps)

        agent = training(f"Train {name}", self.blueprint, self.train) if self.blueprint else None
        who = {"subject": self.subject, "trained": agent}
        planned = SeedJobs(
            seed=seed,
            agent=agent,
            train=job(jobs.ASSESS, f"Evaluate {name}", self.train, **who),
            test=job(jobs.ASSESS, f"Evaluate {name}", self.test, **who),
            random_train=job(jobs.PLAY, "Play at random", self.bare_train),
            random_test=job(jobs.PLAY, "Play at random", self.bare_test),
        )
        for search in self.searches:
            candidate = search.name
            steps = 0 if candidate == "exact" else preset.head_steps
            how = {"assessed": planned.test, "heads": self.keyed_heads, "search": search}
            title = f"Train the {candidate} head of {name}"
            planned.heads[candidate] = job(
                jobs.RETRAIN, title, self.test, steps=steps, **who, **how
            )
        if self.optimum is None:
            plain, place = plain_blueprint(self.options, self.bare_test.probe), self.bare_test
            planned.reference = training("Train a reference", Keyed.of(plain), place)
            rival = {"subject": Keyed.of(Subject(plain)), "trained": planned.reference}
            planned.reference_value = job(jobs.ASSESS, "Evaluate a reference", place, **rival)
        title = f"Measure the denoising of {name}"
        if self.train.redraws_noise:
            planned.denoising["DF"] = job(jobs.DENOISE, title, self.train, other=None, **who)
        if self.test is not self.train and self.test.redraws_noise:
            home, other = (self.train, arena(self.test)) if planned.denoising else (self.test, None)
            planned.denoising["DF_ood"] = job(jobs.DENOISE, title, home, other=other, **who)
        return planned


def plans(given: dict[str, Any], places: Places) -> list[Plan]:
    """One plan, or one for each cut or isolated encoder."""
    options = Options.of(given)
    with seeded(0, "plan"):
        return [Plan(options, entry, places) for entry in entries(options, places)]
