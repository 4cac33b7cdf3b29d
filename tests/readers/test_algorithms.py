"""Whole episodes of every SB3 and sb3-contrib algorithm, against the library's own `predict`."""

import io
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from readers.helpers import Recorder, cartpole, observations, proved
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import regret
from regret._base.errors import InputError
from regret._readers import inspect, list_cuts, load

VECTOR = spaces.Box(-3, 3, (3,))
LOPSIDED = spaces.Box(np.float32([0, -4]), np.float32([10, -1]))
THREE, PARTS, SWITCHES = spaces.Discrete(3), spaces.MultiDiscrete([3, 2]), spaces.MultiBinary(3)
ENTRIES = spaces.Dict(
    [("z", VECTOR), ("a", spaces.Discrete(4)), ("m", spaces.MultiDiscrete([2, 3]))]
)
PICTURED = spaces.Dict(view=spaces.Box(0, 255, (36, 40, 3), np.uint8), speed=VECTOR)
OFF_POLICY = {"buffer_size": 50, "learning_starts": 4, "batch_size": 4, "train_freq": 4}
ON_POLICY = {"n_steps": 8, "batch_size": 8}


class Masked(Recorder):
    def action_masks(self):
        sizes = getattr(self.action_space, "nvec", [3] if self.action_space == THREE else [2] * 3)
        return np.concatenate([np.arange(size) != self.steps % 4 for size in sizes])


def own_return(model, env, seed):
    env.seed(seed)
    observation, state, total, over = env.reset(), None, 0.0, [False]
    while not over[0]:
        masks = isinstance(model, MaskablePPO)
        masks = {"action_masks": env.env_method("action_masks")[0]} if masks else {}
        action, state = model.predict(observation, state, deterministic=True, **masks)
        observation, reward, over, _ = env.step(action)
        total += reward[0]
    return total


def assert_plays_alike(model, make_env, *sources):
    for name, weight in model.policy.named_parameters():  # So that what it sees matters.
        if "cnn" not in name:
            torch.nn.init.normal_(
                weight, std=0.01 if "bias" in name else 0.7, generator=torch.manual_seed(len(name))
            )
    expected = [own_return(model, model.get_env(), seed) for seed in range(3)]
    assert len(set(expected)) > 1
    for source in sources:
        source = source() if callable(source) else source
        found = regret.evaluate(source, make_env, episodes=3, num_envs=2, actions="greedy")
        np.testing.assert_allclose(found, expected, atol=1e-3)


def saved(model, folder):
    model.save(folder / "model")
    return folder / "model.zip"


@pytest.mark.parametrize(
    ("algorithm", "policy", "make_env", "settings"),
    [
        (TD3, "MlpPolicy", partial(Recorder, acted=LOPSIDED), OFF_POLICY),
        (DDPG, "MlpPolicy", partial(Recorder, acted=LOPSIDED), OFF_POLICY),
        (TQC, "MlpPolicy", partial(Recorder, acted=LOPSIDED), OFF_POLICY | {"use_sde": True}),
        (CrossQ, "MlpPolicy", partial(Recorder, acted=LOPSIDED), OFF_POLICY),
        (QRDQN, "MlpPolicy", Recorder, OFF_POLICY),
        (TRPO, "MlpPolicy", partial(Recorder, acted=LOPSIDED), ON_POLICY),
        (ARS, "MlpPolicy", partial(Recorder, acted=LOPSIDED), {"n_delta": 1}),
        (ARS, "LinearPolicy", Recorder, {"n_delta": 1}),
        (RecurrentPPO, "MlpLstmPolicy", Recorder, ON_POLICY),
        (
            RecurrentPPO,
            "MultiInputLstmPolicy",
            partial(Recorder, spaces.Dict(a=THREE, z=VECTOR), VECTOR),
            ON_POLICY,
        ),
        (MaskablePPO, "MlpPolicy", Masked, ON_POLICY),
        (MaskablePPO, "MlpPolicy", partial(Masked, acted=PARTS), ON_POLICY),
        (MaskablePPO, "MlpPolicy", partial(Masked, acted=SWITCHES), ON_POLICY),
        (PPO, "MlpPolicy", partial(Recorder, PARTS, SWITCHES), ON_POLICY),
        (A2C, "MlpPolicy", partial(Recorder, SWITCHES, PARTS), {}),
        (DQN, "MultiInputPolicy", partial(Recorder, ENTRIES), OFF_POLICY),
        (SAC, "MultiInputPolicy", partial(Recorder, PICTURED, VECTOR), OFF_POLICY),
    ],
)
def test_a_trained_model_plays_as_under_its_library(
    algorithm, policy, make_env, settings, tmp_path
):
    network = {} if policy == "LinearPolicy" else {"net_arch": [8, 6]}
    network |= {"lstm_hidden_size": 5, "n_lstm_layers": 2} if "Lstm" in policy else {}
    model = algorithm(policy, make_env(), policy_kwargs=network, seed=0, **settings).learn(8)
    assert_plays_alike(model, make_env, partial(saved, model, tmp_path), model)
    assert inspect(tmp_path)["algorithm"] == algorithm.__name__


def test_an_agent_trained_with_her(tmp_path):
    make_env = partial(BitFlippingEnv, 4, continuous=True, max_steps=6)
    settings = OFF_POLICY | {"learning_starts": 8, "policy_kwargs": {"net_arch": [8]}, "seed": 0}
    model = TQC("MultiInputPolicy", make_env(), replay_buffer_class=HerReplayBuffer, **settings)
    agent = regret.load_agent(saved(model.learn(12), tmp_path), env=make_env)
    for seed in range(5):
        seen = make_env().reset(seed=seed)[0]
        packed = torch.tensor(spaces.flatten(model.observation_space, seen)[None]).float()
        expected = model.predict(seen, deterministic=True)[0]
        np.testing.assert_allclose(agent(packed).detach()[0], expected, atol=1e-5)


def test_entries_keep_their_statistics_and_stacks_in_any_order(tmp_path):
    seen = spaces.Dict([("z", VECTOR), ("a", LOPSIDED)])
    scaled = VecNormalize(DummyVecEnv([lambda: Recorder(seen)]), norm_obs_keys=["a"], clip_obs=1)
    model = PPO("MultiInputPolicy", VecFrameStack(scaled, 2), seed=0, **ON_POLICY).learn(8)
    scaled.training = scaled.norm_reward = False
    scaled.save(tmp_path / "vec_normalize.pkl")
    (tmp_path / "config.yml").write_text("normalize: true\nframe_stack: 2")

    def reordered():
        space = spaces.Dict([("a", LOPSIDED), ("z", VECTOR)])
        return gym.wrappers.TransformObservation(Recorder(seen), lambda shown: shown, space)

    assert_plays_alike(model, reordered, partial(saved, model, tmp_path), model)


def test_a_recurrent_policy_is_cut_at_its_lstm_or_after_and_proved_with_its_state():
    model = RecurrentPPO("MlpLstmPolicy", Recorder(), policy_kwargs={"lstm_hidden_size": 5}, seed=0)
    cuts = [(cut.name, cut.width) for cut in list_cuts(model)]
    assert (cuts[0], cuts[-1]) == (("lstm_actor", 5), ("mlp_extractor.policy_net", 64))
    assert_plays_alike(model, Recorder, lambda: regret.load_agent(model, cut="lstm_actor"))
    forgetful = load(model)
    forgetful.recognition.encoder.memory.core.weight_hh_l0.data.zero_()
    with pytest.raises(InputError, match="does not give the original's actions"):
        forgetful._prove(forgetful, Recorder())


def test_a_linear_policy_of_any_age_is_all_head(tmp_path):
    model = ARS("LinearPolicy", cartpole(), zero_policy=False)
    torch.save({"action_net.weight": model.policy.action_net[0].weight}, weights := io.BytesIO())
    with (
        zipfile.ZipFile(saved(model, tmp_path)) as new,
        zipfile.ZipFile(tmp_path / "old", "w") as old,
    ):
        old.writestr("data", new.read("data"))
        old.writestr("policy.pth", weights.getvalue())
    agent, seen = proved(tmp_path / "old", cartpole), observations(cartpole)
    assert torch.equal(agent.recognition(seen), seen)
    assert "only the normaliser" in agent._origin["notes"][0]


@pytest.mark.parametrize(
    ("trained", "met", "message"),
    [
        (VECTOR, spaces.Box(0, 10, (3,)), "bounds.*RescaleAction"),
        (spaces.Discrete(3, start=-1), spaces.Discrete(3, start=-1), "ignores that start"),
        (PARTS, spaces.MultiDiscrete([2, 3]), "environment that it was trained in"),
    ],
)
def test_actions_that_would_mean_something_else_are_refused(trained, met, message):
    loaded = regret.load_agent(A2C("MlpPolicy", Recorder(acted=trained)))
    with pytest.raises(InputError, match=message):
        regret.evaluate(loaded, partial(Recorder, acted=met), episodes=2)
