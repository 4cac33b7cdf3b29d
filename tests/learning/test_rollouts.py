import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

import regret
from regret._agent import Decision, Recognition
from regret._base.seeding import generator
from regret._environments.stepping import Stepper
from regret._learning.ppo.live_collector import LiveCollector
from regret._learning.ppo.rollout import Rollout, advantages


class Counter(gym.Env):
    """Shows its step count in one reused array, pays 1 a step, and ends after three."""

    observation_space = gym.spaces.Box(0, 3, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.shown = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.shown[0] = 0
        return self.shown, {}

    def step(self, action):
        self.shown += 1
        return self.shown, 1.0, self.shown[0] == 3, False, {}


class Counting(nn.Identity):
    rows = 0

    def forward(self, observations):
        self.rows += len(observations)
        return observations


def collector(envs, recognition, seed=0):
    steppers = [Stepper(env, "toy") for env in envs]
    head = Decision(lambda features: torch.zeros(len(features), 2))
    return LiveCollector(steppers, recognition, head, generator(seed, "agent"), "cpu")


def three_steps(terminated):
    """The second step ends an episode; row 3 is its final observation."""
    column = {"rows": [0, 1, 2], "next_rows": [1, 3, 4], "rewards": [0.0, 0.0, 100.0]}
    column |= {"terminated": [False, terminated, False], "ended": [False, True, False]}
    arrays = {name: np.array(values)[:, None] for name, values in column.items()}
    return Rollout(inputs=None, features=None, actions=None, **arrays)


def test_no_reward_leaks_back_across_a_truncation():
    assert advantages(three_steps(False), np.zeros(5), 1, 1).ravel().tolist() == [0, 0, 100]


@pytest.mark.parametrize(("terminated", "targets"), [(False, [2, 4, 100]), (True, [0, 0, 100])])
def test_only_a_truncation_bootstraps_from_the_final_observation(terminated, targets):
    values = np.array([1.0, 1.0, 50.0, 8.0, 0.0])
    estimates = advantages(three_steps(terminated), values, 0.5, 1).ravel()
    assert (estimates + values[:3]).tolist() == targets


@pytest.mark.parametrize("frozen", [False, True])
def test_no_step_is_spent_on_a_reset_and_no_observation_changes_later(frozen):
    recognition = Recognition(nn.Identity())
    rollout = collector([Counter()], recognition.freeze() if frozen else recognition).collect(6)
    assert rollout.inputs[rollout.rows[:, 0]].ravel().tolist() == [0, 1, 2, 0, 1, 2]
    assert rollout.inputs[rollout.next_rows[:, 0]].ravel().tolist() == [1, 2, 3, 1, 2, 3]
    assert rollout.rewards.reshape(2, 3).sum(1).tolist() == [3, 3]


def test_a_frozen_encoder_runs_once_on_each_observation():
    collecting = collector([gym.make("CartPole-v1")], Recognition(encoder := Counting()).freeze())
    encoder.rows = 0
    rollout = collecting.collect(50)
    assert encoder.rows == 50 + rollout.ended.sum()


def test_sharing_rows_between_equal_observations_changes_no_experience():
    def experience(shared):
        collecting = collector([Counter() for _ in range(4)], Recognition(torch.sin))
        collecting.pure = shared
        rollout = collecting.collect(7)
        steps = [rollout.features[rows].tolist() for rows in (rollout.rows, rollout.next_rows)]
        return len(rollout.inputs), steps, rollout.actions.tolist()

    assert experience(True)[0] == 4
    assert experience(True)[1:] == experience(False)[1:]


def test_two_run_seeds_share_no_environment_stream():
    def reset_seeds(seed):
        envs = collector(
            [Counter() for _ in range(64)], Recognition(nn.Identity()), seed
        ).rollouts.envs
        return {env.seed for env in envs}

    assert len(reset_seeds(0) | reset_seeds(1)) == 128


@pytest.mark.parametrize("part", [0, 1])
def test_a_nan_while_training_names_the_environment_and_the_step(part):
    class Spoiled(Counter):
        steps = 0

        def step(self, action):
            outcome, self.steps = list(super().step(action)), self.steps + 1
            if self.steps == 900:
                outcome[part] = outcome[part] * np.nan
            return tuple(outcome)

    what = ("observation", "reward")[part]
    with pytest.raises(regret.RunError, match=f"Spoiled returned a NaN or infinite {what} at step"):
        regret.decompose(Spoiled, seeds=1, preset="quick", learner="ppo:envs=1", optimal=4)
