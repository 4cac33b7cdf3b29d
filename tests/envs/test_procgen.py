import importlib.util

import gymnasium as gym
import numpy as np
import pytest
from torch import nn

import regret
from regret._environments.source import resolve
from regret.envs import _procgen

installed = pytest.mark.skipif(not importlib.util.find_spec("procgen"), reason="It needs Procgen.")


def episode(env, seed):
    seen, paid, over = [env.reset(seed=seed)[0]], [], False
    actions = iter(np.random.default_rng(0).integers(15, size=1000))
    while not over:
        screen, reward, over, *_ = env.step(next(actions))
        seen.append(screen)
        paid.append(reward)
    return np.array(seen), paid


@installed
def test_the_reset_seed_fixes_the_episode_whatever_is_drawn():
    with (
        gym.make("procgen/starpilot") as env,
        gym.make("procgen/starpilot", use_backgrounds=False) as dark,
    ):
        (seen, paid), other = episode(env, 1), episode(env, 2)
        np.testing.assert_equal(episode(env, 1), (seen, paid))
        assert not np.array_equal(other[0][0], seen[0])
        assert not np.array_equal(seen[0], seen[-2])
        assert np.array_equal(seen[-1], seen[-2])
        shown, paid_in_the_dark = episode(dark, 1)
    assert paid_in_the_dark == paid
    assert (shown == 0).all(-1).mean() > 0.8 > (seen == 0).all(-1).mean()


@installed
def test_the_rest_of_the_levels_leaves_out_those_of_training():
    def levels(**arguments):
        with gym.make("procgen/maze", **arguments) as env:
            return {env.reset(seed=seed)[1]["level_seed"] for seed in range(30)}

    assert levels(num_levels=3) == {0, 1, 2}
    assert min(levels(start_level=2**30)) >= 2**30


@installed
def test_an_agent_is_evaluated_behind_a_background():
    agent = regret.Agent(lambda screens: screens.mean((1, 2)) / 255, nn.Linear(3, 15))
    options = {"env_arg": {"use_backgrounds": False}, "episodes": 2}
    assert (
        len(regret.evaluate(agent, "Procgen/Starpilot", shift="gaussian-background", **options))
        == 2
    )
    with pytest.raises(regret.InputError, match="use_backgrounds=false"):
        regret.evaluate(agent, "procgen/starpilot", shift="gaussian-background")


@pytest.mark.parametrize("name", ["procgen:procgen-coinrun-v0", "procgen-coinrun-v0"])
def test_an_old_id_is_told_the_new_one(name):
    with pytest.raises(regret.InputError, match="Use procgen/coinrun"):
        resolve(name)


def test_a_mode_that_would_end_the_process_is_refused():
    with pytest.raises(regret.InputError, match="distribution_mode of coinrun"):
        _procgen.Procgen("coinrun", distribution_mode="extreme")
