"""Exact behavioural metrics between the states of a finite environment.

Each is the fixed point of d = max (c_R·|reward gap| + c_T·distance between successors), as an
[S, S] array. They ignore the step limit, and any scaling of the reward by the step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
import torch
from torch import Tensor

from regret._agent import Recognition, as_batch
from regret._base.errors import InputError
from regret._base.modules import private_copy
from regret._base.settings import check_number
from regret._values.exact.model import FiniteModel, Floats, Indices
from regret.objectives import euclidean_distance

MAX_METRIC_STATES = 1000

_TOLERANCE = 1e-12  # Relative to the largest distance.

Chain = tuple[Floats, Floats]
"""The chance of each successor [S, S], and the expected reward [S]."""


def bisimulation_metric(
    model: FiniteModel, *, reward_weight: float = 1.0, transition_weight: float = 0.99
) -> Floats:
    """d(x, y) = max_a (c_R·|r(x, a) − r(y, a)| + c_T·W_1(d)(P(x, a), P(y, a)))."""
    _check(model, reward_weight, transition_weight)
    always = [np.tile(row, (len(model.observations), 1)) for row in np.eye(model.actions)]
    chains = [_chain(model, policy) for policy in always]
    return _kantorovich(chains, reward_weight, transition_weight)


def on_policy_metric(
    model: FiniteModel,
    policy: Floats,
    *,
    reward_weight: float = 1.0,
    transition_weight: float = 0.99,
) -> Floats:
    """d(x, y) = c_R·|r^π(x) − r^π(y)| + c_T·W_1(d)(P^π(x), P^π(y)), for π(a | o) as [O, A]."""
    _check(model, reward_weight, transition_weight)
    return _kantorovich([_chain(model, policy)], reward_weight, transition_weight)


def mico_metric(
    model: FiniteModel,
    policy: Floats,
    *,
    reward_weight: float = 1.0,
    transition_weight: float = 0.99,
) -> Floats:
    """U(x, y) = c_R·|r^π(x) − r^π(y)| + c_T·E U(x', y'), with independent successors.

    U(x, x) is not zero where the future is random.
    """
    _check(model, reward_weight, transition_weight)
    chances, reward = _chain(model, policy)
    gap, step = reward_weight * np.abs(reward[:, None] - reward), scipy.sparse.csr_array(chances)
    return _fixed_point(lambda u: gap + transition_weight * (step @ (step @ u).T), gap)


@dataclass(frozen=True)
class Agreement:
    """Correlations between latent and exact distances; None where either is constant."""

    pearson: float | None
    spearman: float | None
    pairs: int


@torch.no_grad()
def metric_agreement(
    model: FiniteModel,
    recognition: Recognition,
    metric: Floats,
    distance: Callable[[Tensor, Tensor], Tensor] = euclidean_distance,
) -> Agreement:
    """Compare an encoder with an exact metric, over the pairs of states in which the agent acts.

    Args:
        distance: Between latents; for a learned metric, its objective's `distance`.
    """
    if recognition.recurrent:
        raise InputError("A recurrent encoder has no one latent for each state to compare.")
    states = np.flatnonzero(~model.final)
    encoder = private_copy(recognition).cpu().eval()
    latents = encoder(as_batch(model.observations[model.shows[states]])).double()
    rows = [distance(latent.expand_as(latents), latents) for latent in latents]
    upper = np.triu_indices(len(states), 1)
    # Rounding keeps equal distances tied, whatever the solver's last digits.
    learned, exact = torch.stack(rows).numpy()[upper], metric[states][:, states][upper].round(8)
    if len(exact) < 2 or not np.ptp(learned) > 0 or not np.ptp(exact) > 0:
        return Agreement(None, None, len(exact))
    pearson, spearman = scipy.stats.pearsonr(learned, exact), scipy.stats.spearmanr(learned, exact)
    return Agreement(float(pearson.statistic), float(spearman.statistic), len(exact))


def _check(model: FiniteModel, reward_weight: float, transition_weight: float) -> None:
    check_number("reward_weight", reward_weight, 0)
    check_number("transition_weight", transition_weight, 0, 0.9999)
    if len(model.start) > MAX_METRIC_STATES:
        raise InputError(
            f"Exact metrics compare every pair of states, so they take at most "
            f"{MAX_METRIC_STATES:,} states, but this environment has {len(model.start):,}."
        )


def _chain(model: FiniteModel, policy: Floats) -> Chain:
    policy, shape = np.asarray(policy, np.float64), (len(model.observations), model.actions)
    if policy.shape != shape or policy.min() < 0 or not np.allclose(policy.sum(-1), 1):
        raise InputError(
            f"The policy must have shape {shape}, a row of chances that add up to 1 for each "
            f"observation, but found shape {policy.shape} or other values."
        )
    by_state, states = policy[model.shows], np.arange(len(model.start))
    chances = np.zeros((len(states), len(states)))
    weights = by_state[..., None] * model.probability
    np.add.at(chances, (states[:, None, None], model.successor), weights)
    return chances / chances.sum(-1, keepdims=True), (by_state * model.expected_reward).sum(-1)


def _kantorovich(chains: list[Chain], reward_weight: float, transition_weight: float) -> Floats:
    """The fixed point with W_1 between successors, and the largest over the chains.

    Optimal transport at each of thousands of iterations would be slow. So this is policy iteration
    with couplings as the policy: solve with them fixed, and re-couple until that gains nothing.
    """
    size = len(chains[0][1])
    first, second = np.triu_indices(size)
    pair = np.zeros((size, size), np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    gaps = reward_weight * np.stack(
        [np.abs(reward[first] - reward[second]) for _, reward in chains]
    )

    def backup(distances: Floats) -> Floats:
        ahead = (couplings @ distances).reshape(gaps.shape)
        return np.asarray((gaps + transition_weight * ahead).max(0))

    def couple(costs: Floats) -> scipy.sparse.csr_array:
        plans = [_couplings(chances, costs[pair], pair) for chances, _ in chains]
        return scipy.sparse.csr_array(scipy.sparse.vstack(plans))

    distances = gaps.max(0)
    couplings = couple(distances)
    while True:
        distances = _fixed_point(backup, distances)
        couplings = couple(distances)
        if (distances - backup(distances)).max() <= 10 * _TOLERANCE * distances.max():
            return np.asarray(distances[pair])


def _couplings(chances: Floats, costs: Floats, pair: Indices) -> "scipy.sparse.coo_array":
    """For each pair of states, the cheapest joint distribution of their successors' pair."""
    import ot  # Slow to import, and needed nowhere else.

    support = [np.flatnonzero(row) for row in chances]
    mass = [row[where] for row, where in zip(chances, support, strict=True)]
    first, second = np.triu_indices(len(chances))
    # Between two certain successors there is nothing to choose, and that is most pairs.
    certain, likeliest = np.count_nonzero(chances, axis=1) == 1, chances.argmax(1)
    settled = certain[first] & certain[second]
    rows = [np.flatnonzero(settled)]
    columns = [pair[likeliest[first[settled]], likeliest[second[settled]]]]
    weights = [np.ones(len(rows[0]))]
    for row in np.flatnonzero(~settled):
        x, y = first[row], second[row]
        block = support[x][:, None], support[y]
        if x == y:
            plan = np.diag(mass[x])
        elif min(len(mass[x]), len(mass[y])) == 1:
            plan = np.outer(mass[x], mass[y])
        else:
            plan = ot.emd(mass[x], mass[y], costs[block], check_marginals=False, center_dual=False)
        used = plan > 0
        rows.append(np.full(used.sum(), row))
        columns.append(pair[block][used])
        weights.append(plan[used])
    entries = (np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns)))
    return scipy.sparse.coo_array(entries, shape=(len(first), len(first)))


def _fixed_point(contraction: Callable[[Floats], Floats], start: Floats) -> Floats:
    current, scale = start, start.max()
    while True:
        previous, current = current, contraction(current)
        if np.abs(current - previous).max() <= _TOLERANCE * max(scale, current.max()):
            return current
