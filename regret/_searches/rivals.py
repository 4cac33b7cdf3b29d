"""Whole agents in the test environment. They change ρ, so none counts as a head.

The best of them is the reference where V* is unknown (equation 9). Otherwise they are controls.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from torch import nn

from regret._agent import Agent, Recognition
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._environments.traits import Wrap
from regret._learning.blueprint import Blueprint
from regret._learning.fit import Budget, Curve
from regret._learning.heads import HeadPlan
from regret._learning.train import fine_tune, train_agent
from regret._searches.adapted import adapted
from regret._searches.refine import gentle
from regret._searches.search import Problem
from regret._searches.sharpen import sharpen
from regret._searches.standing import Standing
from regret._searches.taught import Decode
from regret._values.judge import Judge


class Rival(Protocol):
    name: ClassVar[str]
    title: ClassVar[str]

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        """An agent of the shape that `run` finds, to load stored weights into."""

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent, Curve] | None: ...


class InputAdapter:
    """The decoding search, on the observation itself instead of its features."""

    name: ClassVar[str] = "input-adapter"
    title: ClassVar[str] = "the old agent behind an adapter for its observations"

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        return Agent(self._raw(agent), Decode().blank(agent, self._on_raw(heads)))

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent, Curve] | None:
        if not problem.examined.paired:
            return None
        raw, standing = self._raw(problem.agent), Standing(at_home=problem.standing.at_home)
        with Judge(problem.judge.arena, raw) as judge:
            heads = self._on_raw(problem.heads)
            found = Decode().run(
                replace(problem, judge=judge, heads=heads, standing=standing), progress
            )
        return (Agent(raw, found.decision), found.curve) if found else None

    def _raw(self, agent: Agent) -> Recognition:
        return Recognition(nn.Identity(), [_Wrapping(agent.recognition.wrap)]).freeze()

    def _on_raw(self, heads: HeadPlan) -> HeadPlan:
        return replace(heads, width=math.prod(heads.observation))


class FineTuned:
    name: ClassVar[str] = "fine-tuned"
    title: ClassVar[str] = "the fine-tuned agent"

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        head = heads.continued(self.name, agent).decision
        return Agent(private_copy(agent.recognition), adapted(head, heads.actions))

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent, Curve]:
        heads, arena = replace(problem.heads, learner=gentle(problem)), problem.judge.arena
        budget = Budget(problem.steps, checks=problem.checks(problem.steps), enough=problem.perfect)
        tuned, curve = fine_tune(problem.agent, heads, self.name, arena, budget, progress)
        return _sharpened(tuned, curve, problem), curve


@dataclass(frozen=True)
class FromNothing:
    blueprint: Blueprint

    name: ClassVar[str] = "from-nothing"
    title: ClassVar[str] = "a whole agent trained from nothing"

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        built = self.blueprint.build()
        return Agent(built.recognition, adapted(built.decision, heads.actions))

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent, Curve]:
        agent = self.blueprint.build().to(problem.task.device).eval()
        with Judge(problem.judge.arena, agent.recognition) as judge:
            budget = Budget(problem.steps, enough=problem.perfect)
            curve, _ = train_agent(agent, self.blueprint, judge, budget, progress)
        return _sharpened(agent, curve, problem), curve


RIVALS: dict[str, type[Rival]] = {
    rival.name: rival for rival in (InputAdapter, FineTuned, FromNothing)
}


class _Wrapping(nn.Identity):
    """Of an agent's prefilters, only what they do to the environment."""

    def __init__(self, wrap: Wrap) -> None:
        super().__init__()
        self.wrap = wrap


def _sharpened(agent: Agent, curve: Curve, problem: Problem) -> Agent:
    """As new heads are, or they would beat a reference by its exploration alone."""
    head = adapted(agent.decision, problem.heads.actions).to(problem.task.device)
    with Judge(problem.judge.arena, agent.recognition.freeze()) as judge:
        sharpen(head, judge, max(curve.values))
    return Agent(agent.recognition, head)
