import copy
import gc
import os
import subprocess
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch

import regret
from regret._base import errors
from regret._base.errors import InputError
from regret._environments.traits import traits_of
from regret.envs import Control, _control


def play(env, seed, steps=3):
    seen = [env.reset(seed=seed)[0]]
    for _ in range(steps):
        seen.append(env.step(env.action_space.high / 2)[0])
    return np.stack(seen)


@pytest.mark.usefixtures("dm_control")
@pytest.mark.parametrize(
    "name", ["dmc/point_mass-hard", "DMC/Reacher-Easy", "dmc/finger-turn_easy"]
)
def test_the_reset_seed_fixes_the_episode(name):
    with _control.find(name)() as env, _control.find(name)() as other:
        unrelated = play(other, 1)
        assert np.array_equal(play(env, 0), play(other, 0))
        assert not np.array_equal(play(env, 0), unrelated)
        assert unrelated[-1] in env.observation_space


@pytest.mark.usefixtures("dm_control")
def test_a_repeated_action_adds_up_its_rewards_and_keeps_the_episode_s_length():
    totals = []
    for repeat, decisions in ((1, 1000), (300, 4)):
        with Control("cartpole", "balance", action_repeat=repeat) as env:
            env.reset(seed=0)
            _, rewards, terminated, truncated, _ = zip(
                *(env.step(np.zeros(1)) for _ in range(decisions)), strict=True
            )
            assert truncated.index(True) + 1 == decisions == traits_of(env).max_steps
            assert not any(terminated)
            totals.append(sum(rewards))
    assert totals[0] == pytest.approx(totals[1])


@pytest.mark.usefixtures("dm_control")
@pytest.mark.parametrize(
    "name",
    [
        *("cartpole-balance", "cartpole-swingup", "cheetah-run", "finger-spin", "point_mass-hard"),
        *("walker-stand", "walker-walk", "walker-run", "reacher-easy", "ball_in_cup-catch"),
        "point_mass-easy",
    ],
)
def test_trajectories_equal_the_suite_s_own(name):
    with Control(*name.split("-"), action_repeat=3) as env:
        own = _control._suite().load(*name.split("-"), task_kwargs={"random": 0})
        env.reset(seed=0)
        own.task.random.seed(gym.utils.seeding.np_random(0)[0].integers(2**32))
        own.reset()
        for action in np.random.default_rng(0).uniform(-1.2, 1.2, (100, *env.action_space.shape)):
            moments = [own.step(action) for _ in range(3)]
            state = np.hstack([*moments[-1].observation.values()], dtype=np.float32)
            observation, reward, *_ = env.step(action)
            assert np.array_equal(observation, state)
            assert reward == sum(moment.reward for moment in moments)


@pytest.mark.usefixtures("dm_control")
@pytest.mark.parametrize("method", ["get_reward", "before_step"])
def test_a_replaced_method_of_the_suite_is_used(method, monkeypatch):
    task, calls = _control._suite().cheetah.Cheetah, []
    owner = task if method == "get_reward" else task.__base__
    monkeypatch.setattr(owner, method, lambda *given: calls.append(method) or 0.0)
    with Control("cheetah", "run", action_repeat=3) as env:
        env.reset(seed=0)
        env.step(np.ones(6))
    assert calls == [method] * 3


@pytest.mark.usefixtures("dm_control")
def test_a_copy_s_physics_is_its_own():
    with Control("cheetah", "run") as env, Control("cheetah", "run") as other:
        before = play(other, 0)
        env._env.physics.model.opt.gravity[2] *= 2
        assert not np.array_equal(play(env, 0), before)
        with Control("cheetah", "run") as later, copy.deepcopy(other) as copied:
            assert np.array_equal([play(each, 0) for each in (other, later, copied)], [before] * 3)


@pytest.mark.usefixtures("renderer")
def test_pixels_are_a_sliding_stack_that_a_reset_fills():
    with _control.find("dmc/cartpole-balance-pixels")() as env:
        seen = play(env, 0, 2)
        assert np.array_equal(seen, play(env, 0, 2))
        assert np.array_equal(traits_of(env).draw(seen[2].astype(np.float32)), seen[2, -1])
        assert env.action_repeat == 8
    assert (seen.shape, seen.dtype) == ((3, 3, 84, 84, 3), np.uint8)
    assert (seen[0] == seen[0, 0]).all()
    assert np.array_equal(seen[2, :2], seen[1, 1:])
    assert not np.array_equal(seen[2, 2], seen[2, 0])


@pytest.mark.usefixtures("renderer")
def test_copies_render_alike_while_others_come_and_go():
    def tiny(domain, task):
        return Control(domain, task, pixels=True, size=24)

    with tiny("cartpole", "balance") as env:
        expected = play(env, 0, 1)
        with tiny("reacher", "easy") as closed:
            play(closed, 0, 1)
            assert np.array_equal(play(env, 0, 1), expected)
        closed.close()
        assert np.array_equal(play(env, 0, 1), expected)
        play(tiny("reacher", "easy"), 0, 1)
        gc.collect()
        assert np.array_equal(play(env, 0, 1), expected)


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize("camera", [-1, 0])
def test_a_sketch_shows_its_own_copy_s_scene_as_the_full_picture_does(camera):
    def reacher(sketch):
        return Control("reacher", "easy", pixels=True, size=32, camera=camera, sketch=sketch)

    with reacher(False) as full, reacher(True) as env, reacher(True) as other:
        expected, sketched = (play(each, 0, 1).astype(int) for each in (full, env))
        elsewhere = play(other, 1, 1)  # Its target is in another place.
        assert np.array_equal(env.render(), sketched[-1, -1])
        with copy.deepcopy(env) as copied:
            assert np.array_equal(play(copied, 1, 1), elsewhere)
    assert 5 * (abs(sketched - expected) > 60).sum() < (abs(elsewhere - expected) > 60).sum()


@pytest.mark.usefixtures("dm_control")
def test_mistakes():
    assert _control.find("CartPole-v1") is None
    with pytest.raises(InputError, match="Did you mean dmc/cartpole-balance"):
        _control.find("dmc/cartpole-balanse")
    with pytest.raises(InputError, match="action_repeat must be"):
        Control("cartpole", "balance", action_repeat=0)


@pytest.mark.parametrize(
    ("python", "way_out"),
    [((3, 12, 9), r'pip install "\.\[dmc\]"'), ((3, 13, 0), "only up to Python 3.12")],
)
def test_a_missing_extra_gives_the_way_out(monkeypatch, python, way_out):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(version_info=python))
    monkeypatch.setitem(sys.modules, "dm_control.suite", None)
    _control._suite.cache_clear()
    with pytest.raises(InputError, match=way_out):
        _control.find("dmc/cartpole-balance")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need no OSMesa")
@pytest.mark.usefixtures("dm_control")
def test_without_osmesa_states_work_and_pixels_give_the_install_command():
    script = """
import ctypes.util, sys
from regret.envs import Control
assert "dm_control" not in sys.modules
ctypes.util.find_library = lambda name: None
print(Control("cartpole", "balance").reset(seed=0)[0].shape)
Control("cartpole", "balance", pixels=True).reset(seed=0)
"""
    variables = {key: value for key, value in os.environ.items() if key != "MUJOCO_GL"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True
    )
    assert done.stdout == "(5,)\n"
    assert "apt-get install libosmesa6" in done.stderr.splitlines()[-1]


@pytest.mark.usefixtures("dm_control")
def test_an_outside_agent_gets_no_action_repeat_that_it_did_not_choose():
    agent = regret.Agent(torch.nn.Identity(), lambda features: features[:, :1])
    name, brief = "dmc/cartpole-balance", {"max_episode_steps": 2}
    assert regret.evaluate(agent, name, episodes=1, env_arg=brief).round() == 2
    assert (
        regret.evaluate(agent, name, episodes=1, env_arg=brief | {"action_repeat": 8}).round() == 16
    )
