"""CartPole in one batch, against its copies one by one."""

from functools import wraps
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from gymnasium.wrappers import TimeLimit
from torch import nn

import regret
from regret._agent import Recognition
from regret._environments.side_by_side import Batched, OneByOne, side_by_side
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._values.rollouts import Rollouts
from regret.shifts import Noise

BATCHED = [
    [],
    ["noise:std=0.1"],
    ["mask:p=0.3", "noise:severity=0.5"],
    ["affine:scale=-2,offset=0.1", "permute"],
    ["rewire", "dynamics:length=1.5", "noise"],
]


def task(shifts, env="CartPole-v1", **arguments):
    return Task(resolve(env).changed(arguments, shifts))


def trajectories(kind, envs):
    """Long enough for truncations and for fresh random numbers. Halfway, some slots are dropped."""
    copies, rng, seeds, seen = kind(envs), np.random.default_rng(0), count(), []
    envs, ended = list(envs), range(len(envs))
    for time in range(200):
        for slot in ended:
            seen.append(envs[slot].reset(next(seeds)).tolist())
            copies.take_over(slot)
        if time == 100:
            copies.keep(kept := [0, 2, 5])
            envs = [envs[slot] for slot in kept]
        step = copies.step(rng.integers(2, size=len(envs)))
        seen += [np.array(part).tolist() for part in (*step, copies.steps)]
        ended = step.ended
    return seen


@pytest.mark.parametrize("shifts", BATCHED, ids=str)
@pytest.mark.parametrize("limit", [15, 500])
def test_a_batch_equals_its_copies_bit_for_bit(shifts, limit):
    with task(shifts, max_episode_steps=limit).open(6) as envs:
        assert isinstance(side_by_side(envs), Batched)
        assert trajectories(Batched, envs) == trajectories(OneByOne, envs)


class Windy(CartPoleEnv):
    def step(self, action):
        self.force_mag = 10 + (self.state[0] > 1)
        return super().step(action)


def of_growing_length(lengths=count(1)):  # noqa: B008
    env = gym.make("CartPole-v1")
    env.unwrapped.x_threshold = 1 + next(lengths)
    return env


@pytest.mark.parametrize(
    ("env", "shifts"),
    [
        (lambda: gym.wrappers.TimeLimit(Windy(), 500), []),
        (lambda: gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 2), []),
        (of_growing_length, []),
        ("CartPole-v1", ["sticky"]),
        ("Acrobot-v1", []),
    ],
)
def test_whatever_might_differ_steps_one_by_one(env, shifts):
    with task(shifts, env).open(6) as envs:
        assert isinstance(side_by_side(envs), OneByOne)


@pytest.mark.parametrize(
    ("owner", "method"),
    [(CartPoleEnv, "step"), (CartPoleEnv, "reset"), (TimeLimit, "step"), (Noise, "observation")],
)
def test_a_replaced_method_switches_the_batch_off(owner, method, monkeypatch):
    own = getattr(owner, method)
    with task(["noise"]).open(6) as envs:
        monkeypatch.setattr(owner, method, wraps(own)(lambda *a, **k: own(*a, **k)))
        assert isinstance(side_by_side(envs), OneByOne)


def test_a_restored_batch_goes_on_as_the_first_does():
    def played(rollouts, steps):
        seen = []
        for time in steps:
            step = rollouts.step(np.random.default_rng(time).integers(2, size=6))
            for slot in step.ended:
                rollouts.reset(slot, 100 * time + slot)
            seen.append(rollouts.features().tolist())
        return seen

    noisy, recognition = task(["noise"]), Recognition(nn.Identity())
    with noisy.open(6) as envs, noisy.open(6) as others:
        first, second = (Rollouts(each, range(6), recognition) for each in (envs, others))
        played(first, range(90))
        assert second.restore(first.state())
        assert played(second, range(90, 200)) == played(first, range(90, 200))


def test_returns_do_not_depend_on_how_many_episodes_share_the_batch():
    agent = regret.Agent(nn.Identity(), lambda features: 30 * features[:, 2:])
    few, many = (regret.evaluate(agent, "CartPole-v1", episodes=n) for n in (3, 40))
    assert few.tolist() == many[:3].tolist()
