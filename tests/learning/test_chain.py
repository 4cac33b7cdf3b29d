"""Networks that run in NumPy, against torch and autograd."""

import functools
from contextlib import ExitStack
from unittest.mock import patch

import pytest
import torch
from gradients import assert_like_autograd
from gymnasium import spaces
from torch import nn
from torch.nn.modules import module as every_module

from regret._agent import Decision, Recognition
from regret._agent.chain import Chain, numpy_forward, wholly_by_hand
from regret._agent.layers import Affine, Standardize
from regret._agent.networks import Critic, build_decision
from regret._learning.q_learning import _Dueling
from regret._searches.adapted import adapted
from regret._searches.refine import Residual
from regret._searches.regression import Regression
from regret._spaces.actions import actions_of
from regret.objectives._models import MaxNorm, UnitLength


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
    "unit length": lambda: nn.Sequential(nn.Linear(4, 4), UnitLength()),
    "max-norm": lambda: nn.Sequential(nn.Linear(4, 4), MaxNorm(3.0)),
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


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("input_gradient", [False, True])
def test_outputs_and_gradients_equal_autograds(name, input_gradient):
    torch.manual_seed(0)
    module, inputs = PLAIN[name](), 2 * torch.randn(20, 4)
    chain = wholly_by_hand(module, input_gradient=input_gradient)
    assert_like_autograd(chain, inputs.numpy().copy(), module, inputs)


@pytest.mark.parametrize("kept", [nn.Linear, Doubled])
def test_a_residual_head_equals_autograds(kept):
    torch.manual_seed(0)
    head, inputs = Residual(Decision(kept(4, 3)), PLAIN["policy"](), None), torch.randn(9, 4)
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


def doubling(function):
    return functools.wraps(function)(lambda *given: 2 * function(*given))


def hook(*_):
    return None


class Watching(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


ALTERATIONS = {
    "forward hook": lambda layer: layer.register_forward_hook(hook),
    "forward pre-hook": lambda layer: layer.register_forward_pre_hook(hook),
    "backward hook": lambda layer: layer.register_full_backward_hook(hook),
    "backward pre-hook": lambda layer: layer.register_full_backward_pre_hook(hook),
    "weight's hook": lambda layer: layer.weight.register_hook(hook),
    "gradient's hook": lambda layer: layer.bias.register_post_accumulate_grad_hook(hook),
    "global hook": lambda _: every_module.register_module_forward_hook(hook),
    "global pre-hook": lambda _: every_module.register_module_forward_pre_hook(hook),
    "own forward": lambda layer: patch.object(layer, "forward", doubling(layer.forward)),
    "own call": lambda layer: patch.object(layer, "_call_impl", doubling(layer._call_impl)),
    "class's forward": lambda _: patch.object(nn.Linear, "forward", doubling(nn.Linear.forward)),
    "class's call": lambda _: patch.object(nn.Linear, "__call__", doubling(nn.Linear.__call__)),
    "function": lambda _: patch.object(nn.functional, "linear", doubling(nn.functional.linear)),
    "autocast": lambda _: torch.autocast("cpu"),
    "function mode": lambda _: Watching(),
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_any_hook_or_replaced_method_switches_numpy_off(name):
    head, inputs = Decision(nn.Sequential(nn.Linear(4, 4), nn.Tanh())), torch.randn(3, 4)
    with torch.no_grad(), ExitStack() as stack:
        stack.enter_context(ALTERATIONS[name](head.head[0]))
        assert wholly_by_hand(head) is None
        expected = head(inputs)
        with numpy_forward(head):
            assert torch.equal(head(inputs), expected)
    assert wholly_by_hand(head)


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
