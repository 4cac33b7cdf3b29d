"""What the controls showed. A head that was not found proves nothing by itself."""

from collections.abc import Iterator
from dataclasses import dataclass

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


def _about_repeat(name: str, repeat: Retrained, known: Known) -> Shown:
    home = known.standing_at_home
    passed = home.best > home.worst and home.regret(repeat.value) <= _PASSES
    found = f"In the training environment the {name} search reached {repeat.value:.4g}"
    meaning = (
        "so it can find a good head where the features allow one"
        if passed
        else "so its failure in the test says nothing about the encoder"
    )
    finding = f"{found}, against a goal of {home.best:.4g}, {meaning}."
    title = f"{SEARCHES[name].title}, in the training environment"
    return Shown(f"{name}-in-training", repeat.seed, title, repeat.value, passed, finding)


def _about_rival(name: str, rival: Retrained, known: Known) -> Shown:
    """A weak whole agent that beats weaker heads shows only that the task is hard to learn."""
    standing, title = known.standing, RIVALS[name].title
    goal = standing.best
    if known.ends.same_task and standing.trained and known.train and known.train.scores:
        goal = max(goal, standing.at_home)
    gain = rival.value - standing.leading
    ahead = standing.regret(standing.leading) - standing.regret(rival.value) > HANGS
    evidence = ahead and gain >= (goal - standing.leading) / 2
    if not ahead:
        meaning = "no clear gain over the best head"
    elif not evidence:
        meaning = f"more than any head but far from {goal:.4g}, which settles nothing"
    elif name == InputAdapter.name and not (known.examined and known.examined.merges):
        # Undoing a shift is far easier before the encoder than behind it, whatever that keeps.
        evidence = False
        meaning = "so the shift can be undone; that does not show that the features lack anything"
    else:
        meaning = "which no head on the frozen encoder did"
    finding = f"{title[0].upper()}{title[1:]} reached {rival.value:.4g}, {meaning}."
    return Shown(name, rival.seed, title, rival.value, evidence, finding)
