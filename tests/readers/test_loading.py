"""Plain modules as the public calls take them: behind a prefilter, or with no head."""

import json

import pytest
import torch
from runs.helpers import command, decompose
from runs.toys import Signs
from torch import nn

import regret
from regret._api.inspection import inspect

BRIEF = {"test": None, "seeds": 1, "protocol": "paper", "head_steps": 64}
# Its hidden layer sees the noise and its output does not. That is as wide as CartPole's actions.
SCRIPT = """
import torch

encoder = torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Linear(6, 2))
with torch.no_grad():
    for layer in encoder:
        torch.nn.init.eye_(layer.weight)
"""


def sign_only(observations):
    return observations[:, :1]


def reads_the_sign():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 2, bias=False))
    model.load_state_dict({"0.weight": torch.ones(1, 1), "1.weight": torch.tensor([[-50], [50.0]])})
    return model


def test_a_prefilter_may_change_the_shape_that_a_trained_network_sees():
    (result,) = decompose(agent=reads_the_sign(), prefilter=sign_only, cut="all", **BRIEF)
    assert result.summary["V_train"]["mean"] == 5
    assert (
        inspect(reads_the_sign(), Signs, {"prefilter": sign_only, "episodes": 2})["mean_return"]
        == 5
    )


def test_a_module_with_no_head_has_a_denoising_factor_and_can_be_inspected():
    encoder = nn.Linear(4, 3)
    nn.init.zeros_(encoder.weight[:, 2:])
    shift = "gaussian-dimensions:dimensions=2"
    assert regret.denoising_factor(encoder, Signs, shift=shift, episodes=2) == pytest.approx(1)
    facts = inspect(encoder, Signs, {"shift": shift})
    assert (facts["mean_return"], facts["cuts"][0]["width"]) == (None, 3)


def test_an_encoder_as_wide_as_the_actions_is_not_cut_like_an_agent(tmp_path):
    (script := tmp_path / "mine.py").write_text(SCRIPT)
    line = "denoising --env CartPole-v1 --shift gaussian-dimensions:dimensions=2 --episodes 1"
    measured = command(*line.split(), "--json", "--encoder", f"{script}:encoder")
    assert json.loads(measured.stdout)["DF"] == pytest.approx(1, abs=1e-4)


def test_loading_a_retrained_head_leaves_the_callers_modules_as_they_were(tmp_path):
    agent = regret.Agent(nn.Linear(2, 3), nn.Linear(3, 2))
    decompose(tmp_path, agent=agent, **BRIEF)
    regret.load_agent(agent, head=tmp_path / "heads" / "seed-0.safetensors")
    assert all(part.training for part in agent.modules())
