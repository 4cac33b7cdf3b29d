"""The agents and tasks of the folders in format-2/, which name them by weights. Never edit them."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import regret


class Homing(gym.Env):
    """Push a point to the origin. Each of 6 steps costs its squared distance, capped."""

    def __init__(self, buttons=False, shifted=None):
        self.buttons, self.shifted = buttons, shifted
        self.observation_space = spaces.Box(-9, 9, (3,))
        self.action_space = spaces.Discrete(6) if buttons else spaces.Box(-1, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(-1, 1, 3), 0
        return self._shown(), {}

    def step(self, action):
        push = BOTH[action] / 2 if self.buttons else action
        self.place = self.place + (-np.roll(push, 1) if self.shifted == "actions" else push)
        self.time += 1
        cost = min(float(self.place @ self.place), 1.3) / 6
        return self._shown(), -cost, False, self.time == 6, {}

    def _shown(self):
        return np.float32(-np.roll(self.place, 1) if self.shifted == "view" else self.place)


BOTH = np.concatenate([np.eye(3), -np.eye(3)])


def supplied(buttons):
    """Its features hold the observation, in a way that regression only roughly undoes."""
    encoder, head = nn.Linear(3, 3, bias=False), nn.Linear(3, 6 if buttons else 3, bias=False)
    encoder.weight.data = 3 * torch.eye(3)
    head.weight.data = torch.tensor(-5 * BOTH).float() if buttons else -0.4 * torch.eye(3)
    return regret.Agent(nn.Sequential(encoder, nn.Softsign()), head)
