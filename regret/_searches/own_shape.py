"""The agent's own head, refitted to imitate the best head so far or the teacher."""

import torch
from torch import Tensor

from regret._agent import Agent, Decision
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._base.seeding import generator
from regret._learning.fit import Curve
from regret._learning.heads import HeadPlan
from regret._learning.lbfgs import LBFGS
from regret._learning.losses import imitation_loss, squared_error
from regret._pairs import COPIES, EXPLORATION, Lockstep
from regret._pairs.agreement import policy_outputs
from regret._searches.examination import Examined
from regret._searches.examples import Examples, taught_policy
from regret._searches.regression import spread_of
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.state import SearchState

_MOST_STEPS = 4096
_WORK = 10**10  # Weights × examples × iterations, for each fit.
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 20, 200


class OwnShape:
    name, title = "own-shape", "the agent's own head, refitted to imitate a better one"
    repeats, optional = False, True

    def stage(self, case: Case) -> Stage | None:
        return Stage.SHRINKING if case.tight and case.own_head and case.trainable else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        teachable = examined.paired and not (examined.constant or state.head_restores or state.slow)
        return teachable or state.is_clearly_above(state.leading, max(state.own_shape, state.worst))

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        assert agent.decision is not None
        decision = private_copy(agent.decision)
        decision.random_actions = 0.0  # Equation 6 is a fault of the old head.
        return decision

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        """The winner's pupil, again after it has played (DAgger), and the teacher's pupil."""
        assert problem.leader is not None
        task, student, winner = problem.task, problem.evaluator.recognition, problem.leader()
        steps, state = min(problem.steps // 8, _MOST_STEPS), problem.state
        curve, pupils = Curve(), list[Decision]()

        def add(teacher: Decision, features: Tensor, its_features: Tensor) -> None:
            pupils.append(self._pupil(problem, features, teacher, its_features))
            curve.add(alone.steps, problem.evaluator.returns(pupils[-1], "validate"))

        def is_below(goal: float) -> bool:
            return state.is_clearly_above(goal, max([state.own_shape, *curve.values]))

        rng = generator(task.seed, self.name)
        with Lockstep(Agent(student), student, task, None, COPIES, rng) as alone:
            if is_below(state.leading):
                met = Examples.played(alone, winner, steps, task.device, EXPLORATION)
                add(winner, met.features, met.features)
            if is_below(state.leading):
                met += Examples.played(alone, pupils[-1], steps, task.device)
                add(winner, met.features, met.features)
        if problem.pairs and problem.agent.decision and (is_below(state.leading) or not pupils):
            pairs = Examples.of(problem.pairs(), task.device)
            add(problem.agent.decision, pairs.features, pairs.clean_features)
        return Found(pupils[curve.values.index(max(curve.values))], curve) if pupils else None

    def _pupil(
        self, problem: Problem, features: Tensor, teacher: Decision, its_features: Tensor
    ) -> Decision:
        """By L-BFGS, which needs no rate: a user's weights and features may have any size."""
        actions, pupil = problem.heads.actions, self.blank(problem.agent, problem.heads)
        with torch.no_grad():
            outputs = policy_outputs(teacher, actions, its_features)
            wanted = taught_policy(outputs, actions, greedy=problem.task.greedy)
        weights = [w.requires_grad_() for w in pupil.head.parameters() if w.is_floating_point()]
        affordable = _WORK // (len(features) * sum(weight.numel() for weight in weights))
        iterations = min(max(affordable, _FEWEST_ITERATIONS), _MOST_ITERATIONS)
        optimizer, spread = LBFGS(weights, iterations), spread_of(wanted)

        def loss() -> Tensor:
            if actions.choices:
                return imitation_loss(pupil(features), wanted.exp(), actions.choices)
            return squared_error(pupil(features), wanted, spread)

        optimizer.minimise(loss)
        return pupil.requires_grad_(False)
