import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Still(gym.Env):
    """Always shows one array, and the same object each time."""

    action_space = spaces.Discrete(2)

    def __init__(self, shown, space=None):
        self.shown = np.asarray(shown)
        ends = (0, 255) if self.shown.dtype == np.uint8 else (-10, 10)
        self.observation_space = space or spaces.Box(*ends, self.shown.shape, self.shown.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.shown, {}

    def step(self, action):
        return self.shown, 0.0, False, False, {}


def vector():
    return Still(np.array([1, 2, 3, 4], np.float32))


def image(shape=(8, 9, 3)):
    return Still(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


def first(env, seed=0):
    return env.reset(seed=seed)[0]
