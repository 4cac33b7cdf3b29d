"""The torch losses against values worked out on paper, and the NumPy gradients against them."""

import math

import pytest
import torch
from torch import nn, tensor

from regret._base.settings import PPO
from regret._learning.by_hand.losses import Accelerated
from regret._learning.losses import (
    double_q_target,
    imitation_loss,
    ppo_loss,
    squared_error,
    td_loss,
)
from regret._learning.weights import FlatWeights


def test_ppo_clips_only_a_ratio_that_moved_the_way_of_its_advantage():
    ratios, advantages = tensor([2, 0.5, 2, 0.5]), tensor([1.0, 1, -1, -1])
    given = torch.zeros(4), torch.full((4,), 2.0), tensor(3.0)
    loss = ppo_loss(ratios.log(), advantages, *given, PPO(value_scale=0.5, entropy_scale=0.1))
    assert loss == pytest.approx(-(1.2 + 0.5 - 2 - 0.8) / 4 + 0.5 * 4 - 0.1 * 3)


def test_the_online_network_picks_an_allowed_action_and_the_target_values_it():
    online, target = tensor([[9.0, 2, 1]]), tensor([[10.0, 20, 30]])
    allowed = tensor([[False, True, True]])
    assert double_q_target(tensor([1.0]), tensor([0.5]), online, target, allowed) == 11


def test_the_other_losses():
    assert td_loss(tensor([[1.0, 5]]), tensor([1]), tensor([2.0])) == 4.5
    assert squared_error(tensor([[1.0, 5]]), tensor([[0.0, 1]]), tensor([1.0, 2])) == 2.5
    uniform = imitation_loss(torch.zeros(1, 5), tensor([[1.0, 0, 0, 0, 1]]), [2, 3])
    assert uniform == pytest.approx(math.log(6))


@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.parametrize("loss", [td_loss, squared_error, imitation_loss])
def test_an_accelerated_gradient_equals_autograds(loss, hooked):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.SiLU(), nn.Linear(8, 5))
    if hooked:
        network[0].register_forward_hook(lambda module, inputs, output: 2 * output)
    inputs, offset, drawn = torch.randn(9, 3), torch.randn(9, 5), torch.randn(9, 5)
    given = {
        td_loss: (torch.randint(5, (9,)), drawn[:, 0]),
        squared_error: (drawn, torch.rand(5) + 1),
        imitation_loss: (torch.cat([p.softmax(1) for p in drawn.split([2, 3], 1)], 1), [2, 3]),
    }[loss]
    weights = list(network.parameters())
    expected = torch.autograd.grad(loss(network(inputs) + offset, *given), weights)
    FlatWeights(weights)
    accelerated = Accelerated(network)
    accelerated.backward(loss, inputs, *given, offset=offset)
    torch.testing.assert_close([weight.grad for weight in weights], expected)
    torch.testing.assert_close(accelerated(inputs), network(inputs).detach())
