import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from profiles.toys import BRIEF, FAST, Naming, namer
from runs.helpers import command
from searches.toys import SMALL, Homing, Showing, linear, rotated
from torch import nn

import regret
from regret._api import programs
from regret._runs.ledger import write_requested


def played(act, env, episodes):
    returns = np.zeros(episodes)
    for episode in range(episodes):
        seen, ended = env.reset(seed=episode)[0], False
        while not ended:
            action = act(np.float32([seen]))[0]
            assert env.action_space.contains(action)
            seen, reward, *ends, _ = env.step(action)
            returns[episode], ended = returns[episode] + reward, any(ends)
    return returns.mean()


def test_onnxruntime_alone_earns_the_retrained_value(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    agent = regret.Agent(nn.Sequential(linear(3 * np.eye(3)), nn.Tanh()), linear(-np.eye(3) / 2))
    options = SMALL | {"search": "decode", "control": "none", "optimal": 0, "out": tmp_path}
    result = regret.decompose(Homing, lambda: Showing(Homing(), rotated), agent=agent, **options)
    session = onnxruntime.InferenceSession(
        regret.export(tmp_path, tmp_path / "a.onnx", agent=agent)
    )
    assert os.fsencode(Path(torch.__file__).parent) not in (tmp_path / "a.onnx").read_bytes()
    earned = played(
        lambda x: session.run(None, {"observations": x})[0], Showing(Homing(), rotated), 32
    )
    retrained = result.summary["V_retrained"]
    assert result.summary["V_test"]["high"] < retrained["low"] < earned < retrained["high"]


def test_a_checkpoint_is_found_again_and_the_file_holds_its_best_head(tmp_path):
    regret.decompose(Naming, seeds=1, out=tmp_path / "a", **FAST | {"steps": 2048})
    agent, shift = tmp_path / "a/agents/seed-0.safetensors", "rewire"
    options = BRIEF | {"seeds": 1, "actions": "greedy", "out": tmp_path / "b"}
    result = regret.decompose(Naming, test_shift=shift, agent=agent, **options)
    assert command("export", tmp_path / "b", "--out", tmp_path / "b.pt2").exit_code == 0
    module = torch.export.load(tmp_path / "b.pt2").module()
    earned = played(lambda x: module(torch.tensor(x)).numpy(), regret.shifts.Rewire(Naming()), 48)
    assert result.summary["V_test"]["mean"] < earned == result.summary["V_retrained"]["mean"]


class Forbidding(Naming):
    action_space = gym.spaces.Discrete(3, start=5)

    def action_masks(self):
        return np.array([True, True, False])


def test_a_memory_and_a_mask_are_further_inputs(tmp_path):
    torch.manual_seed(0)
    agent = regret.Agent(regret.Recurrent(nn.GRUCell(3, 4)), nn.Linear(4, 3))
    options = FAST | {"seeds": 1, "actions": "greedy", "out": tmp_path}
    retrained = regret.decompose(Forbidding, agent=agent, **options).retrained_agent()
    with pytest.warns(UserWarning, match="memory|mask"):
        module = torch.export.load(
            regret.export(tmp_path, tmp_path / "a.pt2", agent=agent)
        ).module()
    seen, state = torch.eye(3), torch.zeros(3, 1, 4)
    actions, after = module(seen, state, torch.eye(3, dtype=torch.bool))
    assert actions.tolist() == [5, 6, 7]
    assert torch.allclose(after, retrained.recognition.step(seen, state)[1])


def test_what_would_give_another_agent_is_refused(tmp_path, monkeypatch):
    agent, out = namer(), tmp_path / "a.pt2"
    regret.decompose(Naming, agent=agent, seeds=1, out=tmp_path, **FAST | {"actions": "greedy"})
    silenced = nn.Sequential(agent.decision.head, nn.Threshold(1e9, 0))  # With the same weights.
    for options, said in [
        ({}, "Give --agent again"),
        ({"agent": namer(2)}, "another encoder"),
        ({"agent": agent, "prefilter": torch.neg}, "other features"),
        ({"agent": regret.Agent(agent.recognition, linear(-np.eye(3)))}, "head, which has changed"),
        ({"agent": regret.Agent(agent.recognition, silenced)}, "other outputs"),
        ({"agent": agent, "seed": 3}, "no such seed"),
    ]:
        with pytest.raises(regret.InputError, match=said):
            regret.export(tmp_path, out, **options)
    with pytest.raises(regret.InputError, match=r"must end in \.onnx or \.pt2"):
        regret.export(tmp_path, tmp_path / "a.zip", agent=agent)
    idle = programs.FORMATS[".pt2"]._replace(
        open=lambda content: lambda inputs: [np.zeros(len(inputs["observations"]), int)]
    )
    monkeypatch.setitem(programs.FORMATS, ".pt2", idle)
    with pytest.raises(regret.InputError, match="would act otherwise"):
        regret.export(tmp_path, out, agent=agent)
    assert not out.exists()


class Lamps(Naming):
    """Shows the sign as a red, green or blue lamp in a dark picture, or its negative."""

    observation_space = gym.spaces.Box(0, 255, (18, 18, 3), np.uint8)

    def __init__(self, negative=False):
        super().__init__()
        self.negative = negative

    def reset(self, *, seed=None, options=None):
        return self._shown(super().reset(seed=seed)[0]), {}

    def step(self, action):
        sign, *rest = super().step(action)
        return self._shown(sign), *rest

    def _shown(self, sign):
        picture = np.zeros((18, 18, 3), np.uint8)
        picture[4:9, 4:9] = 100 * sign
        return 255 - picture if self.negative else picture


def test_the_repair_is_stored_loaded_and_exported(tmp_path):
    pytest.importorskip("onnxscript")
    # Every bright picture saturates these features, so no head can help.
    encoder = nn.Sequential(nn.Flatten(), linear(np.tile(np.eye(3), 18 * 18)), nn.Hardtanh())
    agent, negative = regret.Agent(encoder, linear(50 * np.eye(3))), {"negative": True}
    options = BRIEF | {"seeds": 1, "actions": "greedy", "search": "imitate", "out": tmp_path}
    result = regret.decompose(Lamps, test_arg=negative, agent=agent, **options)
    assert result.summary["V_retrained"]["mean"] < 0.6 < 1 == result.summary["V_repaired"]["mean"]
    loaded = regret.load_agent(agent, repair=tmp_path / "repairs/seed-0.safetensors")
    for repaired in (result.repaired_agent(), loaded):
        assert regret.evaluate(
            repaired, Lamps, env_arg=negative, episodes=12, actions="greedy"
        ).all()
    file = regret.export(tmp_path, tmp_path / "a.onnx", agent=agent, repaired=True)
    session = pytest.importorskip("onnxruntime").InferenceSession(file)
    assert played(lambda x: session.run(None, {"observations": x})[0], Lamps(**negative), 12) == 1
    with pytest.raises(regret.InputError, match="head, which has changed"):
        regret.export(tmp_path, file, agent=regret.Agent(encoder, linear(np.eye(3))), repaired=True)
    with pytest.raises(regret.InputError, match="repair="):
        regret.load_result(tmp_path).repaired_agent()


def test_the_repair_of_an_agent_trained_here_needs_nothing_else(tmp_path):
    options = BRIEF | {"seeds": 1, "actions": "greedy", "search": "relabel", "steps": 2048}
    shift, out = "affine:scale=-1", tmp_path / "a.pt2"
    regret.decompose(Naming, test_shift=shift, out=tmp_path, **options)
    repaired = regret.load_result(tmp_path).repaired_agent()
    assert regret.evaluate(repaired, Naming, shift=shift, episodes=12, actions="greedy").all()
    assert command("export", tmp_path, "--repaired", "--out", out).exit_code == 0
    assert torch.export.load(out).module()(-torch.eye(3)).tolist() == [0, 1, 2]
    (tmp_path / "repairs/seed-0.safetensors").replace(tmp_path / "heads/seed-0.safetensors")
    assert "has changed since" in command("export", tmp_path, "--out", out).stderr
    regret.decompose(Naming, test_shift=shift, out=tmp_path, **FAST | {"seeds": 1})
    assert "has no repair" in command("export", tmp_path, "--repaired", "--out", out).stderr


class Camera(Naming):
    """The sign is the colour of a picture, with its channels last."""

    observation_space = gym.spaces.Dict(
        arm=gym.spaces.Box(-1, 1, (2,)), eye=gym.spaces.Box(0, 255, (36, 36, 3), np.uint8)
    )

    def reset(self, *, seed=None, options=None):
        return self._shown(super().reset(seed=seed)[0]), {}

    def step(self, action):
        sign, *rest = super().step(action)
        return self._shown(sign), *rest

    def _shown(self, sign):
        return {"arm": np.zeros(2, np.float32), "eye": np.tile(np.uint8(255 * sign), (36, 36, 1))}


def test_a_dictionary_is_taken_as_the_environment_flattens_it(tmp_path):
    model = pytest.importorskip("stable_baselines3").PPO("MultiInputPolicy", Camera(), seed=0)
    shown = [Camera()._shown(sign) for sign in np.eye(3)]
    with torch.no_grad():  # Make it name each colour.
        features = model.policy.extract_features(
            {k: torch.cat([model.policy.obs_to_tensor(x)[0][k] for x in shown]) for k in shown[0]}
        )
        latents = model.policy.mlp_extractor.forward_actor(features)
        model.policy.action_net.weight.copy_(torch.linalg.pinv(latents).T)
    options = FAST | {"seeds": 1, "actions": "greedy", "head_steps": 8, "episodes": 4}
    regret.decompose(Camera, agent=model, out=tmp_path, **options)
    with pytest.warns(UserWarning, match="entries arm, eye as one flat vector") as notes:
        file = regret.export(tmp_path, tmp_path / "a.pt2", agent=model, env=Camera)
    flat = np.float32([gym.spaces.flatten(Camera.observation_space, each) for each in shown])
    assert torch.export.load(file).module()(torch.tensor(flat)).tolist() == [0, 1, 2]
    assert len(notes) == 1


def test_an_export_replaces_no_file_of_the_users_and_no_input(tmp_path):
    options = FAST | {"seeds": 1, "actions": "greedy", "head_steps": 8}
    regret.decompose(Naming, agent=(agent := namer()), out=tmp_path / "a", **options)
    (tmp_path / "mine.pt2").write_text("Mine")
    with pytest.raises(regret.InputError, match="regret did not write it"):
        regret.export(tmp_path / "a", tmp_path / "mine.pt2", agent=agent)
    for _ in range(2):
        file = regret.export(tmp_path / "a", tmp_path / "a.pt2", agent=agent)
    with pytest.raises(regret.InputError, match="is an input"):
        write_requested({file: b"Other"}, [tmp_path / "a/../a.pt2"])


def test_elimination_stands_in_for_the_solver_that_onnx_lacks():
    slopes = torch.randn(4, 5, 9, generator=torch.Generator().manual_seed(0))
    gram, pull = slopes @ slopes.mT, slopes[..., :1]
    assert torch.allclose(
        programs._eliminated(gram, pull), torch.linalg.solve(gram, pull), atol=1e-5
    )
