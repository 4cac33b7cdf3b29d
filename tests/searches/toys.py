"""Tasks whose best agent can be written down, and shifts that no search can know by name."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import regret

SMALL = {"seeds": 1, "workers": 1, "episodes": 32, "steps": 2048, "head_steps": 2048}
SMALL |= {"learner": "ppo:envs=8,rollout=32,epochs=4,minibatches=2", "worst": -1.0}


class Homing(gym.Env):
    """Push a point to the origin. Each of 6 steps costs its squared distance, capped."""

    def __init__(self, size=3, buttons=False):
        self.observation_space = spaces.Box(-9, 9, (size,))
        self.action_space = spaces.Discrete(2 * size) if buttons else spaces.Box(-1, 1, (size,))
        self.pushes = np.concatenate([np.eye(size), -np.eye(size)]) / 2 if buttons else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(-1, 1, self.observation_space.shape), 0
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = self.place + (action if self.pushes is None else self.pushes[action])
        self.time += 1
        cost = min(float(self.place @ self.place), 1.3) / 6
        return self.place.astype(np.float32), -cost, False, self.time == 6, {}


class Acting(gym.ActionWrapper):
    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def action(self, action):
        return self.change(action)


class Showing(gym.ObservationWrapper):
    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def observation(self, observation):
        return self.change(observation).astype(np.float32)


def linear(weight):
    layer = nn.Linear(*np.shape(weight)[::-1], bias=False)
    layer.weight = nn.Parameter(torch.tensor(np.array(weight), dtype=torch.float32))
    return layer


def best_agent(size=3, buttons=False):
    """Its features are the positive and the negative part of each entry."""
    both = np.concatenate([np.eye(size), -np.eye(size)])
    head = linear(-50 * both @ both.T if buttons else -both.T)
    return regret.Agent(nn.Sequential(linear(both), nn.ReLU()), head)


def rotated(observation):
    return -np.roll(observation, 1)
