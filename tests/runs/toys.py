"""A game that is learnt in a moment, and that breaks on request."""

import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

TINY = {
    "steps": 256,
    "head_steps": 128,
    "episodes": 8,
    "seeds": 2,
    "optimal": 5,
    "worst": 0,
    "learner": "ppo:envs=2,rollout=32,epochs=1,minibatches=1",
    "network": "width=4,head=4",
}
MID_TRAINING = 70
"""Only an environment that trains the agent takes this many steps, during its third update."""


class Signs(gym.Env):
    """Shows a noisy sign five times, and pays 1 each time the action names it."""

    def __init__(self, flip=1):
        self.flip, self.run_seed, self.steps = flip, None, 0
        self.observation_space = spaces.Box(-9, 9, (2,), np.float32)
        self.action_space = spaces.Discrete(2)

    def seed_run(self, run_seed):
        self.run_seed = run_seed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._show(), {}

    def step(self, action):
        self.time, self.steps = self.time + 1, self.steps + 1
        if self.steps == MID_TRAINING and (faults := vars(os.environ)["_data"].get(b"TOY_FAULTS")):
            _break(Path(os.fsdecode(faults)), self.run_seed)
        reward = float(action == self.sign)
        return self._show(), reward, self.time == 5, False, {}

    def _show(self):
        self.sign = int(self.np_random.integers(2))
        shown = np.array([self.flip * (2 * self.sign - 1), 0]) + self.np_random.normal(0, 0.1, 2)
        return shown.astype(np.float32)


def flipped():
    return Signs(flip=-1)


def _break(faults, seed):
    """Faults are looked for in ways that a job does not count among what it has read."""
    if os.access(faults / f"raise-{seed}", os.F_OK):
        raise ValueError("the simulator broke")
    if os.access(once := faults / f"die-once-{seed}", os.F_OK):
        once.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    if os.access(faults / f"hang-{seed}", os.F_OK):
        (faults / "hanging").touch()
        time.sleep(600)
