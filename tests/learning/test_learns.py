import gymnasium as gym
import numpy as np
import pytest
import torch

import regret


class Target(gym.Env):
    """One step, which pays for an action near ten times the first number shown."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-10, 10, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        return self.shown, -abs(float(action[0] - 10 * self.shown[0])), True, False, {}


def test_the_maze_is_learned_and_hiding_colours_makes_gr_equal_r():
    result = regret.decompose(
        "KeyDoorTrain",
        "KeyDoorTest",
        prefilter="HideColors",
        seeds=1,
        steps="300k",
        head_steps="8k",
        protocol="paper",
        workers=1,
    ).to_dict()
    (seed,) = result["seeds"]
    assert result["reference"]["source"] == "exact"
    assert result["reference"]["value"] == pytest.approx(0.919)
    assert seed["R"] < 0.1
    assert seed["GR"] == pytest.approx(seed["R"], abs=1e-6)


def test_a_self_predicting_objective_does_not_drown_the_policy():
    options = {"seeds": 1, "steps": "400k", "head_steps": "4k", "protocol": "paper", "workers": 1}
    result = regret.decompose("KeyDoorTrain", recognition="deepmdp", **options)
    assert result.summary["R"]["mean"] < 0.4  # A random policy's is above 0.9.


def test_box_actions_are_learned_over_their_whole_range():
    options = {"seeds": 1, "steps": "8k", "head_steps": 512, "learner": "ppo:envs=8"}
    result = regret.decompose(Target, optimal=0, actions="greedy", **options)
    assert result.summary["R"]["mean"] < 0.15


@pytest.mark.parametrize(("delay", "error"), [(0, regret.InputError), (50, regret.RunError)])
def test_an_encoder_that_changes_itself_is_caught_before_or_after_retraining(delay, error):
    class Drifting(torch.nn.Identity):
        calls = 0

        def __init__(self):
            super().__init__()
            self.register_buffer("drift", torch.zeros(()))

        def forward(self, observations):
            self.calls += 1
            self.drift += self.calls > delay
            return observations

    with pytest.raises(error, match=r"encoder change.*drift"):
        regret.recognition_regret(Drifting(), Target, optimal=0, seeds=1, preset="quick")


def test_a_stock_task_with_a_rare_reward_is_learned_in_every_seed():
    options = {"seeds": 3, "steps": "60k", "head_steps": "2k", "protocol": "paper", "workers": 1}
    result = regret.decompose("MiniGrid-DistShift1-v0", **options).to_dict()
    assert all(seed["V_train"] > 0.5 for seed in result["seeds"])  # Random play earns 0.007.
