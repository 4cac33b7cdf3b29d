"""Placement, with tensors that only pretend to be on another device. No GPU is used."""

import pytest
import torch
from readers.helpers import cartpole, proved
from torch import nn
from torch._subclasses import FakeTensorMode

from regret._agent import Agent
from regret._base.modules import Function
from regret._readers.copies import own_copy


class Pretence(FakeTensorMode):
    def __deepcopy__(self, memo):
        return self


class KnowsItsDevice(nn.Module):
    def __init__(self, device="meta"):
        super().__init__()
        self.device, self.scale = device, torch.ones(4, device=device)
        self.one, self.two = nn.Linear(4, 8, device=device), nn.Linear(8, 2, device=device)

    def forward(self, x):
        return self.two(
            self.one(x.to(self.device) * self.scale) + torch.ones(8, device=self.device)
        )


def test_a_class_is_built_on_the_cpu_and_follows_its_agent():
    agent = proved(KnowsItsDevice, cartpole).to("meta")
    assert agent(torch.ones(3, 4, device="meta")).device.type == "meta"


def test_a_copy_of_a_module_elsewhere_runs_on_the_cpu():
    with Pretence():
        model = KnowsItsDevice()
        model.one, model.two = nn.ZeroPad1d(2), nn.Identity()  # Pretend weights cannot be moved.
        assert own_copy(model)(torch.ones(3, 4)).device.type == "cpu"
    assert model.device == "meta"


@pytest.mark.parametrize(("home", "away"), [("cpu", "meta"), ("meta", "cpu"), ("meta", "meta")])
def test_a_function_runs_where_its_tensors_are(home, away):
    with Pretence(), torch.no_grad():
        layer, matrix = nn.Linear(4, 8, device=home), torch.ones(8, 2, device=home)
        agent = Agent(lambda x: layer(x), Function(lambda z: z @ matrix)).to(away)
        assert agent(torch.ones(3, 4, device=away)).device.type == away
