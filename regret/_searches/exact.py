"""The best head in a finite environment, by the exact policy gradient."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from regret._agent import Agent, Decision, as_batch
from regret._base.progress import Progress
from regret._base.record import weights_of
from regret._base.seeding import generator
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._learning.heads import HeadPlan
from regret._learning.lbfgs import LBFGS
from regret._searches.examination import Examined
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.sharpen import sharpen
from regret._searches.state import SearchState
from regret._values.evaluator import Bounds
from regret._values.exact.best_head import best_memoryless
from regret._values.exact.history import merge_close
from regret._values.exact.model import FiniteModel, Floats
from regret._values.exact.planning import policy_gradients

RESTARTS = 3
_DISTILLATION_ROUNDS = 12
_ROUND = 25
_ASCENT_STEPS = 100
_ASCENT: Json = {"lr": 1e-2, "beta1": 0.9, "beta2": 0.999, "eps": 1e-20, "maximize": True}
_ASCENT |= {"weight_decay": 0, "amsgrad": False}
_WORK = 2_000_000  # Table entries per gradient, above which fewer steps are taken.


class Exact:
    name, title = "exact", "a new head, fitted with the exact policy gradient"
    repeats, optional = True, False

    def stage(self, case: Case) -> Stage | None:
        return Stage.ALWAYS if case.tight and case.finite else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        return True

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        return heads.new(self.name).decision

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        if problem.bounds is None:  # Only now is it known that this ρ cannot be tabulated.
            return None
        found = _fit_exactly(problem, problem.bounds, progress)
        sharpen(found.decision, problem.evaluator)
        return found


def _fit_exactly(problem: Problem, bounds: Bounds, progress: Progress) -> Found:
    """Find the best table of actions, distil it into a head, then ascend the head's exact value.

    Ascent on the head alone often stops at a local optimum; a table has far fewer of them.
    """
    evaluator = problem.evaluator
    assert evaluator.seen is not None
    # Else the table would act on rounding errors, which no head can.
    model, task = merge_close(evaluator.seen), evaluator.evaluation.task
    rng = generator(task.seed, Exact.name)
    table, value = best_memoryless(
        model, task.discount, rng, ceiling=bounds.ceiling, greedy=task.greedy
    )
    visits = policy_gradients(model, table[None], task.discount)[2][0]
    features, curve, steps = as_batch(model.observations, task.device), Curve(), 0

    def new_head() -> Decision:
        head = problem.heads.new(Exact.name).to(task.device)
        for scaler in head.scalers:
            scaler.update(features)
        return head.decision

    def reached(decision: Decision, more_steps: int) -> bool:
        nonlocal steps
        steps += more_steps
        curve.add(steps, evaluator.returns(decision, "validate"))
        if curve.values[-1] == max(curve.values):
            best.load_state_dict(weights_of(decision))
        progress.report(0)
        return curve.values[-1] >= value - bounds.tolerance

    best = new_head()
    for _ in range(RESTARTS):
        decision = new_head()
        distil = _distillation(decision, features, table, visits)
        if any(reached(decision, distil()) for _ in range(_DISTILLATION_ROUNDS)):
            break
        ascend = _ascent(decision, features, model, task.discount)
        if any(reached(decision, ascend()) for _ in range(_ASCENT_STEPS // _ROUND)):
            break
    return Found(best, curve, value)


def _distillation(
    decision: Decision, features: Tensor, table: Floats, visits: Floats
) -> Callable[[], int]:
    """A round of L-BFGS on the cross-entropy to the table, where the table's policy goes."""
    weights = visits / visits.sum()
    target = as_batch(table * (weights + 1e-3 * weights.mean())[:, None], features.device)
    optimizer = LBFGS(decision.parameters(), _ROUND)

    def one_round() -> int:
        optimizer.minimise(lambda: -(target * decision.log_probabilities(features)).sum())
        return _ROUND

    return one_round


def _ascent(
    decision: Decision, features: Tensor, model: FiniteModel, discount: float
) -> Callable[[], int]:
    """A round of Adam on V(ρ, π), through dV/dθ = Σ dV/dπ(a | z) · dπ(a | z)/dθ."""
    weights: list[Tensor] = list(decision.parameters())
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    work = len(model.weights(discount)) * model.successor.size
    steps = int(np.clip(_ROUND * _WORK // work, 1, _ROUND))

    def one_round() -> int:
        for _ in range(steps):
            policy = decision.probabilities(features, greedy=False)
            gradient = policy_gradients(model, policy.detach().numpy()[None], discount)[1][0]
            gradients = list(torch.autograd.grad(policy, weights, torch.from_numpy(gradient)))
            with torch.no_grad():
                adam(weights, gradients, means, squares, [], counts, **_ASCENT)
        return steps

    return one_round
