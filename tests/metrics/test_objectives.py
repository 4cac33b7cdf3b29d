import math
import re
from pathlib import Path

import pytest
import torch
from torch import nn

from regret import objectives as o
from regret._base.errors import InputError
from regret._method.work.evaluating import collapsed
from regret.objectives._auxiliary import Auxiliary
from regret.objectives._latent_loss import Latents, metric_loss
from regret.objectives._normalisation import normalisation
from regret.objectives._resolve import resolve

LEARNED = [name for name in o.OBJECTIVES if name != "none"]


def row(*values):
    return torch.tensor([values], dtype=torch.float64)


def transitions(size=16):
    return torch.randn(size, 3), torch.randn(size, 2), torch.rand(size), torch.randn(size, 3)


def attach(given):
    objective = resolve(given)
    encoder = nn.Sequential(nn.Linear(3, 4), normalisation(objective, 4))
    return encoder, Auxiliary(objective, encoder, 4, 2, hidden=8)


def reaches(loss, module):
    found = torch.autograd.grad(loss, [*module.parameters()], retain_graph=True, allow_unused=True)
    return any(gradient is not None and gradient.any() for gradient in found)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (o.l1_distance(row(3, 0), row(0, 4)), 7),
        (o.euclidean_distance(row(3, 0), row(0, 4)), 5),
        (o.huber_distance(row(3, 0.5), row(0, 0)), (2.5 + 0.125) / 2),
        (o.cosine_distance(row(3, 4), row(1, 0)), 0.4),
        (o.cosine_distance(row(3, 4), row(-6, -8)), 2),
        (o.cosine_distance(row(3, 4), row(0, 0)), 1),
        (o.mico_distance(row(3, 4), row(0, 0)), 25 + 0.05 * math.pi),
        (o.mico_distance(row(3, 0), row(0, 4)), 25 + 0.05 * math.pi),
        (o.gaussian_distance(row(3, 0), row(5, 1), row(0, 0), row(1, 1)), 2.5),
        (o.gaussian_huber_distance(row(3), row(1.5), row(0), row(1)), 2.625),
        (o.rap_reward_distance(row(1), row(1), row(0), row(0.5)), -0.25),
        (o.squared_metric_loss(row(5), row(1), row(1)), 9),
        (o.huber_metric_loss(row(5), row(1), row(1)), 2.5),
        (o.rap_metric_loss(row(5), row(1), row(2)), 7.5),
        (o.gaussian_loss(row(4), row(2), row(0)), 2 + math.log(2)),
    ],
)
def test_known_answers(found, expected):
    assert found.item() == pytest.approx(expected, abs=1e-12)


def test_the_distance_between_gaussians_is_capped():
    latents, reward = Latents(torch.zeros(2, 1)), (torch.zeros(2, 1),)
    successor = (torch.tensor([[0.0], [1e6]]), torch.ones(2, 1))
    loss = metric_loss(o.OBJECTIVES["dbc"], latents, reward, successor, torch.tensor([1, 0]), 100)
    assert loss.item() == pytest.approx(99**2)


@pytest.mark.parametrize(
    ("given", "trains_encoder", "leaves_encoder"),
    [
        ("none", "", ""),
        ("deepmdp", "self_prediction reward_prediction", ""),
        ("dbc", "metric self_prediction reward_prediction", ""),
        ("dbc-normed", "metric self_prediction reward_prediction", ""),
        ("mico", "metric", ""),
        ("simsr", "metric self_prediction", ""),
        ("rap", "metric self_prediction reward_prediction reward_spread", ""),
        ("simsr:self_prediction=0", "metric", "transition"),
        ("simsr:successor=observed,self_prediction=0", "metric", ""),
        (
            "mico:self-prediction=1,reward-prediction=1",
            "metric self_prediction reward_prediction",
            "",
        ),
        ("dbc:metric=0,reward_prediction=0", "self_prediction", ""),
    ],
)
def test_which_losses_reach_the_encoder(given, trains_encoder, leaves_encoder):
    encoder, auxiliary = attach(given)
    observations, actions, rewards, after = transitions()
    terms = auxiliary.models.terms(auxiliary.encode(observations, after), actions, rewards)
    assert terms.keys() == {*trains_encoder.split(), *leaves_encoder.split()}
    assert {name for name in terms if reaches(terms[name], encoder)} == set(trains_encoder.split())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("deepmdp", {"self_prediction"}),
        ("dbc", {"self_prediction", "reward_prediction"}),
        ("simsr:self_prediction=0", {"transition"}),
    ],
)
def test_which_losses_reach_the_transition_model(given, expected):
    _, auxiliary = attach(given)
    observations, actions, rewards, after = transitions()
    terms = auxiliary.models.terms(auxiliary.encode(observations, after), actions, rewards)
    assert {name for name in terms if reaches(terms[name], auxiliary.models.transition)} == expected


@pytest.mark.parametrize("name", LEARNED)
def test_no_gradient_flows_through_the_next_observation(name):
    observations, actions, rewards, after = transitions()
    attach(name)[1].loss(observations, actions, rewards, after.requires_grad_()).backward()
    assert after.grad is None


@pytest.mark.parametrize("value", [0.0, 1.0])
@pytest.mark.parametrize("name", LEARNED)
def test_identical_latents_give_finite_gradients(name, value):
    encoder, auxiliary = attach(name)
    nn.init.zeros_(encoder[0].weight)
    nn.init.constant_(encoder[0].bias, value)
    auxiliary.update_target(1.0)
    auxiliary.loss(*transitions()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


@pytest.mark.parametrize(
    "distance", [o.euclidean_distance, lambda x, y: o.gaussian_distance(x, x, y, y)]
)
def test_roots_have_finite_gradients_at_zero(distance):
    x = torch.ones(1, 2, requires_grad=True)
    assert torch.autograd.grad(distance(x, torch.ones(1, 2)), x)[0].tolist() == [[0, 0]]


def test_the_auxiliary_owns_its_target_but_not_the_encoder():
    encoder = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    auxiliary = Auxiliary(o.OBJECTIVES["mico"], encoder, 4, 2).train()
    assert not set(auxiliary.parameters()) & set(encoder.parameters())
    assert not auxiliary.target.training
    before = auxiliary.target[0].bias.clone()
    encoder(torch.randn(8, 3))
    encoder[0].bias.data += 1
    auxiliary.update_target()
    torch.testing.assert_close(auxiliary.target[0].bias, before + 0.05)
    assert torch.equal(auxiliary.target[1].running_mean, encoder[1].running_mean)


@pytest.mark.parametrize(
    ("kind", "pixels", "expected"),
    [
        ("default", False, [600, -200]),
        ("default", True, [1, -1]),
        ("none", True, [600, -200]),
        ("layernorm", False, [1, -1]),
        ("l2", True, [3 / 10**0.5, -1 / 10**0.5]),
        ("max-norm", False, [75, -25]),
        ("max-norm", True, [1, -1]),
        ("layernorm+max-norm", False, [1, -1]),
    ],
)
def test_normalisations(kind, pixels, expected):
    layer = normalisation(resolve(f"mico:normalisation={kind}"), 2, action_repeat=2, pixels=pixels)
    assert layer(torch.tensor([[600.0, -200.0]]))[0].tolist() == pytest.approx(expected)


def test_zero_rewards_collapse_the_features():
    encoder, auxiliary = attach("mico:transition_weight=0")
    optimizer = torch.optim.Adam(encoder.parameters(), 0.05, betas=(0.5, 0.9))
    observations, actions, rewards, after = transitions()
    assert not collapsed(encoder(observations))
    for _ in range(300):
        optimizer.zero_grad()
        auxiliary.loss(observations, actions, 0 * rewards, after).backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.98
        auxiliary.update_target(1.0)
    assert collapsed(encoder(observations))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("simsir", "Did you mean simsr"),
        ("mico:selfprediction=1", "Did you mean self_prediction"),
        ("mico:normalisation=layer", "Did you mean layernorm"),
        ("mico:self_prediction=-1", "at least 0"),
        ("mico:layernorm", "name:key=value"),
        ("mico:successor=gaussian", "needs a transition_distance"),
        ("math:pi", "not a regret.objectives.Objective"),
        (3, "name or an Objective"),
    ],
)
def test_mistakes_in_a_name(given, message):
    with pytest.raises(InputError, match=message):
        resolve(given)


def test_the_manual_s_own_metric_learns_the_reward_gap(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "metric-learning.md").read_text()
    (code,) = re.findall(r"```python\n(# my_metric.py.*?)```", manual, re.DOTALL)
    (tmp_path / "my_metric.py").write_text(code)
    encoder, auxiliary = attach(f"{tmp_path}/my_metric.py:CHEBYSHEV:transition_weight=0")
    optimizer = torch.optim.Adam([*encoder.parameters(), *auxiliary.models.parameters()], 0.02)
    for _ in range(150):
        observations, actions, _, after = transitions(64)
        optimizer.zero_grad()
        auxiliary.loss(observations, actions, observations[:, 0], after).backward()
        optimizer.step()
    paid, *unpaid = encoder[0].weight.abs().amax(0).tolist()
    assert paid == pytest.approx(1, abs=0.2)
    assert max(unpaid) < 0.3
