"""An agent learns to trust a hint that is later reversed. Does hiding the hint help?"""

from functools import partial

import gymnasium as gym
import numpy as np

import regret


class Doors(gym.Env):
    """One step: pick the door with the prize, from a faint true sign and a bold hint."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Discrete(2)
    regret_traits = regret.Traits(worst=0.0)

    def __init__(self, honest):
        self.honest = honest

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize = self.np_random.integers(2)
        side = 2 * self.prize - 1
        sign, hint = side * self.np_random.uniform(0, 1) ** 2, side if self.honest else -side
        return np.array([sign, hint], np.float32), {}

    def step(self, action):
        return np.zeros(2, np.float32), float(action == self.prize), True, False, {}


def hide_hint(observations):
    """A prefilter takes a batch of observations, as a tensor."""
    return observations[:, :1]


study = regret.Study(
    train=partial(Doors, honest=True),
    test=partial(Doors, honest=False),
    prefilters=["Identity", hide_hint],
    optimal=1,
    train_optimal=1,
    seeds=2,
    steps="4k",
    head_steps="2k",
    learner="ppo:envs=8",
    actions="greedy",
)
results = study.run()
print(results)
