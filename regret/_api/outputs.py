"""Everything a run folder shows of one measurement."""

from collections.abc import Iterator

import numpy as np
import safetensors.numpy

from regret import _report
from regret._agent import Agent
from regret._api.result import Change, Result, network_file
from regret._api.video import video
from regret._base.findings import Findings
from regret._base.modules import private_copy
from regret._base.record import Record
from regret._base.seeding import episode_seeds, seeded
from regret._base.storage import encode, to_json
from regret._method.analysis.findings import findings
from regret._method.analysis.split import Split
from regret._method.recipe import recipe
from regret._method.saved import agent_record, as_stored, head_record, repair_record
from regret._method.work.evaluating import frozen


def findings_of(split: Split) -> Findings:
    """Fit to be handed on and compared: no path of this machine, and each environment's hash."""
    found = findings(split).without_paths()
    for name, env in {"train": split.plan.bare_train, "test": split.plan.bare_test}.items():
        found.environments[name]["fingerprint"] = None if env.key.why_unkeyed else env.key.key
    return found


class Networks:
    """Each seed's agent with its winning head or its repair, built when asked for."""

    def __init__(self, split: Split) -> None:
        self._plan = split.plan
        self._winners = {s.seed: group.head.found for group in split.groups for s in group.seeds}
        self._trained = {seed.seed: seed.trained for seed in split.seeds}
        best = {seed.seed: seed.repairs.best for seed in split.seeds if seed.repairs}
        self._repairs = {seed: repair.weights for seed, repair in best.items() if repair.scores}

    def agent(self, kind: Change, seed: int) -> Agent:
        own = self._frozen(seed)
        agent = private_copy(self._built(own, self._record(kind, seed, own)))
        return self._plan.member(seed).entry.played_alike(agent)

    def files(self) -> Iterator[tuple[str, bytes]]:
        for seed in self._winners:
            if (trained := self._agent(seed)).facts:
                yield f"agents/seed-{seed}.safetensors", encode(trained)
            own = self._frozen(seed)
            kinds: list[Change] = ["head", "repair"] if seed in self._repairs else ["head"]
            for kind in kinds:
                record = self._record(kind, seed, own)
                more = recipe(self._plan.member(seed), self._built(own, record))
                whole = Record(record.facts | more.facts, record.tensors | more.tensors)
                yield network_file(kind, seed), encode(whole)

    def video(self) -> bytes | None:
        """Of the first seed that finished."""
        if (seed := next(iter(self._winners), None)) is None:
            return None
        return video(self._plan.member(seed), seed, self._frozen(seed), self.agent("head", seed))

    def _built(self, own: Agent, record: Record) -> Agent:
        teacher = frozen(self._plan.teacher.subject.value, None) if self._plan.teacher else None
        return as_stored(own, record, "The result", teacher)

    def _frozen(self, seed: int) -> Agent:
        subject = self._plan.member(seed).entry.subject
        with seeded(seed, "load"):
            return frozen(subject, self._trained[seed])

    def _agent(self, seed: int) -> Record:
        trained, plan = self._trained[seed], self._plan
        return (
            agent_record(plan.entry.subject, trained.weights, plan.options.prefilter)
            if trained
            else Record()
        )

    def _record(self, kind: Change, seed: int, agent: Agent) -> Record:
        own, heads, head = self._agent(seed), self._plan.member(seed).heads, self._winners[seed]
        if kind == "repair":
            return repair_record(own, agent, heads.actions, self._repairs[seed])
        return head_record(own, agent, heads, head.lineage, head.weights.tensors)


def files(split: Split, result: Result, networks: Networks) -> Iterator[tuple[str, bytes | str]]:
    """By name. `result.json` comes last, so that where it stands the rest does too."""
    findings = result.findings
    yield from networks.files()
    views = {name: np.ascontiguousarray(view) for name, view in findings.views.items()}
    yield "views.safetensors", safetensors.numpy.save(views)
    yield "seeds.csv", _report.seeds_csv(findings)
    yield "episodes.csv", _episodes(split).render("csv")
    yield "curves.csv", _curves(findings).render("csv")
    yield "report.html", _report.render([findings], "html")
    yield "result.json", to_json(findings.to_json())


def _episodes(split: Split) -> _report.Table:
    """Exact values rest on no episodes, and have no lines."""
    rows: list[list[str | float]] = [
        [seed.seed, key, reset_seed, value]
        for seed, values in zip(split.seeds, split.episodes(), strict=True)
        for key, returns in values.items()
        if len(returns) > 1
        for reset_seed, value in zip(
            episode_seeds(seed.seed, len(returns)), returns.tolist(), strict=True
        )
    ]
    return _report.Table(["seed", "value", "reset_seed", "return"], rows)


def _curves(findings: Findings) -> _report.Table:
    rows: list[list[str | float | None]] = [
        [curve.seed, curve.candidate, *point]
        for curve in findings.curves
        for point in zip(curve.steps, curve.values, strict=True)
    ]
    return _report.Table(["seed", "candidate", "steps", "value"], rows)
