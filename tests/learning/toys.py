import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._environments.source import resolve
from regret._environments.task import Task
from regret._values.evaluator import Evaluation

# Each space, with the best action for each of two signals and a mask that allows both of those.
SPACES = {
    "Discrete": (spaces.Discrete(3, start=-1), [-1, 1], [1, 0, 1]),
    "Box": (spaces.Box(-1, 1, (2,)), [[-0.5, 0.5], [0.5, 0]], None),
    "scalar Box": (spaces.Box(-1, 1, ()), [-0.5, 0.5], None),
    "MultiDiscrete": (
        spaces.MultiDiscrete([3, 2], start=[1, 0]),
        [[1, 1], [3, 0]],
        [1, 0, 1, 1, 1],
    ),
    "MultiBinary": (spaces.MultiBinary(2), [[0, 1], [1, 1]], [1, 1, 0, 1]),
}


class Match(gym.Env):
    """Shows one of two signals, and charges for the distance from that signal's action.

    With a mask, a forbidden action is an error. Episodes end either way, within three steps.
    """

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, name="Discrete", masked=False):
        self.action_space, self.best, mask = SPACES[name]
        self.mask = mask if masked else None

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def show(self):
        self.signal = int(self.np_random.integers(2))
        return np.float32([2 * self.signal - 1, self.np_random.uniform(-1, 1)])

    def step(self, action):
        assert self.action_space.contains(action)
        if self.mask is not None:
            assert (np.array(self.best) == action).reshape(2, -1).any(0).all()
        self.steps += 1
        cost = float(np.abs(np.asarray(action, float) - self.best[self.signal]).sum())
        return self.show(), -cost, self.steps == 2 and self.signal == 1, self.steps == 3, {}


def evaluation_of(env, episodes=32, **task):
    return Evaluation(Task(resolve(env), **task), None, episodes)
