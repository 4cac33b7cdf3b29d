"""A split, as the `Findings` that are stored and reported."""

import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping

import numpy as np

from regret._base.findings import Estimate, Findings, Seed, Settings
from regret._base.names import label_of, one_or_many
from regret._base.types import Json
from regret._base.version import VERSION
from regret._method.analysis import advice, caveats, search_facts
from regret._method.analysis.diagnosis import Diagnosis
from regret._method.analysis.split import Split
from regret._method.analysis.views import views_of
from regret._method.saved import learner_facts
from regret._runs.job import library_versions


def findings(split: Split) -> Findings:
    plan, found = split.plan, Diagnosis(split)
    estimates = {key: split.estimate(key) for key in split.keys if split.seeds}
    return Findings(
        split="GR" if plan.options.has_test else "R",
        verdict=found.verdict,
        verdict_paper=found.paper_verdict,
        explanation=advice.explanation(found),
        next_step=advice.next_step(found),
        overfit=found.overfit,
        untrained=found.untrained,
        reference=split.reference.stated(),
        train_reference=split.train_reference.stated(),
        interval=_coverage(split),
        summary={key: Estimate(*each or ()) for key, each in estimates.items()},
        seeds=list(_seeds(split)),
        policies=len(split.groups),
        warnings=list(caveats.warnings(found)),
        notes=list(dict.fromkeys(caveats.notes(found))),
        failures=split.failures,
        winner=search_facts.winner(split),
        candidates=list(search_facts.candidates(found)),
        repairs=search_facts.repairs(split),
        controls=list(search_facts.controls(found)),
        evidence=found.evidence,
        at_most=found.at_most,
        at_least=split.reference.at_least,
        curves=list(search_facts.curves(split)),
        settings=_settings(split),
        environments=_as_stored({"train": plan.train.facts, "test": plan.test.facts}),
        versions={"regret": VERSION, "python": platform.python_version(), **library_versions()},
        explained=next(
            (g.explained.facts.get("explained") for g in split.groups if g.explained), None
        ),
        views=views_of(plan),
    )


def _seeds(split: Split) -> Iterator[Seed]:
    columns = {key: split.of_seeds(key) for key in split.keys}
    winners = [group.head.found.name for group in split.groups for _ in group.seeds]
    for place, (seed, winner) in enumerate(zip(split.seeds, winners, strict=True)):
        values = {key: column[place] for key, column in columns.items()}
        yield Seed(seed.seed, values, winner, split.plan.checkpoints.get(seed.seed))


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


def _settings(split: Split) -> Settings:
    plan, options, preset = split.plan, split.plan.options, split.plan.preset
    trains_agents = not plan.teacher and (
        plan.blueprint or plan.optimum is None or plan.runs_controls
    )
    agents_learner = plan.blueprint.value.learner if plan.blueprint else preset.learner
    others = {
        "random_actions": options.random_actions,
        "masking": options.masking,
        "seeds": options.run_seeds,
        "episodes": preset.episodes,
        "steps": preset.steps if trains_agents else None,
        "head_steps": plan.head_steps,
        "max_head_steps": plan.head_limit if plan.tight else None,
        "search": options.search,
        "control": options.control,
        "minutes": options.minutes,
        "drop_only": options.drop_only,
        "prefilter": [label_of(part) for part in one_or_many(options.prefilter)],
        "recognition": label_of(options.recognition or "none"),
        "features": plan.heads.width,
        "network": dataclasses.asdict(preset.network),
        "learner": learner_facts(agents_learner),
        "head_learner": learner_facts(preset.learner),
        "device": plan.device,
    }
    if plan.teacher:
        others["teacher"] = {"label": plan.teacher.label, "env": plan.teacher.env.source.label}
    return Settings(
        agent=plan.label,
        train=plan.train.source.label,
        test=plan.test.source.label if options.has_test else None,
        train_arg=_as_text(plan.train.source.arguments),
        test_arg=_as_text(plan.test.source.arguments) if options.has_test else None,
        protocol=options.protocol,
        preset=options.preset,
        discount=options.discount,
        threshold=options.threshold,
        actions="greedy" if plan.greedy else "sample",
        values="exact" if _is_exact(split) else "sampled",
        source=_as_stored(plan.entry.origin) or None,
        others=_as_stored(others),
    )


def _as_stored(data: Json) -> Json:
    """Through JSON, so that a result is the same before and after it is stored."""
    stored: Json = json.loads(json.dumps(data, default=_plain))
    return stored


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _as_text(arguments: Mapping[str, object]) -> dict[str, str]:
    """An environment may take anything, such as infinity, which JSON cannot hold."""
    return {name: str(value) for name, value in arguments.items()}
