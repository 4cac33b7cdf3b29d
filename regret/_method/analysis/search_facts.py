"""What the searches, the repairs and the controls did, as the findings list it."""

from collections.abc import Iterator
from dataclasses import replace

from regret._base.findings import Candidate, Control, Curve, Repair, Winner
from regret._method.analysis.diagnosis import Diagnosis, is_by_heart
from regret._method.analysis.split import Split
from regret._method.controls import findings_of
from regret._method.planning.plan import UNTRAINED
from regret._method.results import Measured, best_of
from regret._method.work.outcomes import ORIGINAL, Retrained
from regret._searches import SEARCHES
from regret._searches.references import FromNothing

_TITLES = {ORIGINAL: "the agent's own head", **{n: each.title for n, each in SEARCHES.items()}}


def winner(split: Split) -> Winner | None:
    """The search that won most often, and its first head."""
    if not (heads := [group.head.found for group in split.groups]):
        return None
    names = [head.name for head in heads]
    head = heads[names.index(max(names, key=names.count))]
    own = None if split.plan.headless else split.plan.head_size
    return Winner(head.name, _TITLES[head.name], head.seed, head.size, own)


def candidates(found: Diagnosis) -> Iterator[Candidate]:
    for seed in found.split.seeds:
        tried = {name: head for name, head in seed.heads.items() if head.curve}
        for name, head in (seed.candidates | tried).items():
            yield Candidate(
                seed=seed.seed,
                candidate=name,
                title=_TITLES[name],
                validation=head.selected if head.scores else None,
                value=head.value if head.scores else None,
                improving=bool(found.improving(head, seed)),
                weights=head.size if head.scores else None,
                steps=head.steps,
                agreement=list(head.agreement),
            )


def repairs(split: Split) -> list[Repair]:
    return [each for seed in split.seeds if seed.repairs for each in seed.repairs.tried]


def controls(found: Diagnosis) -> Iterator[Control]:
    for group in found.split.groups:
        for each in findings_of(group.pooled) if found.plan.tight else ():
            yield replace(each, evidence=each.evidence and each.name in found.evidence)
        if group.blind is not None:
            yield _about_blind_replay(group, float(group.blind.score.mean()))
        if group.untrained and (head := best_of(group.untrained.heads)):
            yield _about_untrained(found.split, head)


def curves(split: Split) -> Iterator[Curve]:
    for seed in split.seeds:
        reference = seed.whole_agents.get(FromNothing.name)
        for name, each in {"agent": seed.trained, "reference": reference, **seed.heads}.items():
            if each and each.curve:
                yield Curve(seed.seed, name, each.curve.steps, [*each.curve.values])


def _about_blind_replay(group: Measured, value: float) -> Control:
    title = "the best head's actions, replayed on other episodes with no observations"
    meaning = "as much as that head, which may have learned the task by heart"
    if not is_by_heart(group):
        meaning = "which gives no sign that the task was learned by heart"
    finding = f"Replayed blind, the best head's actions reached {value:.4g}, {meaning}."
    return Control("blind-replay", group.pooled.seed, title, value, False, finding)


def _about_untrained(split: Split, head: Retrained) -> Control:
    finding = f"On an untrained encoder the best head ({head.name}) reached {head.value:.4g}"
    scale, retrained = split.reference.scale, split.estimate("V_retrained")
    if scale is not None and retrained is not None:
        lead = scale.gap(retrained.mean, head.value)
        meaning = f"training made the encoder {'better' if lead > 0 else 'worse'}"
        if abs(lead) <= split.plan.options.threshold:
            meaning = "the trained encoder is no clear gain over a random one"
        finding += f", a regret of {scale.regret(head.value):.2f}, so here {meaning}"
    title = "the same searches on an untrained encoder of the same shape"
    return Control(UNTRAINED, head.seed, title, head.value, False, f"{finding}.")
