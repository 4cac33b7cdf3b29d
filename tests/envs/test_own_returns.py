"""Returns are the task's own, and running normalisers are frozen."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from stable_baselines3.common import atari_wrappers as atari

import regret
from regret._environments.probe import training_aids
from regret._environments.source import Source, resolve

SIGN = regret.Agent(lambda seen: seen, lambda seen: seen * seen.new_tensor([-1e3, 1e3]))


class Game(gym.Env):
    """Three lives of four steps. It shows 9 or 11, and pays 5 for action 1 and -2 for action 0."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self):
        self.ale = self  # Where Stable-Baselines3 asks for the lives.

    def lives(self):
        return 3 - self.time // 4

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.float32([9]), {"lives": 3}

    def step(self, action):
        self.time += 1
        shown, info = np.float32([9 + 2 * (self.time % 2)]), {"lives": self.lives()}
        return shown, 5.0 if action else -2.0, self.time == 12, False, info


class OneLife(gym.Wrapper):
    def step(self, action):
        observation, reward, ended, cut, info = self.env.step(action)
        return observation, reward, ended or info["lives"] < 3, cut, info


class SkipsAndClips(gym.Wrapper):
    def step(self, action):
        assert self.env.time % 2 == 0  # It reads through whatever stands beneath it.
        first, (observation, second, *rest) = self.env.step(action)[1], self.env.step(action)
        return observation, np.sign(first + second), *rest


class Centred(gym.RewardWrapper):
    mean = 0.0

    def reward(self, reward):
        self.mean += 0.1 * (reward - self.mean)
        return reward - self.mean


class Running(gym.ObservationWrapper):
    mean = 0.0

    def observation(self, observation):
        self.mean += 0.1 * (observation - self.mean)
        return observation - self.mean


class Film(gym.ObservationWrapper):
    """A background that runs on from one episode into the next."""

    frame = 0

    def observation(self, observation):
        self.frame += 1
        return observation + self.frame


def value(env, agent=SIGN, **options):
    (found,) = set(regret.evaluate(agent, env, episodes=3, num_envs=2, **options))
    return found


@pytest.mark.parametrize(
    ("wrap", "own", "wrapped"),
    [
        (lambda env: wrappers.ClipReward(env, -1, 2), 60, 24),
        (lambda env: wrappers.TransformReward(env, lambda paid: paid / 10), 60, 6),
        (lambda env: wrappers.ClipReward(wrappers.NormalizeReward(env), -1, 1), 60, 12),
        (atari.ClipRewardEnv, 60, 12),
        (SkipsAndClips, 60, 6),
        (OneLife, 60, 20),
        (lambda env: OneLife(atari.ClipRewardEnv(env)), 60, 4),
        (Centred, 60, None),
        # Each of the two resets after a lost life takes one step with action 0.
        (lambda env: atari.ClipRewardEnv(atari.EpisodicLifeEnv(env)), 10 * 5 - 2 * 2, None),
        (lambda env: wrappers.TimeLimit(atari.EpisodicLifeEnv(env), 6), 6 * 5 - 2, None),
        # These define other tasks.
        (lambda env: wrappers.TransformReward(env, lambda paid: paid - 1), 48, 48),
        (lambda env: wrappers.TransformReward(env, lambda paid: -paid), -60, -60),
        (lambda env: wrappers.TransformReward(env, lambda paid: paid * env.lives()), 105, 105),
    ],
)
def test_returns_are_those_beneath_the_aids_to_training(wrap, own, wrapped):
    assert value(lambda: wrap(Game())) == own
    if wrapped is not None:
        assert value(lambda: wrap(Game()), rewards="wrapped") == pytest.approx(wrapped)


def test_a_split_is_in_the_tasks_own_units_and_says_so():
    brief = {"protocol": "paper", "learner": "ppo:envs=2,rollout=4", "head_steps": 8}
    found = regret.decompose(
        lambda: OneLife(atari.ClipRewardEnv(Game())), agent=SIGN, test_shift="noise:std=0.1",
        optimal=60, seeds=1, episodes=2, workers=1, **brief,
    ).to_dict()  # fmt: skip
    assert [found["seeds"][0][name] for name in ("V_train", "V_test")] == [60, 60]
    assert {"ClipRewardEnv", "OneLife"} <= {note.split()[0] for note in found["notes"]}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: atari.FireResetEnv(atari.EpisodicLifeEnv(atari.MaxAndSkipEnv(env))),
        lambda env: wrappers.AtariPreprocessing(env, terminal_on_life_loss=True),
    ],
)
def test_an_episode_of_breakout_is_a_whole_game(wrap):
    if "AtariPreprocessing" in wrap.__code__.co_names:
        pytest.importorskip("cv2")
    source = resolve(lambda: wrap(gym.make("ale_py:BreakoutNoFrameskip-v4")))
    with Source(source.factory, undone=training_aids(source)).opened() as env:
        env.reset(seed=0)
        serves = 0 if isinstance(env.env, atari.FireResetEnv) else 1
        steps = next(step for step in range(999) if env.step(serves)[2])
        assert (env.unwrapped.ale.lives(), steps > 100) == (0, True)


def normalised(mean=None, reset=False):
    env = wrappers.NormalizeObservation(Game())
    if reset:
        env.reset(seed=0)
    if mean is not None:
        env.obs_rms.mean[:], env.obs_rms.var[:] = mean, 4
    return env


def test_gymnasiums_normaliser_keeps_the_statistics_that_it_was_given():
    assert value(lambda: normalised(8)) == 60  # Running statistics would soon put 9 below 0.
    assert value(lambda: normalised(10, reset=True)) == 6 * 5 - 6 * 2


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        (normalised, {}, "NormalizeObservation .* no statistics"),
        (lambda: normalised(reset=True), {}, "NormalizeObservation .* no statistics"),
        (lambda: Running(Game()), {}, "Running .* observations with running"),
        (Game, {"shift": Running}, "Running .* observations with running"),
        (lambda: Centred(Game()), {"rewards": "wrapped"}, "Centred .* no fixed unit"),
    ],
)
def test_statistics_that_are_missing_or_cannot_be_frozen_are_refused(env, options, cause):
    with pytest.raises(regret.InputError, match=cause):
        value(env, **options)


def test_a_background_that_moves_on_is_no_normaliser():
    assert value(lambda: Film(Game())) == 60


def test_the_test_environment_needs_the_statistics_too():
    with pytest.raises(regret.InputError, match="Give both the same"):
        regret.decompose(lambda: normalised(8), Game, agent=SIGN)
