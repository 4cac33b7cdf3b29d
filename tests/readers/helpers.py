"""What the readers' tests share."""

import copy
import os
from functools import partial
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import torch

from regret._base.names import load_attribute, parse_call
from regret._base.seeding import seeded
from regret._readers import load
from regret._readers.formats.scripts import _build
from regret._readers.request import Request, observe

ZOO = Path(os.environ.get("ZOO", Path(__file__).parents[3] / "shared" / "zoo"))
cartpole = partial(gym.make, "CartPole-v1")
pendulum = partial(gym.make, "Pendulum-v1")


class Pictures(gym.Env):
    """Random images."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, shape=(36, 40, 3)):
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        shown = self.np_random.integers(0, 256, self.observation_space.shape, np.uint8)
        return shown, 0.0, False, False, {}


class Recorder(gym.Env):
    """Shows noise for 12 steps. Its return is a checksum of the actions."""

    def __init__(self, seen=None, acted=None):
        self.observation_space = gym.spaces.Box(-3, 3, (3,)) if seen is None else seen
        self.action_space = gym.spaces.Discrete(3) if acted is None else acted

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.shown(), {}

    def shown(self):
        self.observation_space.seed(int(self.np_random.integers(1000)))
        return self.observation_space.sample()

    def step(self, action):
        self.steps += 1
        paid = np.sin(self.steps + np.arange(np.size(action))) @ np.ravel(action)
        return self.shown(), float(paid), False, self.steps == 12, {}


class Payload:
    """Makes a folder when it is unpickled."""

    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def untrained(source, make_env):
    """Weights for a class or its name, which is refused without any."""
    name, arguments = parse_call(source) if isinstance(source, str) else ("", {})
    kind = load_attribute(name) if ".py:" in name else source
    if not isinstance(kind, type):
        return None
    with seeded(0):
        return _build(kind, arguments, Request(make_env=make_env), kind.__name__).state_dict()


def proved(source, make_env, **options):
    """The agent as a worker receives it: loaded, proved, copied and pickled."""
    if "weights" not in options:
        options["weights"] = untrained(source, make_env)
    agent = load(source, make_env=make_env, **options)
    if agent is not source and agent._prove is not None:
        agent._prove(agent, make_env())
    agent._prove = None
    return cloudpickle.loads(cloudpickle.dumps(copy.deepcopy(agent)))


def observations(make_env, count=5):
    return observe(make_env(), count)


def size(module):
    return sum(weight.numel() for weight in module.parameters())


def assert_close(found, expected):
    torch.testing.assert_close(found, torch.as_tensor(expected).float(), atol=1e-4, rtol=1e-4)
