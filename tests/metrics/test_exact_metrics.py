import numpy as np
import ot
import pytest
import torch

from regret._agent import Recognition
from regret._base.errors import InputError
from regret._values.exact.metrics import (
    bisimulation_metric,
    metric_agreement,
    mico_metric,
    on_policy_metric,
)
from regret._values.exact.model import FiniteModel


def model_of(chances, rewards):
    """From P [S, A, S] and r [S, A]; each state shows its own number."""
    chances, states = np.array(chances, float), np.arange(len(chances))
    return FiniteModel(
        start=np.eye(len(states))[0],
        successor=np.broadcast_to(states, chances.shape),
        probability=chances,
        reward=np.broadcast_to(np.array(rewards, float)[..., None], chances.shape),
        terminated=np.zeros(len(states), bool),
        truncated=np.zeros(len(states), bool),
        shows=states,
        observations=states[:, None],
    )


# Heaven pays 1 for ever and hell pays 0. From x and y, the two actions reach heaven with chance
# (3/4, 1/4) and (1/4, 3/4), and hell otherwise.
HEAVEN, HELL, X, Y = range(4)
LIKELY, UNLIKELY = [0.75, 0.25, 0, 0], [0.25, 0.75, 0, 0]
FORK = model_of(
    [[[1, 0, 0, 0]] * 2, [[0, 1, 0, 0]] * 2, [LIKELY, UNLIKELY], [UNLIKELY, LIKELY]],
    [[1, 1], [0, 0], [0, 0], [0, 0]],
)
UNIFORM = np.full((4, 2), 0.5)


def test_bisimulation_by_hand():
    # d(heaven, hell) = 1 / (1 − ½) = 2. The rest is ½ · 2 · the most mass that must cross over.
    expected = [[0, 2, 1.75, 1.75], [2, 0, 0.75, 0.75], [1.75, 0.75, 0, 0.5], [1.75, 0.75, 0.5, 0]]
    np.testing.assert_allclose(
        bisimulation_metric(FORK, transition_weight=0.5), expected, atol=1e-9
    )


def test_on_policy_bisimulation_by_hand():
    # Under the uniform policy x and y behave alike.
    expected = [[0, 2, 1.5, 1.5], [2, 0, 0.5, 0.5], [1.5, 0.5, 0, 0], [1.5, 0.5, 0, 0]]
    found = on_policy_metric(FORK, UNIFORM, transition_weight=0.5)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_mico_by_hand():
    # Independent successors of x and y, or of x and x, differ half the time.
    expected = [[0, 2, 1.5, 1.5], [2, 0, 0.5, 0.5], [1.5, 0.5, 0.5, 0.5], [1.5, 0.5, 0.5, 0.5]]
    found = mico_metric(FORK, UNIFORM, reward_weight=3, transition_weight=0.5)
    np.testing.assert_allclose(found, 3 * np.array(expected), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_bisimulation_solves_its_equation_on_random_processes(seed):
    rng = np.random.default_rng(seed)
    chances, rewards = rng.dirichlet(np.full(6, 0.3), (6, 2)), rng.random((6, 2))
    metric = bisimulation_metric(model_of(chances, rewards))
    for x, y in np.ndindex(6, 6):
        moved = [ot.emd2(p, q, metric) for p, q in zip(chances[x], chances[y], strict=True)]
        expected = (abs(rewards[x] - rewards[y]) + 0.99 * np.array(moved)).max()
        assert metric[x, y] == pytest.approx(expected, abs=1e-9)


def test_an_encoder_is_compared_with_a_metric():
    metric = on_policy_metric(FORK, UNIFORM, transition_weight=0.5)
    places = torch.tensor([2.0, 0.0, 0.5, 0.5])
    faithful = metric_agreement(FORK, Recognition(lambda x: 7 * places[x.long()]), metric)
    assert (faithful.pearson, faithful.spearman, faithful.pairs) == pytest.approx((1, 1, 6))
    assert metric_agreement(FORK, Recognition(torch.clone), metric).spearman < 0.5
    assert metric_agreement(FORK, Recognition(torch.zeros_like), metric).pearson is None


def test_mistakes():
    with pytest.raises(InputError, match=r"shape \(4, 2\)"):
        mico_metric(FORK, np.ones((4, 2)))
    with pytest.raises(InputError, match="transition_weight"):
        bisimulation_metric(FORK, transition_weight=1)
