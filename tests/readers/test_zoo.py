"""Folders as the RL Zoo and its model hub leave them."""

import importlib.util
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from minigrid.wrappers import FlatObsWrapper
from readers.helpers import ZOO, Pictures, cartpole, pendulum
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import regret
from regret._base.errors import InputError
from regret._environments.probe import probe
from regret._environments.source import resolve
from regret._method.planning.loading import environment_of, load_agent
from regret._readers.formats.sb3.wrappers import Wrapper
from regret._readers.mismatches import shortfall

TIME = "sb3_contrib.common.wrappers.TimeFeatureWrapper"


def run_folder(folder, name, config="n_envs: 1", env=None, arguments="null"):
    (settings := folder / "Run-v0").mkdir(exist_ok=True)
    (settings / "config.yml").write_text(config)
    (settings / "args.yml").write_text(f"env: {name}\nenv_kwargs: {arguments}")
    model = A2C("MlpPolicy", env or cartpole(), policy_kwargs={"net_arch": [4]}, seed=0)
    model.save(folder / "Run-v0.zip")
    return model


def own_env(folder):
    home = environment_of(folder)
    return resolve(home.env).changed(home.arguments, None)


def warnings_of(source, make_env=cartpole, **options):
    return " ".join(load_agent(source, make_env=make_env, **options)._origin["warnings"])


@pytest.mark.parametrize(
    ("name", "label", "width", "zeros"),
    [
        ("CartPole-v1", "CartPole-v1", 4, []),
        ("Pendulum-v0", "Pendulum-v1", 3, []),
        ("LunarLanderNoVel-v2", "LunarLander-v3 + MaskVelocityWrapper", 8, [2, 3, 5]),
        ("Hopper-v3", "Hopper-v4", 11, []),
        ("Ant-v3", "Ant-v4", 111, range(27, 111)),
        ("Humanoid-v3", "Humanoid-v4", 376, range(292, 376)),
    ],
)
def test_a_retired_id_means_its_successor(name, label, width, zeros, tmp_path, monkeypatch):
    if "Lunar" in name:
        pytest.importorskip("Box2D")
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log.
    run_folder(tmp_path, name)
    source = own_env(tmp_path)
    assert source.label.startswith(label)
    assert bool(environment_of(tmp_path).notes) == (name != label)
    with source.make() as env:
        env.reset(seed=0)
        seen = np.array([env.step(env.action_space.sample())[0] for _ in range(20)])
    assert seen.shape == (20, width)
    assert not seen[:, list(zeros)].any()


def test_the_model_hubs_layout_and_the_arguments_in_it(tmp_path):
    scaled = VecNormalize(DummyVecEnv([pendulum]), norm_obs=False)
    A2C("MlpPolicy", scaled).save(tmp_path / "a2c-Pendulum-v1.zip")
    scaled.save(tmp_path / "vec_normalize.pkl")
    (tmp_path / "train_eval_metrics.zip").write_bytes(b"PK")
    (tmp_path / "config.yml").write_text("normalize: {norm_obs: false}")
    (tmp_path / "env_kwargs.yml").write_text("g: 3.0\nrender_mode: rgb_array")
    assert own_env(tmp_path).label == "Pendulum-v1(g=3.0)"
    assert not warnings_of(tmp_path, own_env(tmp_path).make)
    named, other = (regret.evaluate(tmp_path, env, episodes=1) for env in ("Pendulum-v1", pendulum))
    assert regret.evaluate(tmp_path, episodes=1) == named != other


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("CartPole-v1", "env_wrapper: mine.TimeFeatureWrapper", "imports nothing.*file.py:factory"),
        ("mine:Env-v0", "n_envs: 1", "does not know here"),
        ("PandaReach-v1", "n_envs: 1", "pip install panda-gym"),
    ],
)
def test_what_a_file_names_is_never_imported(name, config, message, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "panda_gym", None)
    run_folder(tmp_path, name, config)
    with pytest.raises(InputError, match=message):
        environment_of(tmp_path)
    assert "mine" not in sys.modules


@pytest.mark.parametrize(
    ("name", "path", "real"),
    [
        ("Pendulum-v1", TIME, TimeFeatureWrapper),
        ("MiniGrid-Fetch-5x5-N2-v0", "gym_minigrid.wrappers.FlatObsWrapper", FlatObsWrapper),
    ],
)
def test_an_agent_brings_its_wrappers_unless_the_environment_has_them(name, path, real, tmp_path):
    run_folder(tmp_path, name, f"env_wrapper: {path}", real(gym.make(name)))
    for make_env in (own_env(tmp_path).make, lambda: real(gym.make(name))):
        assert not warnings_of(tmp_path, make_env)
        ours, theirs = load_agent(tmp_path).recognition.wrap(make_env()), real(gym.make(name))
        for seed in (0, 1):
            np.testing.assert_array_equal(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])
            action = theirs.action_space.sample()
            np.testing.assert_array_equal(ours.step(action)[0], theirs.step(action)[0])


def test_missions_are_spelt_as_gym_minigrid_spelt_them(tmp_path):
    name, config = "MiniGrid-LockedRoom-v0", "env_wrapper: gym_minigrid.wrappers.FlatObsWrapper"
    run_folder(tmp_path, name, config, Pictures((2739,)))
    env = load_agent(tmp_path).recognition.wrap(own_env(tmp_path).make())
    letters = env.reset(seed=0)[0][147:].reshape(96, 27)
    spelt = "".join("abcdefghijklmnopqrstuvwxyz "[row.argmax()] for row in letters if row.any())
    assert spelt == env.unwrapped.mission.replace("room,", "roomm") != env.unwrapped.mission


class Echo(gym.Env):
    """Shows its step count, pays its action, and succeeds from step 2 on."""

    observation_space = action_space = gym.spaces.Box(-9, 9, (1,))

    def reset(self, *, seed=None, options=None):
        self.steps = 1
        return np.float32([1]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([self.steps]), action[0], False, False, {"is_success": self.steps > 2}


@pytest.mark.parametrize(
    ("name", "arguments", "second_step"),
    [
        ("HistoryWrapper", {"horizon": 4}, ([0, 1, 2, 3, 0, 0, 4, 8], 8, False)),
        ("FrameSkip", {"skip": 2}, ([5], 16, False)),
        ("ActionSmoothingWrapper", {"smoothing_coef": 0.5}, ([3], 5, False)),
        ("DoneOnSuccessWrapper", {"reward_offset": 1}, ([3], 9, True)),
        ("TruncatedOnSuccessWrapper", {"n_successes": 2}, ([3], 8, False)),
    ],
)
def test_the_zoos_own_wrappers(name, arguments, second_step):
    env = Wrapper(f"utils.wrappers.{name}", arguments)(Echo())
    for _ in range(2):
        env.reset()
        seen, paid, _, truncated, _ = [env.step(np.float32([each])) for each in (4, 8)][-1]
        assert (seen.tolist(), paid, truncated) == second_step


def test_each_zip_gets_its_own_statistics_or_a_warning(tmp_path):
    scaled = VecNormalize(DummyVecEnv([cartpole]))
    model = run_folder(tmp_path, "CartPole-v1", "normalize: true", scaled).learn(5)
    for name, mean in [("Run-v0/vecnormalize", 0.01), ("rl_model_vecnormalize_5_steps", 0.02)]:
        scaled.obs_rms.mean[:], scaled.obs_rms.var[:] = mean, 1
        scaled.save(tmp_path / f"{name}.pkl")
    (tmp_path / "Run-v0.zip").unlink()
    for name, mean, warning in [
        ("renamed", 0.01, ""),
        ("rl_model_5_steps", 0.02, ""),
        ("best_model", 0.01, "no observation statistics of its own"),
    ]:
        model.save(tmp_path / name)
        agent = load_agent(tmp_path / name, make_env=cartpole)
        assert agent.recognition.scaler(torch.zeros(1, 4))[0, 0] == pytest.approx(-mean)
        assert [warning in said for said in agent._origin["warnings"]] == [True] * bool(warning)
    model.save(alone := tmp_path / "elsewhere" / "model.zip")
    with pytest.raises(InputError, match="behind VecNormalize"):
        load_agent(alone)
    scaled.obs_rms.mean[:] = 50
    assert "4 of 4 entries" in warnings_of(alone, obs_stats=scaled)


def test_a_return_far_below_the_recorded_one_is_doubted(tmp_path):
    model = run_folder(tmp_path, "CartPole-v1").learn(5)
    model.ep_info_buffer.clear()
    model.ep_info_buffer.extend({"r": np.float64(r), "l": 1} for r in [-100, -120] * 5)
    model.save(tmp_path / "Run-v0.zip")
    origin = load_agent(tmp_path)._origin
    assert origin["recorded_return"] == {"mean": -110, "std": 10}
    assert "recorded -110" in shortfall(origin, -200)
    assert shortfall(origin, -130) is shortfall(origin, -200, error=40) is None


def test_the_ball_is_served_after_each_lost_life(tmp_path):
    screens = Pictures((4, 84, 84))
    screens.action_space = gym.spaces.Discrete(4)
    run_folder(tmp_path, "Env-v0", "env_wrapper: stable_baselines3.common.AtariWrapper", screens)
    game = resolve("ale_py:BreakoutNoFrameskip-v4").make()
    env = load_agent(tmp_path).recognition.wrap(game)
    env.reset(seed=0)
    assert any(env.step(0)[2] for _ in range(250))
    assert game.unwrapped.ale.lives() == 0
    found = probe(resolve("ale_py:BreakoutNoFrameskip-v4"), load_agent(tmp_path).recognition.wrap)
    assert (found.warnings, found.notes) == ((), ())


@pytest.mark.skipif(not ZOO.is_dir(), reason="The third-party agents are not part of the project.")
@pytest.mark.parametrize(
    ("folder", "episodes", "mean_return", "within"),
    [
        ("ppo/CartPole-v1_1", 2, 500, 0),
        ("dqn/CartPole-v1_1", 2, 500, 0),
        ("qrdqn/CartPole-v1_1", 2, 500, 0),
        ("ppo/MountainCar-v0_1", 50, -110.2, 0.1),
        ("sac/Pendulum-v1_1", 50, -142.9, 0.1),
        ("ddpg/Pendulum-v1_1", 4, -152, 94),
        ("ppo/LunarLander-v2_1", 4, 242, 32),
        ("trpo/LunarLanderContinuous-v2_1", 4, 262, 26),
        ("ars/Hopper-v3_1", 2, 3344, 334),
        ("ppo/Swimmer-v3_1", 2, 282, 28),
        ("tqc/FetchReach-v1_1", 8, -1.7, 0.9),
    ],
)
def test_zoo_agents_earn_their_published_returns(folder, episodes, mean_return, within):
    if "Lunar" in folder or "Bipedal" in folder:
        pytest.importorskip("Box2D")
    if "Fetch" in folder and importlib.util.find_spec("gymnasium_robotics") is None:
        pytest.skip("Gymnasium-Robotics is not installed.")
    agent = load_agent(ZOO / folder, make_env=own_env(ZOO / folder).make)
    found = regret.evaluate(agent, environment_of(ZOO / folder).env, episodes=episodes).mean()
    assert found == pytest.approx(mean_return, abs=within)
    assert (agent._origin["warnings"], shortfall(agent._origin, found)) == ([], None)
