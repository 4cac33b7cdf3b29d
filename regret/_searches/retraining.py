"""Heads trained by the agent's kind of learner: its own head further, or a new one."""

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._learning.heads import HeadPlan
from regret._searches.search import Case, Found, Problem
from regret._searches.sharpen import sharpen


class Paper:
    name = "paper"

    def applies(self, case: Case) -> bool:
        return case.trainable

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return heads.continued(self.name, agent).decision

    def run(self, problem: Problem, progress: Progress) -> Found:
        head = problem.heads.continued(self.name, problem.agent)
        return Found(head.decision, problem.train(head, progress))


class Fresh:
    name = "fresh"

    def applies(self, case: Case) -> bool:
        """It also stands in where the paper's head cannot be trained."""
        return case.tight or not case.trainable

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return heads.new(self.name).decision

    def run(self, problem: Problem, progress: Progress) -> Found:
        head = problem.heads.new(self.name)
        curve = problem.train(head, progress)
        sharpen(head.decision, problem.judge)
        return Found(head.decision, curve)
