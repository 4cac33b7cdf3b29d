"""A supplied agent earns what its owner's own loop earns, with no option given."""

import zipfile
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from readers.helpers import Recorder, cartpole, pendulum
from readers.test_skrl import generated, live_agent
from readers.test_zoo import run_folder
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, SAC
from stable_baselines3.common import atari_wrappers, vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

import regret
from regret import InputError
from regret._api.default_env import plans_for
from regret._environments.traits import layers
from regret._method.planning.probed import EnvCache
from regret._readers.formats.sb3.live import surroundings_of
from regret._readers.formats.sb3.wrappers import Wrapper
from regret._readers.formats.sb3.zoo import config_beside

SKIP = "env_wrapper: [{rl_zoo3.wrappers.FrameSkip: {skip: 3}}]"


def model_in(env, algorithm=A2C, **settings):
    model = algorithm("MlpPolicy", env, policy_kwargs={"net_arch": [4]}, seed=0, **settings)
    if algorithm not in (DQN, SAC):
        nn.init.normal_(model.policy.action_net.weight)
    return model


def own_loop(model, envs=None):
    envs, total, over = envs or model.get_env(), 0.0, [False]
    envs.seed(0)
    seen = envs.reset()
    while not over[0]:
        seen, reward, over, _ = envs.step(model.predict(seen, deterministic=True)[0])
        total += reward[0]
    return pytest.approx(total, rel=1e-4)


def earned(source, env=None, **options):
    return regret.evaluate(source, env, episodes=1, **options)[0]


def planned(**options):
    return plans_for({"seeds": 1, **options}, EnvCache())[0]


class Negated(gym.ObservationWrapper):
    def observation(self, observation):
        return -observation


class Doubled(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


class Repeats(gym.Wrapper):
    def step(self, action):
        return Wrapper("utils.FrameSkip", {"skip": 3})(self.env).step(action)


def test_the_zoo_samples_only_in_atari_and_minigrid(tmp_path):
    for name in ("CartPole-v1", "PongNoFrameskip-v4", "ALE/Pong-v5", "MiniGrid-Empty-5x5-v0"):
        (tmp_path / "config.yml").write_text("n_envs: 1")
        (tmp_path / "args.yml").write_text(f"env: {name}")
        assert config_beside(tmp_path / "model.zip").samples == (name != "CartPole-v1")


def test_the_mode_is_the_librarys_however_the_agent_arrives(tmp_path):
    (model := model_in(Recorder())).save(tmp_path / "model")
    loaded = regret.load_agent(model)
    for source in (model, tmp_path / "model.zip", loaded):
        assert earned(source, Recorder) == own_loop(model)
    assert earned(model, Recorder, actions="sample") != own_loop(model)
    assert planned(agent=loaded, train=Recorder, cut="all").greedy


@pytest.mark.parametrize("config", [SKIP, "env_wrapper: {gym.TimeLimit: {max_episode_steps: 5}}"])
def test_a_folders_wrappers_are_in_every_environment(config, tmp_path):
    model = run_folder(tmp_path, "Pendulum-v1", config, pendulum(), "{g: 3}")
    (wrapper,) = config_beside(tmp_path / "Run-v0.zip").wrappers
    expected = own_loop(model, DummyVecEnv([lambda: wrapper(pendulum(g=3))]))
    for env in (None, "Pendulum-v1", partial(pendulum, g=3), lambda: wrapper(pendulum(g=3))):
        assert earned(tmp_path, env) == expected
    assert earned(regret.load_agent(tmp_path), "Pendulum-v1") == expected
    assert earned(tmp_path, "Pendulum-v1", wrappers="skip") == own_loop(model)
    plan = planned(agent=tmp_path, test="Pendulum-v1")
    assert plan.train.probe.behaviour == plan.test.probe.behaviour


def test_a_retrained_agent_is_played_as_it_was_measured(tmp_path):
    run_folder(tmp_path, "Pendulum-v1", SKIP, pendulum(), "{max_episode_steps: 9}")
    brief = {"seeds": 1, "head_steps": 8, "episodes": 2, "learner": "ppo:envs=2,rollout=4"}
    result = regret.decompose(agent=tmp_path, optimal=0, protocol="paper", workers=1, **brief)
    returns = regret.evaluate(result.retrained_agent(), "Pendulum-v1", episodes=2)
    assert returns.mean() == pytest.approx(result.summary["V_retrained"]["mean"])


def test_a_wrapper_that_may_be_there_under_another_name_is_the_users_choice(tmp_path):
    run_folder(tmp_path, "Pendulum-v1", SKIP, pendulum())
    with pytest.raises(InputError, match=r"FrameSkip.*Repeats may do the same.*--wrappers"):
        earned(tmp_path, lambda: Repeats(pendulum()))
    assert earned(tmp_path, lambda: Repeats(pendulum()), wrappers="skip") == earned(tmp_path)
    run_folder(tmp_path, "Pendulum-v1", "env_wrapper: mine.Negated", pendulum())
    with pytest.raises(InputError, match=r"cannot build mine\.Negated"):
        planned(agent=tmp_path, train=lambda: Negated(pendulum()), test="Pendulum-v1")


def with_the_time():
    env = Recorder()
    return wrappers.TransformObservation(env, lambda seen: seen - env.steps, None)


def with_statistics():
    env = wrappers.NormalizeObservation(Recorder())
    env.obs_rms.mean[:], env.update_running_mean = 2, False
    return env


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: Negated(Recorder()),
        lambda: wrappers.TimeLimit(wrappers.FrameStackObservation(Doubled(Recorder()), 2), 7),
        with_the_time,
        with_statistics,
    ],
)
def test_a_live_models_wrappers_are_applied_once(make_env):
    model = model_in(make_env())
    assert earned(model, Recorder) == earned(model, make_env) == own_loop(model)


def test_a_wrapper_that_the_user_leaves_out_of_the_test_alone_is_the_shift():
    def in_test(train, **options):
        return planned(agent=model, train=train, test=Recorder, **options).test.facts["wrappers"]

    model = model_in(Negated(Recorder()))
    assert in_test(lambda: Negated(Recorder())) == []
    assert (
        in_test(lambda: Negated(Recorder()), wrappers="apply") == in_test(Recorder) == ["Negated"]
    )


def test_a_new_normaliser_gets_the_live_ones_statistics_and_the_test_gets_it_too():
    def make_env():
        return wrappers.NormalizeObservation(Recorder())

    model = model_in(with_statistics())
    assert earned(model, make_env) == own_loop(model)
    plan = planned(agent=model, train=make_env, test=Recorder)
    assert plan.train.probe.behaviour == plan.test.probe.behaviour


def test_a_live_atari_wrapper_becomes_part_of_the_agent(monkeypatch):
    monkeypatch.setattr(atari_wrappers, "cv2", object())  # No screen passes through it here.
    game = atari_wrappers.AtariWrapper(gym.make("ale_py:PongNoFrameskip-v4"), 3, 2, 36, False)
    model = SimpleNamespace(env=DummyVecEnv([lambda: game]))
    settings = {"noop_max": 3, "frame_skip": 2, "screen_size": 36, "terminal_on_life_loss": False}
    assert surroundings_of(model).wrappers[-1] == Wrapper("AtariWrapper", settings)
    del next(each for each in layers(game) if "Skip" in type(each).__name__)._skip
    assert not surroundings_of(model).wrappers[-1].known


def test_a_vector_wrapper_that_is_unknown_is_refused():
    class Flipped(vec_env.VecMonitor):
        pass

    with pytest.raises(InputError, match="cannot build Flipped"):
        earned(model_in(Flipped(DummyVecEnv([Recorder]))), Recorder)


@pytest.mark.parametrize(
    ("seen", "wraps"),
    [
        (spaces.Box(-1, 1, (1, 2)), [partial(VecFrameStack, n_stack=3, channels_order="first")]),
        (spaces.Box(-1, 1, (2, 3, 4)), [partial(VecFrameStack, n_stack=2, channels_order="first")]),
        (
            spaces.Box(0, 255, (5, 4, 3), np.uint8),
            [partial(VecFrameStack, n_stack=2, channels_order="first")],
        ),
        (
            spaces.Box(0, 255, (5, 4, 3), np.uint8),
            [vec_env.VecTransposeImage, partial(VecFrameStack, n_stack=2, channels_order="last")],
        ),
        (
            spaces.Box(0, 255, (5, 4, 3), np.uint8),
            [vec_env.VecTransposeImage, partial(VecNormalize, training=False, norm_reward=False)],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*standard deviations")
def test_stacking_and_transposition_on_any_axis(seen, wraps):
    envs = DummyVecEnv([make_env := partial(Recorder, seen, spaces.Box(-9, 9, (1,)))])
    for wrap in wraps:
        envs = wrap(envs)
    assert earned(model := model_in(envs), make_env) == own_loop(model)


def test_the_horizon_of_a_history_comes_from_the_size(tmp_path):
    older = Wrapper("utils.wrappers.HistoryWrapper", {"horizon": 5})(pendulum())
    model = run_folder(tmp_path, "Pendulum-v1", "env_wrapper: utils.wrappers.HistoryWrapper", older)
    assert earned(tmp_path) == own_loop(model)


def test_a_compiled_policy_and_its_zip(tmp_path):
    model = model_in(Recorder())
    expected, model.policy = own_loop(model), torch.compile(model.policy, backend="eager")
    model.save(tmp_path / "model")
    assert earned(model, Recorder) == earned(tmp_path / "model.zip", Recorder) == expected


class OneDoor(Recorder):
    def action_masks(self):
        return np.arange(3) == 2


def test_only_agents_that_use_masks_are_given_them():
    plain, network = model_in(OneDoor()), nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 3))
    obeying = pytest.approx(2 * np.sin(np.arange(1, 13)).sum())
    assert earned(plain, OneDoor) == own_loop(plain) != obeying
    assert earned(network, OneDoor) == earned(network, Recorder) != obeying
    assert earned(plain, OneDoor, masks="on") == obeying
    assert earned(model_in(OneDoor(), MaskablePPO), OneDoor) == obeying
    assert earned(regret.Agent(*network), OneDoor) == obeying
    assert not planned(agent=plain, train=OneDoor, test_shift="noise").test.probe.masked


class Paced(Recorder):
    def __init__(self, action_repeat=1):
        super().__init__()
        self.action_repeat = action_repeat
        preset = regret.Preset(
            network=regret.Network(), learner=regret.PPO(envs=2, rollout=4), steps=8, head_steps=8,
            episodes=2, arguments={"action_repeat": 3},
        )  # fmt: skip
        self.regret_traits = regret.Traits(presets={"standard": preset})

    def step(self, action):
        return self.shown(), self.action_repeat, True, False, {}


def test_a_presets_arguments_are_for_agents_trained_here(tmp_path):
    assert earned(model_in(Paced()), Paced) == 1
    brief = {"seeds": 1, "optimal": 9, "worst": 0, "protocol": "paper", "workers": 1}
    result = regret.decompose(Paced, train_arg="action_repeat=2", out=tmp_path, **brief)
    for trained in (result.retrained_agent(), tmp_path / "agents" / "seed-0.safetensors"):
        assert earned(trained, Paced) == earned(regret.load_agent(trained), Paced) == 2


def trained(algorithm, make_env, steps=50, **normalising):
    envs = DummyVecEnv([make_env])
    envs = VecNormalize(envs, **normalising) if normalising else envs
    small = {"buffer_size": 9, "learning_starts": 999} if algorithm != A2C else {"n_steps": steps}
    return model_in(envs, algorithm, **small).learn(steps)


@pytest.mark.parametrize(
    ("algorithm", "make_env"), [(A2C, cartpole), (SAC, pendulum), (DQN, cartpole)]
)
def test_missing_statistics_are_refused_and_only_those(algorithm, make_env, tmp_path):
    for steps, normalising in [(200, {}), (50, {}), (50, {"norm_obs": False})]:
        (model := trained(algorithm, make_env, steps, **normalising)).save(tmp_path / "raw")
        assert earned(tmp_path / "raw.zip", make_env) == own_loop(model, DummyVecEnv([make_env]))
    (model := trained(algorithm, make_env, norm_reward=False)).save(path := tmp_path / "model.zip")
    for source in (path, algorithm.load(path)):
        with pytest.raises(InputError, match=r"VecNormalize, whose statistics.*--obs-stats none"):
            earned(source, make_env)
    assert earned(path, make_env, obs_stats="none") == own_loop(model, DummyVecEnv([make_env]))
    model.env.save(tmp_path / "vec_normalize.pkl")
    model.env.training = False
    assert earned(path, make_env) == own_loop(model)
    assert earned(tmp_path / "raw.zip", make_env) == earned(
        tmp_path / "raw.zip", make_env, obs_stats="none"
    )


def test_private_names_that_have_changed_are_refused(tmp_path):
    trained(A2C, cartpole).save(tmp_path / "model")
    for name in ("_last_obs", "_last_original_obs"):
        with (
            zipfile.ZipFile(tmp_path / "model.zip") as old,
            zipfile.ZipFile(tmp_path / "renamed.zip", "w") as new,
        ):
            new.writestr("data", old.read("data").replace(name.encode(), b"other"))
            new.writestr("policy.pth", old.read("policy.pth"))
        with pytest.raises(InputError, match="VecNormalize"):
            earned(tmp_path / "renamed.zip", cartpole)
    for name in ("_g_clip_mean_actions", "_g_clip_log_std", "_g_min_log_std", "_g_max_log_std"):
        delattr(policy := live_agent(generated, pendulum).policy, name)
        with pytest.raises(InputError, match=name[3:]):
            regret.load_agent(policy, env=pendulum)


def test_skrls_statistics_in_a_file_of_their_own_with_the_live_settings(tmp_path):
    live, seen = live_agent(generated, pendulum), torch.tensor([[9.0, -9, 99]])
    for name in ("policy", "observation_preprocessor"):
        torch.save(live.checkpoint_modules[name].state_dict(), tmp_path / f"best_{name}.pt")
    for source, clip in [(live.policy, 5), (live, 2)]:
        live._observation_preprocessor.clip_threshold = clip
        agent = regret.load_agent(source, env=pendulum, weights=tmp_path / "best_policy.pt")
        expected = live.act(seen, None, timestep=0, timesteps=1)[1]["mean_actions"]
        torch.testing.assert_close(agent(seen), expected)
    (tmp_path / "best_policy.pt").rename(tmp_path / "mine.pt")
    with pytest.raises(InputError, match=r"best_observation_preprocessor\.pt lies beside"):
        regret.load_agent(live.policy, env=pendulum, weights=tmp_path / "mine.pt")


@pytest.mark.parametrize(
    ("names", "mean"),
    [
        (["critic_obs_rms"], 0),
        (["privileged_obs_normalizer", "value_scaler", "qf1.obs_rms"], 0),
        (["actor_obs_rms", "critic_obs_rms"], 1),
        (["critic_obs_norm", "obs_rms"], 2),
        (["obs_rms", "state_rms"], None),
    ],
)
def test_only_the_actors_statistics_are_applied(names, mean):
    network = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 3))
    saved = {"actor": network.state_dict()}
    for index, name in enumerate(names, 1):
        saved[name] = {"mean": torch.full((3,), float(index)), "var": torch.ones(3)}
    load = partial(regret.load_agent, network, env=Recorder, weights=saved)
    if mean is None:
        with pytest.raises(InputError, match="obs_rms, state_rms"):
            load()
    else:
        torch.testing.assert_close(load()(torch.zeros(1, 3)), network(-torch.ones(1, 3) * mean))


def test_an_agent_far_below_its_record_is_played_but_split_only_if_accepted():
    model = trained(A2C, cartpole, 5)
    model.ep_info_buffer.extend({"r": 499.0, "l": 499} for _ in range(10))
    with pytest.warns(UserWarning, match="recorded 499"):
        assert regret.evaluate(model, cartpole, episodes=4)[0] == own_loop(model)
    for agent in (model, loaded := regret.load_agent(model)):
        with pytest.raises(InputError, match=r"recorded 499.*--accept-return"):
            planned(agent=agent, train=cartpole)
    assert planned(agent=model, train=cartpole, accept_return=True).entry.origin["recorded_return"]
    next(loaded.decision.parameters()).data.zero_()  # It is no longer the agent that was saved.
    assert planned(agent=loaded, train=cartpole).entry.origin["recorded_return"] is None
