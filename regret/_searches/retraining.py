"""Heads trained by the agent's kind of learner: its own head further, or a new one."""

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._learning.heads import HeadPlan
from regret._searches.examination import Examined
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.sharpen import sharpen
from regret._searches.state import SearchState


class Paper:
    name, title = "paper", "the agent's own head, trained further as in the paper"
    repeats, optional = False, False

    def stage(self, case: Case) -> Stage | None:
        return Stage.ALWAYS if case.trainable else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return True

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return heads.continued(self.name, agent).decision

    def run(self, problem: Problem, progress: Progress) -> Found:
        head = problem.heads.continued(self.name, problem.agent)
        return Found(head.decision, problem.train(head, progress))


class Fresh:
    name, title = "fresh", "a new head, trained from nothing"
    repeats, optional = True, False

    def stage(self, case: Case) -> Stage | None:
        """It also stands in where the agent has a head that the paper's search cannot train."""
        if not case.tight:
            return None if case.trainable else Stage.ALWAYS
        stands_in = case.own_head and not case.trainable
        return Stage.ALWAYS if case.finite or stands_in else Stage.LEARNING

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return not (state.head_reaches_v_star or state.slow)

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return heads.new(self.name).decision

    def run(self, problem: Problem, progress: Progress) -> Found:
        head = problem.heads.new(self.name)
        curve = problem.train(head, progress)
        sharpen(head.decision, problem.evaluator, max(curve.values))
        return Found(head.decision, curve)
