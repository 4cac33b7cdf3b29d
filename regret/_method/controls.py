"""The controls: what may show that no better head exists, from the cheapest to the dearest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from regret._base.estimates import standard_error
from regret._base.findings import Control as Finding
from regret._method import jobs
from regret._method.results import SeedResults
from regret._method.work.outcomes import TEACHER, Retrained
from regret._repairs import REPAIRS
from regret._searches import SEARCHES
from regret._searches.references import FineTuned, FromNothing
from regret._searches.search import HeadSearch
from regret._searches.state import MATTERS
from regret._searches.taught import is_rising

_PASSES = 0.1
"""The regret up to which a search has found a good head in the training environment."""


class Control(Protocol):
    async def run(self, seed: SeedResults) -> SeedResults:
        """With what it needs for a finding, where it applies and that is not there yet."""

    def finding(self, seed: SeedResults) -> Finding | None:
        """What it shows, if it has run."""


class Features:
    """The examination has compared the features of different observations."""

    async def run(self, seed: SeedResults) -> SeedResults:
        return seed

    def finding(self, seed: SeedResults) -> Finding | None:
        if (seen := seed.examined) is None or not (seen.constant or seen.merges):
            return None
        title = "the features of different observations, compared"
        text = "Some different observations get the same features, which may or may not matter."
        if seen.constant:
            text = "Different states all get the same features, so no head can tell them apart."
        return Finding("features", seen.seed, title, None, seen.constant, text)


class Repair:
    """Undoing a shift is far easier before the encoder than behind it, whatever that keeps."""

    async def run(self, seed: SeedResults) -> SeedResults:
        return seed

    def finding(self, seed: SeedResults) -> Finding | None:
        if not (seed.repairs and seed.repairs.best.scores and seed.examined):
            return None
        found = seed.repairs.best
        evidence, meaning = _beside_taught_heads(found, seed, "so the shift can be undone")
        title = f"the old head behind {REPAIRS[found.name].title}"
        name = "refit" if found.weights.facts.get("layers") else "input-adapter"
        return _about(replace(found, name=name), title, meaning, evidence=evidence)


class Teacher:
    """It has another encoder, and the heads were taught all that it does."""

    async def run(self, seed: SeedResults) -> SeedResults:
        return seed

    def finding(self, seed: SeedResults) -> Finding | None:
        if (found := seed.whole_agents.get(TEACHER)) is None or not seed.examined:
            return None
        evidence, meaning = _beside_taught_heads(found, seed, "more than any of its pupils")
        return _about(found, "the teacher", meaning, evidence=evidence)


@dataclass(frozen=True)
class InTraining:
    """A search that failed in the test should find a good head where the features allow one."""

    search: HeadSearch

    async def run(self, seed: SeedResults) -> SeedResults:
        tried = seed.heads.get(self.search.name)
        settled = any(_passed(each, seed) for each in seed.in_training.values())
        needless = settled or seed.is_slow or seed.plan.teacher
        if needless or not (tried and tried.curve and seed.plan.options.has_test):
            return seed
        return seed.with_control(await jobs.search_in_training(seed, self.search))

    def finding(self, seed: SeedResults) -> Finding | None:
        if (found := seed.in_training.get(self.search.name)) is None or not found.scores:
            return None
        # It must be as hard as the real search was, and a shift of the task may make that harder.
        as_hard = (
            found.attainable is not None  # Planning has no need to explore.
            or (seed.examined is not None and (seed.examined.paired or seed.examined.in_step))
            or any(_is_ahead(other, seed) for other in seed.other_encoders.values())
        )
        if not (passed := _passed(found, seed)):
            meaning = "so its failure in the test says nothing about the encoder"
        elif not as_hard:
            meaning = "but the test may be a harder task, since no whole agent did better there"
        else:
            meaning = "so it can find a good head where the features allow one"
        text = (
            f"In the training environment the {found.name} search reached {found.value:.4g}, "
            f"against a goal of {seed.state_in_training.best:.4g}, {meaning}."
        )
        name, title = (
            f"{found.name}-in-training",
            f"{self.search.title}, in the training environment",
        )
        return Finding(name, found.seed, title, found.value, passed and as_hard, text)


@dataclass(frozen=True)
class OtherEncoder:
    """A whole agent that does, with a head's budget, what no head could."""

    name: str
    title: str

    async def run(self, seed: SeedResults) -> SeedResults:
        agent = next((each for each in seed.plan.whole_agents if each.name == self.name), None)
        if agent is None or self.name in seed.whole_agents or not seed.affords(agent):
            return seed
        found = await jobs.train_whole_agent(seed, agent, as_control=True)
        return seed.with_whole_agent(found)

    def finding(self, seed: SeedResults) -> Finding | None:
        if (found := seed.whole_agents.get(self.name)) is None or not found.scores:
            return None
        if (meaning := _why_no_gain(found, seed)) is not None:
            return _about(found, self.title, meaning, evidence=False)
        if _on_a_heads_budget(found, seed) < (seed.state.leading + _goal(seed)) / 2:
            meaning = "but only with more steps than any head had"
            return _about(found, self.title, meaning, evidence=False)
        return _about(found, self.title, "which no head on the frozen encoder did", evidence=True)


CONTROLS: tuple[Control, ...] = (
    Features(),
    Repair(),
    Teacher(),
    *(InTraining(SEARCHES[name]) for name in ("exact", "fresh", "off-policy")),
    *(OtherEncoder(kind.name, kind.title) for kind in (FineTuned, FromNothing)),
)


def findings_of(seed: SeedResults) -> Iterator[Finding]:
    return filter(None, (control.finding(seed) for control in CONTROLS))


def needs_evidence(seed: SeedResults) -> bool:
    state = seed.state
    blamed = state.falls_short if math.isfinite(state.best) else state.repaired > state.leading
    return blamed and not any(each.evidence for each in findings_of(seed))


def _about(found: Retrained, title: str, meaning: str, *, evidence: bool) -> Finding:
    text = f"{title[0].upper()}{title[1:]} reached {found.value:.4g}, {meaning}."
    return Finding(found.name, found.seed, title, found.value, evidence, text)


def _beside_taught_heads(other: Retrained, seed: SeedResults, fact: str) -> tuple[bool, str]:
    """Whether another encoder's lead is evidence, and why."""
    taught = [head.agreement for head in seed.heads.values() if len(head.agreement) > 1]
    if (no_gain := _why_no_gain(other, seed)) is not None:
        return False, no_gain
    if seed.examined and seed.examined.merges:
        return True, "which no head on the frozen encoder did"
    if not taught:  # The features of a vector can often be inverted.
        return False, f"{fact}; that does not show that the features lack anything"
    if any(map(is_rising, taught)):
        return False, "but heads taught from the same pairs were still gaining from more of them"
    return True, "while heads taught from the same pairs levelled off as their data doubled"


def _passed(found: Retrained, seed: SeedResults) -> bool:
    state = seed.state_in_training
    return bool(found.scores) and state.best > state.worst and state.regret(found.value) <= _PASSES


def _goal(seed: SeedResults) -> float:
    """V*, or where that is unknown, the most that was found in either environment."""
    state = seed.state
    if state.best_is_known:
        return state.best
    comparable = seed.same_task and seed.train.scores is not None
    return max(state.leading, state.repaired, state.in_training if comparable else -math.inf)


def _why_no_gain(other: Retrained, seed: SeedResults) -> str | None:
    """A weak agent that beats weaker heads shows only that the task is hard to learn."""
    if not _is_ahead(other, seed):
        return "no clear gain over the best head"
    if other.value < (seed.state.leading + _goal(seed)) / 2:
        return f"more than any head but far from {_goal(seed):.4g}, which settles nothing"
    return None


def _is_ahead(other: Retrained, seed: SeedResults) -> bool:
    state, noise = seed.state, 2 * math.hypot(standard_error(other.returns), seed.state.error)
    return other.value - state.leading > max(noise, MATTERS * (_goal(seed) - state.worst))


def _on_a_heads_budget(other: Retrained, seed: SeedResults) -> float:
    """What it had reached after as many steps as the longest search for a head took."""
    heads = seed.heads.values()
    steps = max((head.steps for head in heads), default=0)
    # A table shows what the features allow, however long a head is trained.
    if not other.curve or other.steps <= steps or any(h.attainable is not None for h in heads):
        return other.value
    points = zip(other.curve.steps, other.curve.values, strict=True)
    return max((value for at, value in points if at <= steps), default=other.curve.values[0])
