"""Small environments for the metric-learning tests."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._base.settings import SAC
from regret._environments.source import Source
from regret._environments.task import Task

TINY = SAC(
    envs=2,
    batch=8,
    warm_up=8,
    updates_per_step=0.5,
    features=6,
    encoder_hidden=16,
    hidden=16,
    model_hidden=16,
)
BLUE, RED = (10, 20, 200), (200, 20, 10)


class Targets(gym.Env):
    """Shows two fresh N(0, 1) numbers, and pays for an action near 3 + tanh of the first."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Box(1.0, 5.0, (1,))

    def __init__(self, length=7, pay=1.0):
        self.length, self.pay = length, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.draw(), {}

    def step(self, action):
        reward = -self.pay * abs(float(action[0]) - 3 - float(np.tanh(self.state[0])))
        self.time += 1
        return self.draw(), reward, False, self.time >= self.length, {}

    def draw(self):
        self.state = self.np_random.standard_normal(2, np.float32)
        return self.state


class Dot(Targets):
    """The same as a red dot on blue."""

    observation_space = spaces.Box(0, 255, (16, 20, 3), np.uint8)

    def draw(self):
        picture = np.full((16, 20, 3), BLUE, np.uint8)
        row, column = (8 + 7 * np.tanh(super().draw())).astype(int)
        picture[row, column] = RED
        return picture


def stacked_dots():
    return gym.wrappers.FrameStackObservation(Dot(), 3)


def task_of(factory, *shifts, seed=0, **arguments):
    return Task(Source(factory, arguments, shifts=shifts, label="Toy"), seed=seed, greedy=True)
