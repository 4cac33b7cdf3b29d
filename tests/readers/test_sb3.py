import io
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from readers.helpers import Pictures, assert_close, cartpole, observations, pendulum, proved
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

from regret._agent import as_batch
from regret._base.errors import InputError
from regret._environments.source import resolve
from regret._readers import list_cuts, load

SMALL_CNN = {"features_extractor_kwargs": {"features_dim": 8}}
lake = partial(gym.make, "FrozenLake-v1")


def build(algorithm, env, network=None, **settings):
    """An untrained model whose actions nonetheless depend on what it sees."""
    policy = "CnnPolicy" if network is SMALL_CNN else "MlpPolicy"
    settings |= {"buffer_size": 1} if algorithm in (DQN, SAC) else {}
    model = algorithm(policy, env, policy_kwargs=dict(network or {}), seed=0, **settings)
    if algorithm in (PPO, A2C):
        nn.init.normal_(model.policy.action_net.weight)
    return model


def greedy(agent, seen, space):
    output = agent(seen).detach().numpy()
    return output.argmax(-1) if space.shape == () else output.clip(space.low, space.high)


def write_run(folder, model, config):
    """A folder as the RL Zoo leaves it."""
    (folder / "Env-v0").mkdir()
    (folder / "Env-v0" / "config.yml").write_text(config)
    model.save(folder / "Env-v0.zip")
    model.save(folder / "best_model.zip")


@pytest.mark.parametrize(
    ("algorithm", "make_env", "network", "settings"),
    [
        (PPO, cartpole, {"net_arch": {"pi": [8, 6], "vf": [4]}, "activation_fn": nn.ELU}, {}),
        (PPO, pendulum, {"log_std_init": -1, "share_features_extractor": False}, {}),
        (PPO, pendulum, {"squash_output": True, "full_std": False}, {"use_sde": True}),
        (PPO, lake, {}, {}),
        (PPO, Pictures, SMALL_CNN, {}),
        (A2C, pendulum, {}, {"use_sde": True}),
        (A2C, partial(Pictures, (1, 36, 36)), SMALL_CNN, {}),
        (DQN, cartpole, {"net_arch": [8]}, {}),
        (DQN, Pictures, SMALL_CNN, {}),
        (SAC, pendulum, {"net_arch": [8, 8]}, {}),
        (SAC, pendulum, {"net_arch": {"pi": [8], "qf": [4]}}, {"use_sde": True}),
    ],
)
def test_zips_and_live_models_act_as_sb3_does(algorithm, make_env, network, settings, tmp_path):
    model, seen = build(algorithm, make_env(), network, **settings), observations(make_env, 20)
    model.save(tmp_path / "model")
    expected = model.predict(seen.numpy(), deterministic=True)[0]
    earliest = list_cuts(model)[0].name
    for source, cut in [(tmp_path / "model.zip", None), (model, earliest)]:
        agent = proved(source, make_env, cut=cut)
        np.testing.assert_allclose(greedy(agent, seen, model.action_space), expected, atol=1e-5)
        assert agent._origin["algorithm"] == algorithm.__name__
        assert agent.decision.q_values == (algorithm is DQN)


@pytest.mark.parametrize("use_sde", [False, True])
@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_continuous_heads_have_the_originals_spread(algorithm, use_sde):
    model, seen = build(algorithm, pendulum(), use_sde=use_sde), observations(pendulum)
    actor = getattr(model.policy, "actor", model.policy)
    actor(seen)  # This leaves a distribution with gradients in the model, as training does.
    normal = actor.action_dist.distribution
    expected = normal.mean + normal.stddev
    agent = proved(model, pendulum)
    drawn = agent.decision.sample(agent.recognition(seen), torch.ones(5, 1))
    assert_close(drawn, 2 * expected.tanh() if algorithm is SAC else expected)
    assert model.policy.training


def normalized(venv):
    venv = VecNormalize(venv, training=False, clip_obs=2)
    venv.obs_rms.mean += 0.05
    venv.obs_rms.var *= 0.01
    return venv


def stacked(venv):
    return VecFrameStack(venv, 3)


@pytest.mark.parametrize(
    ("make_env", "wrappers", "kind"),
    [
        (cartpole, [normalized, stacked], "zoo"),
        (cartpole, [normalized, stacked], "live"),
        (cartpole, [stacked, normalized], "live"),
        (cartpole, [stacked], "zip"),
        (partial(Pictures, (36, 40, 1)), [stacked], "zip"),
        (partial(Pictures, (3, 36, 40)), [stacked], "zip"),
    ],
)
def test_statistics_and_stacking_follow_sb3_from_the_first_step(make_env, wrappers, kind, tmp_path):
    venv = DummyVecEnv([make_env])
    for wrap in wrappers:
        venv = wrap(venv)
    model = build(PPO, venv, None if make_env is cartpole else SMALL_CNN)
    if kind == "zoo":
        write_run(tmp_path, model, "frame_stack: 3\nnormalize: \"{'norm_reward': False}\"")
        model.get_vec_normalize_env().save(tmp_path / "Env-v0" / "vecnormalize.pkl")
    elif kind == "zip":
        model.save(tmp_path / "model.zip")
    agent = proved(model if kind == "live" else tmp_path, make_env)
    env = agent.recognition.wrap(make_env())
    for seed in (1, 2):
        venv.seed(seed)
        theirs, ours = venv.reset(), env.reset(seed=seed)[0]
        for _ in range(4):
            expected = model.policy.get_distribution(model.policy.obs_to_tensor(theirs)[0])
            assert_close(agent(as_batch([ours])).log_softmax(-1), expected.distribution.logits)
            assert ours in env.observation_space
            theirs, ours = venv.step(np.array([1]))[0], env.step(1)[0]


def test_atari_agents_run_on_raw_screens(tmp_path):
    model = build(A2C, Pictures((4, 84, 84)), SMALL_CNN)
    config = "env_wrapper: [stable_baselines3.common.atari_wrappers.AtariWrapper]\nframe_stack: 4"
    write_run(tmp_path, model, config)
    freeway = resolve("ale_py:FreewayNoFrameskip-v4").make
    env = proved(tmp_path, freeway).recognition.wrap(freeway())
    env.reset(seed=0)
    before = env.unwrapped.ale.getEpisodeFrameNumber()
    shown = env.step(0)[0]
    assert shown.shape == (84, 84, 4)
    assert env.unwrapped.ale.getEpisodeFrameNumber() == before + 4
    assert shown[..., -1].mean() == pytest.approx(
        env.unwrapped.ale.getScreenGrayscale().mean(), 0.02
    )
    with pytest.raises(InputError, match="NoFrameskip"):
        load(tmp_path, make_env=resolve("ale_py:ALE/Freeway-v5").make)


def test_a_custom_extractor_needs_trust_and_can_be_cut_inside(tmp_path):
    class Extractor(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 6)
            self.first, self.second = nn.Linear(4, 8), nn.Linear(8, 6)

        def forward(self, x):
            return self.second(self.first(x * 3).relu())

    model = build(PPO, cartpole(), {"features_extractor_class": Extractor})
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="--trust-pickle"):
        load(tmp_path / "model.zip")
    agent = proved(tmp_path / "model", cartpole, trust_pickle=True, cut="features_extractor.first")
    seen = observations(cartpole)
    assert_close(agent.recognition(seen), model.policy.features_extractor.first(seen * 3))


def test_layers_that_older_versions_shared_with_the_critic(tmp_path):
    model = build(PPO, cartpole(), {"net_arch": [8, 6]})
    model.save(tmp_path / "new")
    old, weights = io.BytesIO(), model.policy.state_dict()
    names = {key: key.replace("policy_net.0", "shared_net.0") for key in weights}
    torch.save({new.replace("_net.2", "_net.0"): weights[key] for key, new in names.items()}, old)
    with (
        zipfile.ZipFile(tmp_path / "new.zip") as new,
        zipfile.ZipFile(tmp_path / "old", "w") as out,
    ):
        out.writestr("data", new.read("data"))
        out.writestr("policy.pth", old.getvalue())
    seen = observations(cartpole)
    assert_close(load(tmp_path / "old")(seen), load(model)(seen))


def test_mistakes_get_a_message(tmp_path):
    write_run(tmp_path, build(PPO, cartpole()), "normalize: true")
    with pytest.raises(InputError, match=r"vecnormalize.pkl is missing.*--obs-stats"):
        load(tmp_path)
    (tmp_path / "Env-v0" / "config.yml").write_text("env_wrapper: [{my.History: {horizon: 2}}]")
    with pytest.raises(InputError, match=r"observe Box\(4,\).*Box\(3,\).*my.History"):
        load(tmp_path, make_env=pendulum)
    with pytest.raises(InputError, match=r"no weights up to.*mlp_extractor.policy_net"):
        load(tmp_path, cut="features_extractor")
    np.savez(tmp_path / "other.npz", mean=np.zeros(2), var=np.ones(2))
    with pytest.raises(InputError, match=r"statistics have the shape \(2,\)"):
        load(tmp_path, obs_stats=tmp_path / "other.npz")
