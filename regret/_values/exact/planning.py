"""Exact values of policies, their gradients, and optimal values."""

import numpy as np
import scipy

from regret._values.exact.model import FiniteModel, Floats


def policy_value(model: FiniteModel, policy: Floats, discount: float) -> float:
    """Equation 1 for a memoryless policy, π(a | o) as [O, A]."""
    return float(policy_values(model, policy[None], discount)[0])


def policy_values(model: FiniteModel, policies: Floats, discount: float) -> Floats:
    """The same for N policies, [N, O, A]."""
    chain, reward = _chain(model, policies)
    values = _values(chain, reward, model.weights(discount))
    return np.asarray(values[0].reshape(len(policies), -1) @ model.start)


def policy_gradients(
    model: FiniteModel, policies: Floats, discount: float
) -> tuple[Floats, Floats, Floats]:
    """For N policies: their values [N], dV/dπ(a | o) [N, O, A], and the visits to each o [N, O].

    dV/dπ(a | o) = Σ_t Σ_{s shows o} P(s_t = s) Q_t(s, a)
    """
    count, weights = len(policies), model.weights(discount)
    chain, reward = _chain(model, policies)
    values = _values(chain, reward, weights).reshape(len(weights) + 1, count, -1)
    occupancy, forward = np.empty((len(weights), chain.shape[0])), chain.T.tocsr()
    occupancy[0] = np.tile(model.start, count)
    for t in range(1, len(weights)):
        occupancy[t] = forward @ occupancy[t - 1]
    visited = occupancy.reshape(len(weights), count, -1)
    # Time on the last axis keeps each look-up contiguous.
    here, after = visited.transpose(1, 2, 0).copy(), values[1:].transpose(1, 2, 0).copy()
    ahead = np.einsum("nst,nsakt->nsak", here, after[:, model.successor])
    gradient = (here @ weights)[..., None] * model.expected_reward
    gradient += np.einsum("nsak,sak->nsa", ahead, model.probability)
    by_observation, visits = np.zeros_like(policies), np.zeros(policies.shape[:2])
    np.add.at(by_observation.swapaxes(0, 1), model.shows, gradient.swapaxes(0, 1))
    np.add.at(visits.T, model.shows, (here.sum(-1) * ~model.final).T)
    return values[0] @ model.start, by_observation, visits


def optimal_state_values(model: FiniteModel, discount: float) -> Floats:
    """V*_t(s) for a policy that sees the state and the time, [steps + 1, S]."""
    weights, reward = model.weights(discount), model.expected_reward
    values = np.zeros((len(weights) + 1, len(model.start)))
    for t in reversed(range(len(weights))):
        values[t] = (weights[t] * reward + expected_next(model, values[t + 1])).max(-1)
    return values


def expected_next(model: FiniteModel, values: Floats) -> Floats:
    """E[V(s') | s, a], [S, A]."""
    return np.asarray(np.vecdot(model.probability, values[model.successor]))


def uniform_value(model: FiniteModel, discount: float) -> float:
    policy = np.full((len(model.observations), model.actions), 1 / model.actions)
    return policy_value(model, policy, discount)


def _chain(model: FiniteModel, policies: Floats) -> tuple["scipy.sparse.csr_array", Floats]:
    """The policies' Markov chains as blocks of one matrix, and their expected rewards."""
    by_state = policies[:, model.shows]
    count, states = by_state.shape[:2]
    chances = by_state[..., None] * model.probability
    columns = model.successor + states * np.arange(count)[:, None, None, None]
    rows = np.arange(count * states + 1) * model.successor[0].size
    chain = scipy.sparse.csr_array(
        (chances.ravel(), columns.ravel(), rows), shape=(count * states,) * 2
    )
    return chain, (by_state * model.expected_reward).sum(-1).ravel()


def _values(chain: "scipy.sparse.csr_array", reward: Floats, weights: Floats) -> Floats:
    values = np.zeros((len(weights) + 1, len(reward)))
    for t in reversed(range(len(weights))):
        values[t] = weights[t] * reward + chain @ values[t + 1]
    return values
