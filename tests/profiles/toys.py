"""A task of one step, so that a whole sweep takes a moment."""

import json

import gymnasium as gym
import numpy as np
from searches.toys import linear

import regret

BRIEF = {"episodes": 48, "steps": 256, "head_steps": 256, "workers": 1, "control": "none"}
BRIEF |= {"learner": "ppo:envs=8,rollout=16,epochs=1,minibatches=1", "optimal": 1, "worst": 0}
FAST = BRIEF | {"protocol": "paper"}


class Naming(gym.Env):
    """Shows one of three signs, and pays for naming it."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (3,)), gym.spaces.Discrete(3)

    def __init__(self, pay=1.0, render_mode=None):
        self.pay, self.render_mode, self.paid = pay, render_mode, 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.paid = int(self.np_random.integers(3)), 0.0
        return np.eye(3, dtype=np.float32)[self.sign], {}

    def step(self, action):
        self.paid = self.pay * float(action == self.sign)
        return np.eye(3, dtype=np.float32)[self.sign], self.paid, True, False, {}

    def render(self):
        return np.full((8, 8, 3), 255 * self.paid, np.uint8)


def namer(knows=3):
    """It tells the first `knows` signs, and takes the others for the first."""
    weights = np.eye(3)
    weights[:, knows:] = weights[:, :1]
    return regret.Agent(linear(weights), linear(50 * np.eye(3)))


def jobs_run(out):
    return [job["job"] for job in json.loads((out / "log.json").read_text())["runs"][-1]["jobs"]]
