"""Whole agents, trained in the test environment. They change ρ, so none counts as a head.

The best of them is the reference where V* is unknown (equation 9). Otherwise they are controls.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from regret._agent import Agent
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._learning.blueprint import Blueprint
from regret._learning.fit import Budget, Curve
from regret._learning.heads import HeadPlan
from regret._learning.train import fine_tune, train_agent
from regret._searches.adapted import adapted
from regret._searches.refine import gentle
from regret._searches.search import Problem
from regret._searches.sharpen import sharpen
from regret._values.evaluator import Evaluator


class WholeAgent(Protocol):
    name: ClassVar[str]
    title: ClassVar[str]

    @property
    def blueprint(self) -> Blueprint | None:
        """What it is built from. None where it starts from the agent under study."""

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        """An agent of the shape that `run` finds, to load stored weights into."""

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent | None, Curve]:
        """No agent where it is not worth scoring."""


class FineTuned:
    name: ClassVar[str] = "fine-tuned"
    title: ClassVar[str] = "the fine-tuned agent"
    blueprint = None

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        head = heads.continued(self.name, agent).decision
        return Agent(private_copy(agent.recognition), adapted(head, heads.actions))

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent | None, Curve]:
        heads, evaluation = (
            replace(problem.heads, learner=gentle(problem)),
            problem.evaluator.evaluation,
        )
        budget = Budget(problem.steps, checks=problem.checks(problem.steps), enough=problem.perfect)
        budget = problem.on_trial(budget)
        tuned, curve = fine_tune(problem.agent, heads, self.name, evaluation, budget, progress)
        return _finished(tuned, curve, problem), curve


@dataclass(frozen=True)
class FromNothing:
    blueprint: Blueprint

    name: ClassVar[str] = "from-nothing"
    title: ClassVar[str] = "a whole agent trained from nothing"

    def blank(self, agent: Agent, heads: HeadPlan) -> Agent:
        built = self.blueprint.build()
        return Agent(built.recognition, adapted(built.decision, heads.actions))

    def run(self, problem: Problem, progress: Progress) -> tuple[Agent | None, Curve]:
        agent = self.blueprint.build().to(problem.task.device).eval()
        with Evaluator(problem.evaluator.evaluation, agent.recognition) as evaluator:
            budget = problem.on_trial(Budget(problem.steps, enough=problem.perfect))
            curve, _ = train_agent(agent, self.blueprint, evaluator, budget, progress)
        return _finished(agent, curve, problem), curve


def _finished(agent: Agent, curve: Curve, problem: Problem) -> Agent | None:
    """Sharpened as new heads are, or they would beat a reference by its exploration alone."""
    noise = 2 * math.hypot(curve.errors[0], max(curve.errors))
    if problem.state.slow and max(curve.values) - curve.values[0] <= noise:
        return None  # It never rose above where it began.
    head = adapted(agent.decision, problem.heads.actions).to(problem.task.device)
    with Evaluator(problem.evaluator.evaluation, agent.recognition.freeze()) as evaluator:
        sharpen(head, evaluator, max(curve.values))
    return Agent(agent.recognition, head)
