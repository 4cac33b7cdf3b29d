"""Networks that run in NumPy, against torch and autograd."""

import pytest
import torch
from gradients import assert_like_autograd
from gymnasium import spaces
from torch import nn

from regret._agent import Decision, Recognition
from regret._agent.chain import Chain, numpy_forward
from regret._agent.layers import Affine, Standardize
from regret._agent.networks import Critic, build_decision
from regret._learning.q_learning import _Dueling
from regret._searches.adapted import adapted
from regret._searches.refine import Residual
from regret._searches.regression import Regression
from regret._spaces.actions import actions_of


def scaler():
    layer = Standardize(4)
    layer.update(0.3 * torch.randn(50, 4))  # So that some inputs are clipped.
    return layer


def hooked():
    layer = nn.Linear(4, 4)
    layer.register_forward_hook(lambda module, inputs, output: 2 * output)
    return layer


class Doubled(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


def normalised():
    layer = nn.LayerNorm(4)
    for weight in layer.parameters():
        nn.init.normal_(weight)
    return layer


def regression():
    layer, inputs = Regression(4, 4), 3 * torch.randn(50, 4)
    layer.fit(inputs, inputs.sin(), 20)
    return layer


def behind_a_map():
    actions = actions_of(spaces.Discrete(3))
    head = adapted(build_decision(4, (8,), actions), actions, before=regression()).head
    head.sharpness.fill_(3)
    return head


PLAIN = {
    "regression": regression,
    "adapted": behind_a_map,
    "dueling": lambda: nn.Sequential(nn.Linear(4, 4), _Dueling()),
    "recognition": lambda: Recognition(nn.Sequential(scaler(), nn.Linear(4, 5), nn.Tanh())),
    "policy": lambda: build_decision(4, (8, 6), actions_of(spaces.Discrete(3)), scaler()).head,
    "real actions": lambda: build_decision(4, (), actions_of(spaces.Box(-2, 3, (2,)))).head,
    "value": lambda: Critic(4, (8,)).layers,
    "activations": lambda: nn.Sequential(
        *(nn.ReLU(), nn.Linear(4, 5), nn.LeakyReLU(0.2), nn.Tanh(), nn.Linear(5, 3), nn.SiLU())
    ),
    "normalised": lambda: nn.Sequential(nn.Linear(4, 4), normalised(), Affine(torch.rand(4))),
    "large": lambda: nn.Sequential(nn.Linear(4, 400), nn.Tanh(), nn.Linear(400, 400)),
    "no bias": lambda: nn.Sequential(nn.Flatten(), nn.Linear(4, 4, bias=False)),
    "shared": lambda: nn.Sequential(twice := nn.Linear(4, 4), nn.Tanh(), twice),
    "half frozen": lambda: nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.Linear(4, 2)),
}
MIXED = {
    "hook": lambda: nn.Sequential(nn.Linear(4, 4), hooked(), nn.Tanh()),
    "subclass": lambda: nn.Sequential(Doubled(4, 4), nn.Tanh(), nn.Linear(4, 2)),
    "in place": lambda: nn.Sequential(nn.ELU(inplace=True), nn.Linear(4, 4), nn.GELU()),
}


@pytest.mark.parametrize("name", [*PLAIN, *MIXED])
@pytest.mark.parametrize("input_gradient", [False, True])
def test_outputs_and_gradients_equal_autograds(name, input_gradient):
    torch.manual_seed(0)
    module, inputs = (PLAIN | MIXED)[name](), 2 * torch.randn(20, 4)
    chain = Chain(module, input_gradient=input_gradient)
    assert chain.by_hand == (name in PLAIN)
    assert_like_autograd(chain, inputs.numpy().copy(), module, inputs)


def test_a_residual_head_equals_autograds():
    torch.manual_seed(0)
    head, inputs = Residual(Decision(nn.Linear(4, 3)), PLAIN["policy"](), None), torch.randn(9, 4)
    head.gain.fill_(0.5), head.sharpness.fill_(3)
    assert_like_autograd(Chain(head), inputs.numpy().copy(), head, inputs)


@pytest.mark.parametrize("name", [*PLAIN, *MIXED])
def test_the_numpy_forward_is_the_same_function_and_is_left_as_it_was(name):
    torch.manual_seed(0)
    module, inputs = (PLAIN | MIXED)[name](), torch.randn(20, 4)
    with numpy_forward(module), numpy_forward(module):
        assert module(inputs.clone()).requires_grad
        with torch.no_grad():
            next(module.parameters()).add_(1)
            quick = module(inputs.clone())
    assert not any("forward" in vars(part) for part in module.modules())
    torch.testing.assert_close(quick, module(inputs.clone()).detach())


def test_the_layers_inside_a_user_s_module_are_left_to_torch():
    class Functional(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(4, 4, bias=False))

        def forward(self, inputs):
            return torch.func.functional_call(self.net, {"0.weight": torch.eye(4)}, inputs)

    recognition, inputs = Recognition(Functional()), torch.randn(3, 4)
    with torch.no_grad(), numpy_forward(recognition):
        assert torch.equal(recognition(inputs), inputs)
