"""What the searches and the controls did, as the plain data of `result.json`."""

import dataclasses
from collections.abc import Iterator

from regret._base.types import Json
from regret._method.diagnosis import Diagnosis
from regret._method.evidence import Shown, shown_by
from regret._method.known import ORIGINAL, best_of
from regret._method.measurement import UNTRAINED
from regret._method.plan import Plan
from regret._method.split import Split
from regret._runs.schedule import Outcomes
from regret._searches import SEARCHES

_TITLES = {ORIGINAL: "the agent's own head", **{n: each.title for n, each in SEARCHES.items()}}


def winner(split: Split) -> Json | None:
    """The search that won most often, and its first head."""
    names = [group.head.name for group in split.groups]
    if not names:
        return None
    group = split.groups[names.index(name := max(names, key=names.count))]
    own = split.plan.head_size
    return {
        "name": name,
        "title": _TITLES[name],
        "seed": group.head.seed,
        "weights": own if name == ORIGINAL else group.seeds[0].head.size,
        "own_weights": None if split.plan.headless else own,
    }


def candidates(diagnosis: Diagnosis) -> Iterator[Json]:
    """One that was dropped as clearly behind has no values."""
    for seed in diagnosis.split.seeds:
        tried = {name: head for name, head in seed.known.heads.items() if head and head.curve}
        for name, head in (seed.known.candidates | tried).items():
            yield {
                "seed": seed.seed,
                "candidate": name,
                "title": _TITLES[name],
                "validation": head.scores and head.selected,
                "value": head.scores and head.value,
                "improving": bool(head.scores) and diagnosis.improving(head),
                "weights": diagnosis.plan.head_size if name == ORIGINAL else head.size or None,
                "steps": head.steps,
            }


def controls(split: Split, outcomes: Outcomes) -> Iterator[Json]:
    counted = Diagnosis(split).evidence
    for group in split.groups if split.plan.tight else ():
        for shown in shown_by(group.known):
            yield dataclasses.asdict(shown) | {"evidence": shown.evidence and shown.name in counted}
    for jobs in split.plan.seeds:
        heads = {name: outcomes.of(job) for name, job in jobs.untrained.items()}
        if (name := best_of(heads)) and (head := heads[name]):
            title = "the same searches on an untrained encoder of the same shape"
            finding = _about_untrained(split, name, head.value)
            yield dataclasses.asdict(Shown(UNTRAINED, jobs.seed, title, head.value, False, finding))


def warnings(plan: Plan, outcomes: Outcomes) -> Iterator[str]:
    parts = [part for jobs in plan.seeds for part in (jobs.heads, jobs.rivals, jobs.untrained)]
    parts += [part for group in plan.groups for part in (group.rivals, group.repeats)]
    found = {
        name: r.error
        for part in parts
        for name, job in part.items()
        if (r := outcomes.of(job)) and r.error
    }
    for name, error in found.items():
        yield f"The {name} search gave up ({error}), so the result does without it."


def _about_untrained(split: Split, search: str, value: float) -> str:
    found = f"On an untrained encoder the best head ({search}) reached {value:.4g}"
    scale, retrained = split.reference.scale, split.estimate("V_retrained")
    if scale is None or retrained is None:
        return f"{found}."
    found += f", a regret of {scale.regret(value):.2f}"
    lead = scale.gap(retrained.mean, value)
    if abs(lead) <= split.plan.options.threshold:
        return f"{found}, so here the trained encoder is no clear gain over a random one."
    return f"{found}, so here training made the encoder {'better' if lead > 0 else 'worse'}."
