"""Small finite environments and agents whose answers can be worked out."""

from dataclasses import dataclass
from functools import partial

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import regret
from regret._environments.source import resolve
from regret._values.exact.tabulate import tabulate

TINY = {
    "learner": regret.PPO(envs=8, rollout=16, epochs=4, minibatches=1, learning_rate=0.01),
    "head_steps": 128,
    "seeds": 1,
    "workers": 1,
}
"""Options under which PPO hardly runs, which leaves the work to the exact head."""


class Finite(gym.Env):
    """The whole state is one number, which is also the observation."""

    regret_traits = regret.Traits(finite=True)
    observation_space = spaces.Discrete(8)
    action_space = spaces.Discrete(2)

    def get_state(self):
        return self.state

    def set_state(self, state):
        self.state = state


class RandomProcess(Finite):
    """Five states and a sixth that ends the episode, with random chances and rewards."""

    regret_traits = regret.Traits(finite=True)

    def __init__(self, seed, scale=1.0, shift=0.0, ends=True):
        rng = np.random.default_rng(seed)
        self.starts = rng.dirichlet(np.ones(5))
        self.moves = rng.dirichlet(np.full(5 + ends, 0.4), (5, 2))
        self.rewards = scale * rng.normal(size=(5, 2)) + shift

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self._draw(self.starts)
        return self.state, {}

    def step(self, action):
        reward = self.rewards[self.state, action]
        self.state = self._draw(self.moves[self.state, action])
        return self.state, reward, self.state == 5, False, {}

    def _draw(self, chances):
        return int(np.argmax(self.np_random.random() < chances.cumsum()))


def random_process(seed, horizon=4, **more):
    return gym.wrappers.TimeLimit(RandomProcess(seed, **more), horizon)


def table_of(env, **arguments):
    source = resolve(env).changed(arguments, None)
    return tabulate(source.make(), source.opened)


@dataclass(frozen=True)
class Groups:
    """An encoder that shows only which group each observation belongs to."""

    groups: tuple[int, ...]

    def __call__(self, observations):
        return torch.eye(max(self.groups) + 1)[list(self.groups)][observations.long()]


class Misreads(nn.Module):
    """A stochastic encoder: observation o gives output z with `chances[o, z]`."""

    def __init__(self, chances):
        super().__init__()
        self.chances = torch.tensor(chances, dtype=torch.float32)

    def outcomes(self, observations):
        return torch.eye(self.chances.shape[1]), self.chances[observations.long()]

    def forward(self, observations):
        outputs, chances = self.outcomes(observations)
        return outputs[torch.multinomial(chances, 1)[:, 0]]


def head_with(logits):
    """A trainable head that gives one-hot feature z the logits in row z."""
    logits = torch.tensor(np.array(logits), dtype=torch.float32)
    head = nn.Linear(*logits.shape, bias=False)
    head.weight.data = logits.T.contiguous()
    return head


def random_agent(seed, stochastic=False):
    """For `RandomProcess`: three outputs for five states, so some states look alike."""
    rng = np.random.default_rng([seed, 1])
    if stochastic:
        encoder = Misreads(rng.dirichlet(np.full(3, 0.3), 8))
    else:
        encoder = Groups(tuple(rng.permutation([0, 1, 2, 0, 1, 2, 0, 1]).tolist()))
    return regret.Agent(encoder, head_with(2 * rng.normal(size=(3, 2))))


def random_pair(seed, **more):
    return partial(random_process, seed, **more), partial(random_process, seed + 1000, **more)
