"""A plan and its finished jobs, as the plain data of `result.json`."""

import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping

import numpy as np

from regret._base.estimates import standard_error
from regret._base.findings import Findings
from regret._base.names import label_of, one_or_many
from regret._base.types import Json
from regret._base.version import FORMAT, VERSION
from regret._method import search_facts
from regret._method.diagnosis import Diagnosis
from regret._method.plan import Plan
from regret._method.saved import learner_facts
from regret._method.split import Split
from regret._method.views import views_of
from regret._readers.mismatches import return_warnings
from regret._runs.job import library_versions
from regret._runs.schedule import Outcomes
from regret._searches.rivals import FromNothing


def findings(split: Split, outcomes: Outcomes) -> Findings:
    plan, diagnosis = split.plan, Diagnosis(split)
    data = {
        "format": FORMAT,
        "split": split.name,
        "verdict": diagnosis.verdict,
        "verdict_paper": diagnosis.paper_verdict,
        "explanation": diagnosis.explanation(),
        "next_step": diagnosis.next_step(),
        "overfit": diagnosis.overfit,
        "untrained": diagnosis.untrained,
        "reference": split.reference.facts(),
        "train_reference": split.train_reference.facts(),
        "interval": _coverage(split),
        "summary": split.summary(),
        "seeds": [row | _checkpoint(plan, row["seed"]) for row in split.rows()],
        "policies": len(split.groups),
        "warnings": [*_limits(split, outcomes), *diagnosis.warnings()],
        "notes": [*diagnosis.notes(), *dict.fromkeys(_notes(split))],
        "failures": _failures(plan, outcomes),
        "winner": search_facts.winner(split),
        "candidates": list(search_facts.candidates(diagnosis)),
        "controls": list(search_facts.controls(split, outcomes)),
        "evidence": diagnosis.evidence,
        "at_most": diagnosis.at_most,
        "curves": list(_curves(plan, outcomes)),
        "settings": _settings(split),
        "environments": {"train": plan.train.facts, "test": plan.test.facts},
        "versions": {"regret": VERSION, "python": platform.python_version(), **library_versions()},
    }
    # Through JSON, so that a result is the same before and after it is stored.
    return Findings.from_json(json.loads(json.dumps(data, default=_plain)), views_of(plan))


def _checkpoint(plan: Plan, seed: int) -> Json:
    return {"checkpoint": plan.checkpoints[seed]} if plan.checkpoints else {}


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _as_text(arguments: Mapping[str, object]) -> dict[str, str]:
    """An environment may take anything, such as infinity, which JSON cannot hold."""
    return {name: str(value) for name, value in arguments.items()}


def _is_exact(split: Split) -> bool:
    return bool(split.seeds) and all(s.train.bounds and s.test.bounds for s in split.seeds)


def _coverage(split: Split) -> str:
    """What the intervals account for."""
    episodes = [] if _is_exact(split) else ["the episodes"]
    ends = split.reference.best, split.reference.worst
    noisy = split.plan.tight and any(end and len(end.returns) > 1 for end in ends)
    scale = ", with the noise in the ends of the scale" * noisy
    if len(split.groups) == 1 < len(split.seeds):
        over = f"95% over all seeds' episodes{scale}" if episodes else "exact"
        return f"{over}, for the one best head of {len(split.seeds)} seeds"
    if len(split.seeds) == 1:
        return (
            f"one seed, so they cover {'episode noise only' if episodes else 'no variation'}{scale}"
        )
    retrained = bool(split.plan.blueprint or split.plan.members)
    trainings = ["the agent's training"] * retrained + ["the head's retraining"]
    *first, last = trainings + episodes
    covered = f"{', '.join(first)} and {last}" if first else last
    runs = "checkpoints" if split.plan.members else "seeds"
    return f"95% over {runs}, which vary {covered}{'' if retrained else ' only'}{scale}"


def _limits(split: Split, outcomes: Outcomes) -> Iterator[str]:
    """Warnings about what was run, whatever the numbers are."""
    plan = split.plan
    if lost := sorted({jobs.seed for jobs in plan.seeds} - {seed.seed for seed in split.seeds}):
        yield (
            f"The means cover {len(split.seeds)} of {len(plan.seeds)} seeds. Failed: "
            f"{', '.join(map(str, lost))}. Running the command again retries only those."
        )
    if plan.options.preset == "quick":
        yield "The quick preset only shows that this runs. Do not draw conclusions from it."
    yield from plan.entry.origin.get("warnings", ())
    if plan.options.discount == 1 and not plan.options.train_shift:
        yield from _shortfalls(split)
    places = {place.source.label: place for place in (plan.train, plan.test)}
    for label, place in places.items():
        if place.why_not_finite:
            yield f"Values in {label} are sampled, not exact, because {place.why_not_finite}."
        yield from place.warnings
    yield from search_facts.warnings(plan, outcomes)
    if any(r.collapsed for jobs in plan.seeds if (r := outcomes.of(jobs.agent))):
        yield (
            "The representation collapsed: different observations get all but the same features. "
            "A metric loss does that when rewards never differ."
        )


def _shortfalls(split: Split) -> Iterator[str]:
    """Against the return that each checkpoint recorded."""
    plan = split.plan
    for member in plan.members.values() or [plan]:
        own = [s for s in split.seeds if plan.member(s.seed) is member]
        if scores := [seed.train.scores.score for seed in own if seed.train.scores]:
            returns, name = np.concatenate(scores), plan.checkpoints.get(own[0].seed)
            said = return_warnings(
                member.entry.origin, float(returns.mean()), standard_error(returns)
            )
            yield from (f"{name}: {text}" if name else text for text in said)


def _notes(split: Split) -> Iterator[str]:
    plan = split.plan
    yield from plan.entry.origin.get("notes", ())
    yield from (*plan.train.notes, *plan.test.notes)
    for reason in sorted({why for seed in split.seeds if (why := seed.test.why_sampled)}):
        yield f"The agent's values are sampled, not exact, because {reason}."
    if not plan.continues and not plan.headless:
        yield "The agent's head cannot be trained, so the paper's protocol starts from a fresh one."
    if plan.bare_test.model is not None and plan.optimum is None:
        yield "The best policy with memory is too costly to plan, so the reference was trained."
    keyed = {
        "agent": plan.subject,
        "environment": plan.train.key,
        "test environment": plan.test.key,
    }
    for name, key in keyed.items():
        if key.why_unkeyed and (name != "test environment" or split.name == "GR"):
            yield f"These trainings are never reused: the {name} has no key, as {key.why_unkeyed}."


def _failures(plan: Plan, outcomes: Outcomes) -> list[Json]:
    failed = {job.identity: job for job in plan.jobs() if job.identity in outcomes.failures}
    return [
        {"job": job.label, "seed": job.seed, "error": outcomes.failures[identity]}
        for identity, job in failed.items()
    ]


def _curves(plan: Plan, outcomes: Outcomes) -> Iterator[Json]:
    for jobs in plan.seeds:
        reference = outcomes.of(jobs.reference) or outcomes.of(jobs.rivals.get(FromNothing.name))
        heads = {name: outcomes.of(job) for name, job in jobs.heads.items()}
        for name, outcome in {
            "agent": outcomes.of(jobs.agent),
            "reference": reference,
            **heads,
        }.items():
            if outcome and (curve := outcome.curve):
                points = {"steps": curve.steps, "values": curve.values}
                yield {"seed": jobs.seed, "candidate": name} | points


def _settings(split: Split) -> Json:
    plan, options, preset = split.plan, split.plan.options, split.plan.preset
    as_given = ("protocol", "preset", "discount", "threshold", "random_actions", "masking")
    controlled = any(group.rivals for group in plan.groups)
    return {
        "agent": plan.entry.label,
        "train": plan.train.source.label,
        "test": plan.test.source.label if options.has_test else None,
        "train_arg": _as_text(plan.train.source.arguments),
        "test_arg": _as_text(plan.test.source.arguments) if options.has_test else None,
        **{name: getattr(options, name) for name in as_given},
        "seeds": options.run_seeds,
        "actions": "greedy" if plan.greedy else "sample",
        "values": "exact" if _is_exact(split) else "sampled",
        "episodes": preset.episodes,
        "steps": preset.steps if plan.blueprint or plan.optimum is None or controlled else None,
        "head_steps": plan.head_steps,
        "max_head_steps": plan.head_limit if plan.tight else None,
        "search": options.search,
        "control": options.control,
        "prefilter": [label_of(part) for part in one_or_many(options.prefilter)],
        "recognition": label_of(options.recognition or "none"),
        "source": plan.entry.origin or None,
        "features": plan.heads.width,
        "network": dataclasses.asdict(preset.network),
        "learner": learner_facts(preset.learner),
        "device": plan.device,
    }
