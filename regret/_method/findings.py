"""A plan and its finished jobs, as the plain data of `result.json`."""

import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from regret._base.findings import Findings
from regret._base.names import label_of, one_or_many
from regret._base.version import FORMAT, VERSION
from regret._method.checks import preset_warnings
from regret._method.diagnosis import Diagnosis
from regret._method.plan import Plan
from regret._method.saved import learner_facts
from regret._method.split import Split
from regret._method.values import scores_of
from regret._method.views import views_of
from regret._runs.job import library_versions
from regret._runs.schedule import Outcomes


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
        "seeds": split.rows(),
        "warnings": [*_limits(split, outcomes), *diagnosis.warnings()],
        "notes": [*diagnosis.notes(), *_notes(split)],
        "failures": _failures(plan, outcomes),
        "candidates": list(_candidates(diagnosis)),
        "curves": list(_curves(plan, outcomes)),
        "settings": _settings(split),
        "versions": {"regret": VERSION, "python": platform.python_version(), **library_versions()},
    }
    # Through JSON, so that a result is the same before and after it is stored.
    return Findings(json.loads(json.dumps(data, default=_plain)), plan.entry.label, views_of(plan))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _as_text(arguments: Mapping[str, Any]) -> dict[str, str]:
    """An environment may take anything, such as infinity, which JSON cannot hold."""
    return {name: str(value) for name, value in arguments.items()}


def _is_exact(split: Split) -> bool:
    return bool(split.seeds) and all(s.train.bounds and s.test.bounds for s in split.seeds)


def _coverage(split: Split) -> str:
    """What the intervals account for."""
    episodes = [] if _is_exact(split) else ["the episodes"]
    if len(split.seeds) == 1:
        return f"one seed, so they cover {'episode noise only' if episodes else 'no variation'}"
    trainings = ["the agent's training"] * bool(split.plan.blueprint) + ["the head's retraining"]
    *first, last = trainings + episodes
    covered = f"{', '.join(first)} and {last}" if first else last
    return f"95% over seeds, which vary {covered}{'' if split.plan.blueprint else ' only'}"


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
    if plan.blueprint is None:
        yield from preset_warnings(plan.options, plan.train.source, "--train-arg")
    places = {place.source.label: place for place in (plan.train, plan.test)}
    for label, place in places.items():
        if place.why_not_finite:
            yield f"Values in {label} are sampled, not exact, because {place.why_not_finite}."
        if not place.repeats:
            yield (
                f"{label} gives different episodes for the same reset seed, so these numbers will "
                "not repeat. Draw its random numbers from self.np_random."
            )
    if any(r.collapsed for jobs in plan.seeds if (r := outcomes.of(jobs.agent))):
        yield (
            "The representation collapsed: different observations get all but the same features. "
            "A metric loss does that when rewards never differ."
        )


def _notes(split: Split) -> Iterator[str]:
    plan = split.plan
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


def _failures(plan: Plan, outcomes: Outcomes) -> list[dict[str, Any]]:
    failed = {job.identity: job for job in plan.jobs() if job.identity in outcomes.failures}
    return [
        {"job": job.label, "seed": job.seed, "error": outcomes.failures[identity]}
        for identity, job in failed.items()
    ]


def _candidates(diagnosis: Diagnosis) -> Iterator[dict[str, Any]]:
    for seed in diagnosis.split.seeds:
        for name, head in seed.candidates.items():
            yield {
                "seed": seed.seed,
                "candidate": name,
                "validation": np.mean(scores_of(head).select),
                "value": np.mean(scores_of(head).score),
                "improving": diagnosis.improving(head),
            }


def _curves(plan: Plan, outcomes: Outcomes) -> Iterator[dict[str, Any]]:
    for jobs in plan.seeds:
        whole = {"agent": outcomes.of(jobs.agent), "reference": outcomes.of(jobs.reference)}
        heads = {name: outcomes.of(job) for name, job in jobs.heads.items()}
        for name, outcome in (whole | heads).items():
            if outcome and (curve := outcome.curve):
                points = {"steps": curve.steps, "values": curve.values}
                yield {"seed": jobs.seed, "candidate": name} | points


def _settings(split: Split) -> dict[str, Any]:
    plan, options, preset = split.plan, split.plan.options, split.plan.preset
    as_given = ("protocol", "preset", "discount", "threshold", "random_actions", "masking")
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
        "steps": preset.steps if plan.blueprint or plan.optimum is None else None,
        "head_steps": preset.head_steps,
        "prefilter": [label_of(part) for part in one_or_many(options.prefilter)],
        "recognition": label_of(options.recognition or "none"),
        "source": plan.entry.origin or None,
        "features": plan.heads.width,
        "network": dataclasses.asdict(preset.network),
        "learner": learner_facts(preset.learner),
        "device": plan.device,
    }
