"""Small tasks of five kinds, and their values by brute force.

Nothing here uses the exact engine, and the environments do not declare themselves finite.
"""

import random
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Info = dict[str, object]

_GRID_POINTS = 50_000


@dataclass(frozen=True)
class Task:
    """S states in stages of equal size, and A actions. An episode starts in the first stage."""

    stages: int
    rewards: Floats
    """[S, A]"""
    moves: Floats
    """[S, A, S]; what a row lacks of 1 is the chance that the episode ends."""
    reward_noise: float = 0.0
    loops_for: int | None = None
    """The step limit of a task that can return to a state. It starts in state 0."""

    @property
    def states(self) -> int:
        return len(self.rewards)

    @property
    def actions(self) -> int:
        return int(self.rewards.shape[1])

    @property
    def horizon(self) -> int:
        return self.loops_for or self.stages

    @cached_property
    def stage(self) -> Indices:
        return np.arange(self.states) * self.stages // self.states

    @cached_property
    def start(self) -> Floats:
        first = np.arange(self.states) == 0 if self.loops_for else self.stage == 0
        return np.asarray(first / first.sum())

    @cached_property
    def best_actions(self) -> Indices:
        q = self.rewards
        for _ in range(self.horizon - 1):
            q = self.rewards + self.moves @ q.max(-1)
        return np.asarray(q.argmax(-1))

    @cached_property
    def best(self) -> float:
        return float(self.values(np.eye(self.actions)[self.best_actions]))

    @cached_property
    def random(self) -> float:
        return float(self.values(np.full_like(self.rewards, 1 / self.actions)))

    def values(self, policies: Floats) -> Floats:
        """Of policies π(a | s), [..., S, A]."""
        values, flat = np.zeros(policies.shape[:-1]), self.moves.reshape(-1, self.states).T
        for _ in range(self.horizon):
            values = np.vecdot(policies, self.rewards + (values @ flat).reshape(policies.shape))
        return np.asarray(values @ self.start)

    def best_behind(self, chances: Floats) -> float:
        """max_π V(ρ, π) for ρ(z | s), [S, Z], by trying every head.

        Where no output can occur twice in an episode the value is linear in each π(· | z), so a
        deterministic head is best. With loops it may not be, and a grid of random ones is tried.
        """
        if (np.count_nonzero(chances, axis=0) <= 1).all():  # Each output gives its state away.
            return self.best
        outputs, choices = chances.shape[1], np.eye(self.actions)
        if self.loops_for:
            choices = np.linspace(choices[0], choices[1], int(_GRID_POINTS ** (1 / outputs)))
        heads = np.indices([len(choices)] * outputs).reshape(outputs, -1).T
        return float(self.values(chances @ choices[heads]).max())


def tasks(rng: np.random.Generator) -> dict[str, Task]:
    """Three of each kind. The numbers in a name are the kind's arguments."""
    found = {f"sort {s}×{a}": _sort(s, a) for s, a in ((6, 3), (6, 2), (9, 3))}
    found |= {f"bet {s}×{a}": _bet(rng, s, a) for s, a in ((5, 4), (6, 3), (4, 2))}
    found |= {f"lock {s}×{a}": _lock(s, a) for s, a in ((3, 3), (2, 3), (3, 2))}
    found |= {f"route {s}×{a}": _route(rng, s, a) for s, a in ((3, 2), (2, 3), (4, 2))}
    return found | {f"corridor {limit}": _corridor(limit) for limit in (20, 12, 8)}


def _sort(states: int, actions: int) -> Task:
    right = np.eye(actions)[np.arange(states) % actions]
    return Task(1, right, np.zeros((states, actions, states)))


def _bet(rng: np.random.Generator, states: int, actions: int) -> Task:
    rewards = 10 * _rewards(rng, states, actions) - 30
    return Task(1, rewards, np.zeros((states, actions, states)), reward_noise=1.0)


def _rewards(rng: np.random.Generator, states: int, actions: int) -> Floats:
    """Uniform draws, arranged so that neighbouring states favour different actions."""
    ranked = np.sort(rng.uniform(size=(states, actions)))
    return np.stack([np.roll(row, state) for state, row in enumerate(ranked)])


def _lock(stages: int, actions: int) -> Task:
    """A cue at each stage. Only right answers throughout pay, and a wrong one ends the episode."""
    states = np.arange(3 * stages)
    stage, right = states // 3, np.eye(actions)[states % actions]
    onward = (stage[:, None] + 1 == stage) / 3
    return Task(stages, right * (stage == stages - 1)[:, None], right[..., None] * onward[:, None])


def _route(rng: np.random.Generator, stages: int, actions: int) -> Task:
    """Stages with random rewards, where the action changes the odds of the next state."""
    moves = np.zeros((3 * stages, actions, 3 * stages))
    for first in range(3, 3 * stages, 3):
        moves[first - 3 : first, :, first : first + 3] = rng.dirichlet(np.ones(3), (3, actions))
    return Task(stages, _rewards(rng, 3 * stages, actions), moves)


def _corridor(limit: int) -> Task:
    """Three cells to the exit, at a cost of 1 a step. In the middle one the actions swap."""
    successor = np.array([[1, 0], [0, 2], [3, 1]])
    return Task(1, -np.ones((3, 2)), np.eye(4, 3)[successor], loops_for=limit)


class TaskEnv(gym.Env[int, int]):
    """Shows one index into [before or after the shift, state, colour].

    In training the colour is the best action. After the shift it is drawn at random. Lists and
    Python's generator make these short episodes several times cheaper than NumPy's would.
    """

    def __init__(self, task: Task, shifted: bool) -> None:
        self.task, self.shifted, self.rng = task, shifted, random.Random(0)
        self.observation_space = spaces.Discrete(2 * task.rewards.size)  # type: ignore[assignment]
        self.action_space = spaces.Discrete(task.actions)  # type: ignore[assignment]
        self._starts, self._moves = task.start.cumsum().tolist(), task.moves.cumsum(-1).tolist()
        self._rewards, self._colours = task.rewards.tolist(), task.best_actions.tolist()
        self.state = self.time = 0

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[int, Info]:
        if seed is not None:
            self.rng.seed(seed)
        self.state, self.time = bisect(self._starts, self.rng.random()), 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        reward = self.rng.gauss(self._rewards[self.state][action], self.task.reward_noise)
        reached = bisect(self._moves[self.state][action], self.rng.random())
        ended = reached == len(self._moves)
        self.state, self.time = self.state if ended else reached, self.time + 1
        return self._observe(), reward, ended, self.time == self.task.horizon, {}

    def _observe(self) -> int:
        states, colours = self.task.rewards.shape
        colour = self.rng.randrange(colours) if self.shifted else self._colours[self.state]
        return int((self.shifted * states + self.state) * colours + colour)
