"""Which of two encoders keeps what a task needs? Neither has a head."""

import gymnasium as gym
import numpy as np
import torch

import regret


class Sign(gym.Env):
    """One step: say whether the first of four numbers is positive."""

    observation_space = gym.spaces.Box(-1, 1, (4,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.numbers = self.np_random.uniform(-1, 1, 4).astype(np.float32)
        return self.numbers, {}

    def step(self, action):
        return self.numbers, float(action == (self.numbers[0] > 0)), True, False, {}


torch.manual_seed(0)
encoders = {
    "random layer": torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Tanh()),
    "drops the first number": lambda observations: observations[:, 1:],
}
results = regret.recognition_regret(
    encoders, Sign, optimal=1, worst=0, seeds=2, head_steps="8k", episodes=256, actions="greedy"
)
print(results)
