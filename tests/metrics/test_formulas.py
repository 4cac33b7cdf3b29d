"""Each method's metric loss and its gradient, against the formulas written out in NumPy."""

import numpy as np
import pytest
import torch

from regret._values.denoising import contrast
from regret.objectives import OBJECTIVES
from regret.objectives._latent_loss import Latents, metric_loss

RNG = np.random.default_rng(0)
# Spread out so that Huber's function is met on both sides of its bend.
Z, Z_TARGET, NEXT, MEAN = RNG.normal(scale=0.7, size=(4, 6, 3))
STD = RNG.uniform(0.1, 2, size=(6, 3))
REWARD, REWARD_STD = RNG.uniform(0, 3, size=(6, 1)), RNG.uniform(0.1, 1, size=(6, 1))
J = np.array([3, 0, 5, 1, 2, 4])
GAP = (REWARD - REWARD[J])[:, 0]


def huber(u):
    return np.where(abs(u) < 1, u**2 / 2, abs(u) - 0.5)


def cosine(x, y):
    return (x * y).sum(1) / np.sqrt((x**2).sum(1) * (y**2).sum(1))


def diffuse(x, y, beta):
    return (x**2 + y**2).sum(1) + beta * np.arccos(cosine(x, y))


WASSERSTEIN = np.hypot(MEAN - MEAN[J], STD - STD[J]).mean(1)


def dbc(z, between=WASSERSTEIN):
    return (huber(z - z[J]).mean(1) - huber(GAP) - 0.99 * between) ** 2


def dbc_normed(z):
    return dbc(z, (huber(MEAN - MEAN[J]) + huber(STD - STD[J])).mean(1))


def mico(z):
    return huber(diffuse(z, Z_TARGET[J], 0.1) - abs(GAP) - 0.99 * diffuse(NEXT, NEXT[J], 0.1))


def simsr(z):
    return huber(1 - cosine(z, z[J]) - abs(GAP) - 0.99 * (1 - cosine(NEXT, NEXT[J])))


def rap(z):
    variance = (REWARD_STD**2 + REWARD_STD[J] ** 2)[:, 0]
    return huber((diffuse(z, z[J], 1e-6) - 0.99 * WASSERSTEIN) ** 2 - (GAP**2 - variance))


@pytest.mark.parametrize(
    ("name", "formula", "reward", "successor"),
    [
        ("dbc", dbc, [REWARD], [MEAN, STD]),
        ("dbc-normed", dbc_normed, [REWARD], [MEAN, STD]),
        ("mico", mico, [REWARD], [NEXT]),
        ("simsr", simsr, [REWARD], [NEXT]),
        ("rap", rap, [REWARD, REWARD_STD], [MEAN, STD]),
    ],
)
def test_the_loss_and_its_gradient_follow_the_formula(name, formula, reward, successor):
    z = torch.tensor(Z, requires_grad=True)
    latents = Latents(z, target=torch.tensor(Z_TARGET))
    reward, successor = (tuple(map(torch.tensor, parts)) for parts in (reward, successor))
    loss = metric_loss(OBJECTIVES[name], latents, reward, successor, torch.tensor(J), cap=100)
    assert loss.item() == pytest.approx(formula(Z).mean(), abs=1e-10)
    nudges = 1e-6 * np.eye(Z.size).reshape(-1, *Z.shape)
    slopes = [(formula(Z + nudge) - formula(Z - nudge)).mean() / 2e-6 for nudge in nudges]
    assert torch.autograd.grad(loss, z)[0].flatten().tolist() == pytest.approx(slopes, abs=1e-7)


@pytest.mark.parametrize(
    ("near", "far", "expected"),
    [([0, 2], [2, 4], 0.5), ([0, 0], [1, 5], 1), ([3, 3], [1, 1], -0.5), ([0, 0], [0, 0], 0)],
)
def test_the_denoising_factor_compares_mean_distances(near, far, expected):
    assert contrast(torch.Tensor(near), torch.Tensor(far)) == expected
