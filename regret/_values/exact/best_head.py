"""The best memoryless policy on ρ's outputs, max_π V(ρ, π), as a table."""

import numpy as np
import scipy

from regret._values.exact.model import FiniteModel, Floats
from regret._values.exact.planning import (
    expected_next,
    optimal_state_values,
    policy_gradients,
    policy_value,
    policy_values,
    uniform_value,
)

_ITERATIONS = 300
_WORK_PER_ITERATION = 2_000_000
_TRIES = 100
_DECIDED = 1e-3  # A restart is over when its other actions have less than this share of the visits.


def best_memoryless(
    model: FiniteModel, discount: float, rng: np.random.Generator, *, ceiling: float, greedy: bool
) -> tuple[Floats, float]:
    """The best policy [O, A] found by local search and ascent with restarts, and its value.

    The problem is NP-hard in general, so this is a lower bound unless it meets `ceiling`, a value
    that no policy exceeds. With `greedy`, the policy is deterministic.
    """
    work = len(model.weights(discount)) * model.successor.size
    goal = ceiling - 1e-6 * abs(ceiling - uniform_value(model, discount))
    informed = _informed_logits(model, discount)
    tries = _TRIES * _WORK_PER_ITERATION // work
    # Ascent alone misses policies that pay only when followed at every step.
    found = [_climb(model, _rounded(informed), discount, goal, tries)]
    if found[0][1] < goal:
        restarts = int(np.clip(_WORK_PER_ITERATION // work, 2, 8))
        logits = rng.normal(size=(restarts, *informed.shape))
        logits[0], logits[1] = informed, 0
        iterations = int(np.clip(_ITERATIONS * _WORK_PER_ITERATION // work, 30, _ITERATIONS))
        ascended = _ascend(model, logits, discount, goal, iterations)
        rounded = _rounded(ascended)
        best = rounded[policy_values(model, rounded, discount).argmax()]
        found.append(_climb(model, best, discount, goal, tries))
        if not greedy:
            found += zip(ascended, policy_values(model, ascended, discount).tolist(), strict=True)
    return max(found, key=lambda pair: pair[1])


def _informed_logits(model: FiniteModel, discount: float) -> Floats:
    """A start that prefers what is best on average in the states behind each observation."""
    ahead = expected_next(model, optimal_state_values(model, discount)[1])
    q = np.zeros((len(model.observations), model.actions))
    np.add.at(q, model.shows, model.expected_reward + ahead)
    shortfall = q - q.max(-1, keepdims=True)
    logits: Floats = 2 * shortfall / np.maximum(-shortfall.min(-1, keepdims=True), 1e-300)
    return logits


def _rounded(policies: Floats) -> Floats:
    return np.asarray(np.eye(policies.shape[-1])[policies.argmax(-1)])


def _ascend(
    model: FiniteModel, logits: Floats, discount: float, goal: float, iterations: int
) -> Floats:
    """Adam on the logits of all restarts at once. Returns the best policy that each one met."""
    best, best_values = scipy.special.softmax(logits, -1), np.full(len(logits), -np.inf)
    mean, square = np.zeros_like(logits), np.zeros_like(logits)
    for step in range(1, iterations + 1):
        policies = scipy.special.softmax(logits, -1)
        values, gradient, visits = policy_gradients(model, policies, discount)
        better = values > best_values
        best[better], best_values[better] = policies[better], values[better]
        undecided = (visits * (1 - policies.max(-1))).sum(-1) / visits.sum(-1)
        if values.max() >= goal or undecided.max() < _DECIDED:
            break
        gradient = policies * (gradient - (policies * gradient).sum(-1, keepdims=True))
        # A short memory keeps the steps large as the softmax saturates.
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        size = np.sqrt(square.max(-1, keepdims=True) / (1 - 0.9**step)) + 1e-300
        rate = 0.4 * (1 - step / iterations) + 0.001
        logits = logits + rate * mean / (1 - 0.8**step) / size
    return best


def _climb(
    model: FiniteModel, policy: Floats, discount: float, goal: float, tries: int
) -> tuple[Floats, float]:
    """Change the action of one observation at a time, while that helps."""
    value, improved = policy_value(model, policy, discount), True
    while improved and tries > 0 and value < goal:
        improved = False
        visits = policy_gradients(model, policy[None], discount)[2][0]
        for observation in np.flatnonzero(visits)[: max(tries // model.actions, 1)]:
            options = np.repeat(policy[None], model.actions, 0)
            options[:, observation] = np.eye(model.actions)
            values = policy_values(model, options, discount)
            tries -= model.actions
            if values.max() > value + 1e-12 * abs(value):
                policy, value, improved = options[values.argmax()], float(values.max()), True
    return policy, value
