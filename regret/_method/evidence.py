"""What the controls showed. A head that was not found proves nothing by itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from regret._base.estimates import standard_error
from regret._method.known import Known
from regret._method.outcomes import Retrained
from regret._searches import SEARCHES
from regret._searches.examination import Examined
from regret._searches.rivals import RIVALS, InputAdapter
from regret._searches.standing import HANGS

FEATURES = "features"
_PASSES = 0.1
"""The regret up to which a search has found a good head in the training environment."""


@dataclass(frozen=True)
class Shown:
    """One control's result."""

    name: str
    seed: int
    title: str
    value: float | None
    evidence: bool
    """It speaks against the encoder."""
    finding: str


def shown_by(known: Known) -> list[Shown]:
    shown = list(_about_features(known.examined))
    for name, rival in known.rivals.items():
        if rival and rival.scores:
            shown.append(_about_rival(name, rival, known))
    for name, repeat in known.repeats.items():
        if repeat and repeat.scores:
            shown.append(_about_repeat(name, repeat, known))
    return shown


def needs_evidence(known: Known) -> bool:
    return known.standing.hangs and not any(each.evidence for each in shown_by(known))


def _about_features(examined: Examined | None) -> Iterator[Shown]:
    title = "the features of different observations, compared"
    if examined and examined.constant:
        finding = "Different states all get the same features, so no head can tell them apart."
        yield Shown(FEATURES, examined.seed, title, None, True, finding)
    elif examined and examined.merges:
        finding = "Some different observations get the same features, which may or may not matter."
        yield Shown(FEATURES, examined.seed, title, None, False, finding)


def passed_in_training(repeat: Retrained | None, known: Known) -> bool:
    home = known.standing_at_home
    if repeat is None or repeat.scores is None or home.best <= home.worst:
        return False
    return home.regret(repeat.value) <= _PASSES


def _about_repeat(name: str, repeat: Retrained, known: Known) -> Shown:
    """It must be as hard as the real search was, and a shift of the task may make that harder."""
    examined, rivals = known.examined, known.rivals.values()
    as_hard = (
        repeat.attainable is not None  # Planning has no need to explore.
        or (examined is not None and (examined.paired or examined.in_step))
        or any(rival and rival.scores and _is_ahead(rival, known) for rival in rivals)
    )
    passed = passed_in_training(repeat, known)
    if not passed:
        meaning = "so its failure in the test says nothing about the encoder"
    elif not as_hard:
        meaning = "but the test may be a harder task, since no whole agent did better there"
    else:
        meaning = "so it can find a good head where the features allow one"
    found = f"In the training environment the {name} search reached {repeat.value:.4g}"
    finding = f"{found}, against a goal of {known.standing_at_home.best:.4g}, {meaning}."
    title = f"{SEARCHES[name].title}, in the training environment"
    return Shown(
        f"{name}-in-training", repeat.seed, title, repeat.value, passed and as_hard, finding
    )


def _about_rival(name: str, rival: Retrained, known: Known) -> Shown:
    """A weak whole agent that beats weaker heads shows only that the task is hard to learn."""
    standing, title, evidence = known.standing, RIVALS[name].title, False
    goal = standing.best
    if known.ends.same_task and standing.trained and known.train and known.train.scores:
        goal = max(goal, standing.at_home)
    halfway = (standing.leading + goal) / 2
    if not _is_ahead(rival, known):
        meaning = "no clear gain over the best head"
    elif rival.value < halfway:
        meaning = f"more than any head but far from {goal:.4g}, which settles nothing"
    elif name == InputAdapter.name and not (known.examined and known.examined.merges):
        # Undoing a shift is far easier before the encoder than behind it, whatever that keeps.
        meaning = "so the shift can be undone; that does not show that the features lack anything"
    elif name != InputAdapter.name and _on_a_heads_budget(rival, known) < halfway:
        meaning = "but only with more steps than any head had"
    else:
        evidence, meaning = True, "which no head on the frozen encoder did"
    finding = f"{title[0].upper()}{title[1:]} reached {rival.value:.4g}, {meaning}."
    return Shown(name, rival.seed, title, rival.value, evidence, finding)


def _is_ahead(rival: Retrained, known: Known) -> bool:
    standing = known.standing
    noise = 2 * math.hypot(standard_error(rival.returns), standing.error)
    gain = standing.regret(standing.leading) - standing.regret(rival.value)
    return gain > HANGS and rival.value - standing.leading > noise


def _on_a_heads_budget(rival: Retrained, known: Known) -> float:
    """What it had reached after as many steps as the longest search for a head took."""
    heads = [head for head in known.heads.values() if head]
    steps = max((head.steps for head in heads), default=0)
    # A table shows what the features allow, however long a head is trained.
    if not rival.curve or rival.steps <= steps or any(h.attainable is not None for h in heads):
        return rival.value
    return max(
        v for at, v in zip(rival.curve.steps, rival.curve.values, strict=True) if at <= steps
    )
