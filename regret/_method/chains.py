"""The jobs of a measurement. Searches form a chain, in which each reads what the earlier found."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from regret._learning.blueprint import Subject
from regret._method import jobs, search_jobs
from regret._method.known import Earlier
from regret._method.measurement import NO_CONTROLS, UNTRAINED, Measurement
from regret._method.outcomes import Assessed, Denoised, Played, Pooled, Retrained, Trained
from regret._method.probed import ProbedEnv
from regret._method.subjects import plain_blueprint
from regret._runs.job import AnyJob, Job, JobKind, Keyed, Outcome
from regret._searches import SEARCHES
from regret._searches.exact import Exact
from regret._searches.examination import Examined
from regret._searches.retraining import Fresh
from regret._searches.rivals import FineTuned, FromNothing, InputAdapter, Rival
from regret._searches.search import Stage
from regret._searches.taught import Decode

Finds = dict[str, Job[Retrained]]

_CHEAPER = 8  # A search that borrows from the agent seldom needs more of its budget.


class _Jobs:
    def __iter__(self) -> Iterator[AnyJob]:
        for part in vars(self).values():
            yield from part.values() if isinstance(part, dict) else [part] * isinstance(part, Job)


@dataclass(kw_only=True)
class SeedJobs(_Jobs):
    """With no test environment, each `test` job is the `train` job too."""

    seed: int
    first: "SeedJobs | None" = None
    """The first seed of the group, for a later one. Only that runs the optional searches."""
    agent: Job[Trained] | None
    train: Job[Assessed]
    test: Job[Assessed]
    random_train: Job[Played]
    random_test: Job[Played]
    examined: Job[Examined] | None = None
    heads: Finds = field(default_factory=dict)
    rivals: Finds = field(default_factory=dict)
    """Whole agents, where V* is unknown."""
    reference: Job[Trained] | None = None
    """In their place, under the paper's protocol."""
    reference_value: Job[Assessed] | None = None
    scale: str | None = None
    """Names the reference that is trained from nothing. Rows with the same one share their V*."""
    untrained: Finds = field(default_factory=dict)
    denoising: dict[str, Job[Denoised]] = field(default_factory=dict)


@dataclass(kw_only=True)
class GroupJobs(_Jobs):
    """The seeds that share an encoder, and the controls of that encoder."""

    seeds: list[SeedJobs]
    pooled: Job[Pooled] | None = None
    rivals: Finds = field(default_factory=dict)
    repeats: Finds = field(default_factory=dict)


class Chains:
    def __init__(self, measurement: Measurement) -> None:
        self._of, self._name = measurement, measurement.entry.label

    def group(self, seeds: list[int]) -> GroupJobs:
        first = self._seed(seeds[0], None)
        group = GroupJobs(seeds=[first, *(self._seed(s, first) for s in seeds[1:])])
        if len(seeds) > 1:
            group.pooled = self._job(
                search_jobs.POOL,
                f"Choose among the seeds of {self._name}",
                first,
                setting=self._setting(first),
                seeds={each.seed: self.earlier(each) for each in group.seeds},
                rivals={r.name: (r, self._rival_setting(r, first)) for r in self._references()},
            )
        if self._of.tight and NO_CONTROLS not in self._of.options.control:
            self._add_controls(group)
        return group

    def earlier(self, seed: SeedJobs) -> dict[str, object]:
        """The fields of a `Known`, for all that this seed has so far."""
        names = ("train", "test", "random_train", "random_test", "examined")
        found: dict[str, object] = {"heads": dict(seed.heads), "rivals": dict(seed.rivals)}
        found["ends"] = self._of.ends
        found["first"] = self.earlier(seed.first) if seed.first else None
        return {name: getattr(seed, name) for name in names} | found

    def earlier_in(self, group: GroupJobs) -> dict[str, object]:
        first = group.seeds[0]
        heads = {name: tuple(seed.heads.get(name) for seed in group.seeds) for name in first.heads}
        rivals = {name: tuple(s.rivals.get(name) for s in group.seeds) for name in first.rivals}
        found = {"heads": heads, "rivals": {**rivals, **group.rivals}, "pooled": group.pooled}
        return self.earlier(first) | found | {"repeats": dict(group.repeats)}

    def _seed(self, seed: int, first: SeedJobs | None) -> SeedJobs:
        of = self._of
        agent = None
        if of.blueprint is not None:
            agent = self._training(f"Train {self._name}", of.blueprint, of.train, seed)
        who, evaluate = {"subject": of.subject, "trained": agent}, f"Evaluate {self._name}"
        planned = SeedJobs(
            seed=seed,
            first=first,
            agent=agent,
            train=self._job_in(of.train, jobs.ASSESS, evaluate, seed, **who),
            test=self._job_in(of.test, jobs.ASSESS, evaluate, seed, **who),
            random_train=self._job_in(of.bare_train, jobs.PLAY, "Play at random", seed),
            random_test=self._job_in(of.bare_test, jobs.PLAY, "Play at random", seed),
        )
        if of.case.beyond_ppo:
            planned.examined = first.examined if first else self._examination(planned)
        if math.isinf(of.ends.ceiling):
            self._add_searches(planned, Stage.CHEAP)
            self._add_references(planned)
            self._add_searches(planned, Stage.ALWAYS)
        else:  # A head that reaches the ceiling spares all that follows it.
            self._add_searches(planned, Stage.ALWAYS)
            self._add_searches(planned, Stage.COSTLY, only=Fresh.name)
            self._add_searches(planned, Stage.CHEAP)
            self._add_references(planned)
        self._add_searches(planned, Stage.COSTLY)
        if UNTRAINED in of.options.control and first is None:
            self._add_untrained(planned)
        self._add_denoising(planned, who)
        return planned

    def _examination(self, seed: SeedJobs, **setting: bool) -> Job[Examined]:
        title, where = f"Examine {self._name}", self._setting(seed) | setting
        return self._job(search_jobs.EXAMINE, title, seed, setting=where, most=self._of.head_steps)

    def _add_searches(
        self, seed: SeedJobs, stage: Stage, *, untrained: bool = False, only: str | None = None
    ) -> None:
        of, whose = self._of, f"an untrained {self._name}" if untrained else self._name
        for search in of.searches(stage, untrained=untrained):
            later = only not in (None, search.name)
            if later or search.name in seed.heads or (seed.first and search.optional):
                continue
            setting, earlier = self._setting(seed) | {"untrained": untrained}, self.earlier(seed)
            limit = of.head_limit
            if stage is Stage.ALWAYS:  # It is then the same job under either protocol.
                setting["home"], earlier, limit = None, {"test": seed.test}, of.head_steps
            if untrained:
                earlier["test"] = None
            seed.heads[search.name] = self._job(
                search_jobs.RETRAIN,
                f"Train the {search.name} head of {whose}",
                seed,
                setting=setting,
                earlier=earlier,
                search=search,
                stage=stage,
                steps=of.head_steps,
                limit=limit,
            )

    def _add_untrained(self, seed: SeedJobs) -> None:
        control = dataclasses.replace(seed, heads=seed.untrained)
        control.examined = seed.examined and self._examination(seed, untrained=True)
        for stage in (Stage.CHEAP, Stage.ALWAYS, Stage.COSTLY):
            self._add_searches(control, stage, untrained=True)

    def _add_references(self, seed: SeedJobs) -> None:
        of = self._of
        if of.optimum is None and not of.tight:
            plain, place = plain_blueprint(of.options, of.bare_test.probe), of.bare_test
            seed.reference = self._training("Train a reference", Keyed.of(plain), place, seed.seed)
            seed.scale = seed.reference.identity
            rival = {"subject": Keyed.of(Subject(plain)), "trained": seed.reference}
            title = "Evaluate a reference"
            seed.reference_value = self._job_in(place, jobs.ASSESS, title, seed.seed, **rival)
        earlier = self.earlier(seed) | {"heads": {}, "rivals": {}}
        for each in self._references()[-1:] if seed.first else self._references():
            # One that is trained from nothing is the same for every agent in this environment.
            known = {} if isinstance(each, FromNothing) else earlier
            job = self._rival(each, seed, known, control=False)
            seed.scale = job.identity
            if not math.isinf(of.ends.ceiling):  # Then this agent's heads may spare it.
                job = self._rival(each, seed, self.earlier(seed), control=False)
            seed.rivals[each.name] = job

    def _add_controls(self, group: GroupJobs) -> None:
        """From the cheapest to the dearest. Each runs only while there is no evidence yet."""
        of, first = self._of, group.seeds[0]
        rivals = [each for each in self._rivals() if each.name not in first.rivals]

        def add(rival: Rival) -> None:
            known = self.earlier_in(group)
            group.rivals[rival.name] = self._rival(rival, first, known, control=True)

        if rivals and isinstance(rivals[0], InputAdapter):
            add(rivals.pop(0))
        repeated = [name for name in SEARCHES if name in first.heads and SEARCHES[name].repeats]
        repeated.sort(key=lambda name: name != Exact.name)  # Planning is cheapest.
        for name in repeated if of.options.has_test else ():
            group.repeats[name] = self._job(
                search_jobs.REPEAT,
                f"Run the {name}-in-training control of {self._name}",
                first,
                setting=self._setting(first) | {"arena": self._arena(of.train, first.seed)},
                earlier=self.earlier_in(group),
                search=SEARCHES[name],
                steps=of.head_steps,
                limit=of.head_limit,
            )
        for rival in rivals:
            add(rival)

    def _add_denoising(self, seed: SeedJobs, who: Earlier) -> None:
        of, title = self._of, f"Measure the denoising of {self._name}"

        def denoising(place: ProbedEnv, other: ProbedEnv | None) -> Job[Denoised]:
            noise = other and self._arena(other, seed.seed)
            return self._job_in(place, jobs.DENOISE, title, seed.seed, other=noise, **who)

        if of.train.redraws_noise:
            seed.denoising["DF"] = denoising(of.train, None)
        if of.test is not of.train and of.test.redraws_noise:
            pair = (of.train, of.test) if seed.denoising else (of.test, None)
            seed.denoising["DF_ood"] = denoising(*pair)

    def _rivals(self) -> list[Rival]:
        of = self._of
        rivals: list[Rival] = [InputAdapter()] if Decode().stage(of.case) else []
        if of.tunable:
            rivals.append(FineTuned())
        return [*rivals, FromNothing(plain_blueprint(of.options, of.bare_test.probe))]

    def _references(self) -> list[Rival]:
        """An agent trained here is no better a start than nothing is, at the same budget."""
        of = self._of
        if of.optimum is not None or not of.tight:
            return []
        return self._rivals()[-1:] if of.blueprint else self._rivals()

    def _rival(
        self, rival: Rival, seed: SeedJobs, earlier: Earlier, *, control: bool
    ) -> Job[Retrained]:
        title = f"Run the {rival.name} control of {self._name}"
        if not control:
            shared = isinstance(rival, FromNothing)
            title = (
                "Train a reference"
                if shared
                else f"Make the {rival.name} reference of {self._name}"
            )
        steps = self._of.preset.steps
        if control or not (isinstance(rival, FromNothing) or self._of.options.steps):
            steps = min(steps, self._of.head_limit)  # As a control it counts only within that.
        return self._job(
            search_jobs.RIVAL,
            title,
            seed,
            setting=self._rival_setting(rival, seed),
            earlier=earlier,
            rival=rival,
            steps=steps,
            control=control,
        )

    def _rival_setting(self, rival: Rival, seed: SeedJobs) -> dict[str, object]:
        if not isinstance(rival, FromNothing):
            return self._setting(seed)
        return {
            "subject": Keyed.of(Subject(rival.blueprint)),
            "arena": self._arena(self._of.bare_test, seed.seed),
            "heads": Keyed.of(dataclasses.replace(self._of.heads, width=0, observation=())),
        }

    def _setting(self, seed: SeedJobs) -> dict[str, object]:
        of = self._of
        return {
            "subject": of.subject,
            "trained": seed.agent,
            "arena": self._arena(of.test, seed.seed),
            "home": self._arena(of.train, seed.seed) if of.options.has_test else None,
            "heads": of.keyed_heads,
        }

    def _arena(self, place: ProbedEnv, seed: int) -> Keyed:
        of = self._of
        return place.arena(seed, of.preset.episodes, greedy=of.greedy, device=of.device)

    def _training(self, title: str, blueprint: Keyed, place: ProbedEnv, seed: int) -> Job[Trained]:
        steps = self._of.preset.steps
        return self._job_in(place, jobs.TRAIN, title, seed, blueprint=blueprint, steps=steps)

    def _job_in(
        self,
        place: ProbedEnv,
        kind: JobKind[Outcome],
        title: str,
        seed: int,
        /,
        **arguments: object,
    ) -> Job[Outcome]:
        arguments["arena"] = self._arena(place, seed)
        return _job(kind, f"{title} in {place.source.label}", seed, arguments)

    def _job(
        self, kind: JobKind[Outcome], title: str, seed: SeedJobs, /, **arguments: object
    ) -> Job[Outcome]:
        return _job(kind, f"{title} in {self._of.test.source.label}", seed.seed, arguments)


def _job(kind: JobKind[Outcome], title: str, seed: int, arguments: Earlier) -> Job[Outcome]:
    expected = arguments.get("steps", 0)
    if arguments.get("stage") is Stage.CHEAP or isinstance(arguments.get("rival"), InputAdapter):
        expected //= _CHEAPER
    return Job(kind, arguments, seed, title, expected)
