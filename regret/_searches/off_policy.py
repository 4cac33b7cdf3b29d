"""A new head from a replay buffer, for tasks that PPO cannot learn in the budget."""

from dataclasses import replace

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._base.settings import PPO, SAC
from regret._learning.heads import Head, HeadPlan
from regret._learning.q_learning import q_head, train_q_head
from regret._learning.sac.agents import sac_head
from regret._searches.adapted import adapted
from regret._searches.examination import Examined
from regret._searches.refine import horizon_of
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.state import SearchState

_SAC = SAC(envs=4, updates_per_step=0.5, hidden=128)
_SAC_COST = 4  # One of its steps takes about as long as this many of PPO's.


class OffPolicy:
    """SAC for bounded real actions, and double Q-learning for `Discrete` ones."""

    name, title = "off-policy", "a new head, trained off-policy from nothing"
    repeats, optional = True, True

    def stage(self, case: Case) -> Stage | None:
        actions = case.heads.actions
        fits = actions.count is not None or (actions.bounds is not None and not case.recurrent)
        by_ppo = isinstance(case.heads.learner, PPO)
        return Stage.LEARNING if case.tight_and_sampled and fits and by_ppo else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return state.falls_short and not (examined.constant or state.slow)

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        if heads.actions.count is not None:
            return q_head(self.name, heads).decision
        return adapted(_actor(heads), heads.actions)

    def run(self, problem: Problem, progress: Progress) -> Found:
        heads = problem.heads
        if heads.actions.count is not None:
            head, budget = q_head(self.name, heads), problem.budget()
            return Found(head.decision, train_q_head(head, problem.evaluator, budget, progress))
        budget = problem.budget(_SAC_COST)
        warm_up, discount = (
            min(_SAC.warm_up, budget.steps // 4 + 1),
            horizon_of(problem, _SAC.discount),
        )
        settings = replace(
            _SAC, warm_up=warm_up, discount=discount, capacity=problem.limit + _SAC.batch
        )
        head = Head(self.name, _actor(heads))
        curve = problem.train(head, progress, settings, budget)
        return problem.finish(adapted(head.decision, heads.actions).to(problem.task.device), curve)


def _actor(heads: HeadPlan) -> Decision:
    return sac_head(heads.width, heads.actions, _SAC, scaled=True)
