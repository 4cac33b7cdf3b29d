"""The heads that are differentiated by hand, against autograd."""

import pytest
import torch
from gymnasium import spaces
from torch import nn

from regret._agent import Decision
from regret._agent.layers import Standardize
from regret._agent.networks import Critic, build_decision
from regret._learning.ppo.heads import AnyHeads, TanhHeads, listing_heads
from regret._learning.ppo.weights import FlatWeights
from regret._spaces.actions import actions_of


@pytest.mark.parametrize("hidden", [(), (8,), (8, 6)])
@pytest.mark.parametrize("frozen", [False, True])
def test_outputs_and_gradients_equal_autograds(hidden, frozen):
    torch.manual_seed(0)
    inputs, slopes = 3 * torch.randn(20, 5), (torch.randn(20, 4), torch.randn(20))
    body, scaler = (nn.Identity(), Standardize(5)) if frozen else (nn.Linear(5, 5), None)
    if frozen:
        scaler.update(inputs)
    parts = (
        build_decision(5, hidden, actions_of(spaces.Discrete(4)), scaler),
        Critic(5, hidden, scaler),
    )
    weights = FlatWeights([*nn.ModuleList([body, *parts]).parameters()])

    def outcome(pair):
        weights.gradient.zero_()
        outputs = pair.forward(body(inputs.clone()), None)
        pair.backward(*slopes)
        return outputs, weights.gradient.clone()

    by_hand = listing_heads(*parts, frozen=frozen)
    assert isinstance(by_hand, TanhHeads)
    torch.testing.assert_close(outcome(by_hand), outcome(AnyHeads(*parts)))


def hooked():
    layer = nn.Linear(4, 4)
    layer.register_forward_hook(lambda module, inputs, output: 2 * output)
    return nn.Sequential(layer)


@pytest.mark.parametrize(
    "decision",
    [
        Decision(nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))),
        Decision(nn.Sequential(nn.Linear(4, 4), nn.Tanh())),
        Decision(nn.Sequential(nn.Linear(4, 4, bias=False))),
        Decision(nn.Sequential(twice := nn.Linear(4, 4), nn.Tanh(), twice)),
        Decision(hooked()),
        Decision(nn.Sequential(nn.Linear(4, 4)), random_actions=0.1),
        Decision(nn.Sequential(Standardize(4), nn.Linear(4, 4))),
    ],
)
def test_any_other_head_is_left_to_autograd(decision):
    assert isinstance(listing_heads(decision, Critic(4, ()), frozen=False), AnyHeads)
