"""Agents that are all but perfect in training and fail in a known way after the shift."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from regret import Agent
from regret.studies._calibration_tasks import Floats, Indices, Task, TaskEnv, tasks

FEATURES, HIDDEN = 16, 64
CONFIDENCE = 0.99
"""The chance that the agent's head gives to the action that it learned."""
NOISE = 0.4
LEAN = 0.06
"""GR_dec − GR_rec in the near-even splits; its sign alternates from task to task."""


@dataclass(frozen=True)
class Fault:
    """An encoder's chances of each of its Z outputs, [S, colours, Z], and what the head does."""

    in_training: Floats
    shifted: Floats
    actions: Indices
    """[Z]"""


@dataclass(frozen=True)
class Problem:
    task: Task
    agent: Agent
    own: float
    """The true V_test."""
    retrained: float
    """The true V_retrained."""

    def options(self) -> dict[str, object]:
        """All that the measurement is told."""
        train, test = (partial(TaskEnv, self.task, shifted) for shifted in (False, True))
        return {"train": train, "test": test, "agent": self.agent}

    def regret(self, value: float) -> float:
        return (self.task.best - value) / (self.task.best - self.task.random)


def problems(seed: int = 0) -> dict[str, Problem]:
    """Seven faults in each of fifteen tasks. The study's seed is 0."""
    rng, found = np.random.default_rng(seed), {}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for place, (name, task) in enumerate(tasks(rng).items()):
            for kind, fault in _faults(task, LEAN * (-1) ** place):
                found[f"{name}: {kind}"] = Problem(
                    task, _agent(task, fault, rng), *_true_values(task, fault)
                )
    return found


def _faults(task: Task, lean: float) -> Iterator[tuple[str, Fault]]:
    states, colours = np.arange(task.states), np.arange(task.actions)
    clear = np.eye(task.states)
    same_stage = task.stage[:, None] == task.stage
    neighbour = np.roll(states.reshape(task.stages, -1), 1, axis=1).ravel()

    def reads_state(shifted: Floats, noise: float = 0.0) -> Fault:
        """With probability `noise` it reports any state of the same stage."""
        shifted = (1 - noise) * shifted + noise * same_stage / same_stage.sum(-1)
        before, after = (each[:, None].repeat(task.actions, 1) for each in (clear, shifted))
        return Fault(before, after, task.best_actions)

    def reads_colour(also: Indices) -> Fault:
        outputs = also[:, None] * task.actions + colours
        chances = np.eye(outputs.max() + 1)[outputs]
        return Fault(chances, chances, np.arange(outputs.max() + 1) % task.actions)

    def imbalance(noise: float) -> float:
        own, retrained = _true_values(task, reads_state(clear[neighbour], noise))
        return (2 * retrained - own - task.best) / (task.best - task.random) - lean

    yield "intact", reads_state(clear)
    yield "permuted", reads_state(clear[neighbour])
    yield "aliased", reads_state(clear[states - (states % 3 == 1)])
    yield "cue and state", reads_colour(states)
    yield "cue only", reads_colour(task.stage)
    yield "noisy", reads_state(clear, NOISE)
    # In a task where no noise gives that lean, it is simply permuted and noisy.
    noise = brentq(imbalance, 0, 1, xtol=1e-3) if imbalance(0) > 0 > imbalance(1) else NOISE
    yield "near even", reads_state(clear[neighbour], noise)


def _policy(task: Task, fault: Fault) -> Floats:
    """π(a | z), [Z, A]."""
    learned = np.eye(task.actions, dtype=bool)[fault.actions]
    return np.where(learned, CONFIDENCE, (1 - CONFIDENCE) / (task.actions - 1))


def _true_values(task: Task, fault: Fault) -> tuple[float, float]:
    chances = fault.shifted.mean(1)
    return float(task.values(chances @ _policy(task, fault))), task.best_behind(chances)


def _agent(task: Task, fault: Fault, rng: np.random.Generator) -> Agent:
    """Each output is a random vector, as of ReLU units. The head has the usual tanh layer."""
    vectors = rng.normal(0.5, 1, (len(fault.actions), FEATURES)).clip(min=0)
    encoder = _Encoder(fault, vectors * rng.lognormal(0, 0.5, FEATURES))
    first, last = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, task.actions, bias=False)
    hidden = first(encoder.vectors).tanh().detach().double().numpy()
    logits = np.log(_policy(task, fault))
    weights = np.linalg.lstsq(hidden, logits - logits.mean(-1, keepdims=True))[0]
    last.weight = nn.Parameter(torch.tensor(weights.T, dtype=torch.float32).contiguous())
    return Agent(encoder, nn.Sequential(first, nn.Tanh(), last))


class _Encoder(nn.Module):
    chances: Tensor
    vectors: Tensor

    def __init__(self, fault: Fault, vectors: Floats) -> None:
        super().__init__()
        chances = np.stack([fault.in_training, fault.shifted]).reshape(-1, len(vectors))
        self.register_buffer("chances", torch.tensor(chances, dtype=torch.float32))
        self.register_buffer("vectors", torch.tensor(vectors, dtype=torch.float32))
        self.stochastic = bool((chances.max(-1) < 1).any())

    def forward(self, observations: Tensor) -> Tensor:
        chances = self.chances[observations.long()]
        outputs = torch.multinomial(chances, 1)[:, 0] if self.stochastic else chances.argmax(-1)
        return self.vectors[outputs]
