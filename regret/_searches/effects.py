"""Which action now does what, by a model of the training dynamics.

The model says which action explains a transition. The search may see raw observations for this; the
head that it finds sees only features.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regret._agent import Recognition, as_batch
from regret._base.seeding import generator
from regret._base.types import Array, Floats
from regret._environments.task import Task
from regret._pairs import LARGEST_VECTOR
from regret._searches.regression import Regression
from regret._searches.search import Problem
from regret._values.rollouts import Rollouts

_COPIES, _MOST_STEPS = 8, 2048
_REFINEMENTS, _SETTLED = 5, 0.01
_DEAD = 0.02
"""A direction in which actions have less than this share of their old effect is given up."""


@dataclass(frozen=True)
class _Experiment:
    """The same random actions from the same reset seeds, in whichever environment.

    Once the map is right, both then give the very same transitions, so the model's errors cancel.
    """

    recognition: Recognition
    seeds: Array
    """[episodes / copies, copies]"""
    plans: Array
    """[episodes / copies, steps, copies, ...]"""

    @torch.no_grad()
    def run(self, task: Task, matrix: Floats | None = None) -> tuple[Tensor, Floats]:
        """Each observation with its change, and the planned action behind it as a vector."""
        transitions, planned = [], []
        with task.open(_COPIES, self.recognition.wrap) as envs:
            for seeds, plan in zip(self.seeds.tolist(), self.plans, strict=True):
                rollouts = Rollouts(envs, seeds, self.recognition, task.device)
                for actions in plan:
                    before, vectors = _state(rollouts), rollouts.actions.as_vectors(actions)
                    step = rollouts.step(actions if matrix is None else _with_1(vectors) @ matrix)
                    transitions.append(torch.cat([before, _state(rollouts) - before], 1))
                    planned.append(vectors)
                    for slot in step.ended:
                        rollouts.reset(slot, seeds[slot] + len(planned))
        return torch.cat(transitions), np.concatenate(planned)


def matching_map(problem: Problem) -> tuple[Floats, int]:
    """The map [A + 1, A] under which actions do what they did in training, and the steps taken."""
    actions, test, training = problem.heads.actions, problem.task, problem.training
    assert training is not None
    rng, size = generator(test.seed, "effects"), actions.outputs
    # Short episodes keep the two close. A game on a screen may take a while to respond at all.
    length = 16 if np.prod(problem.heads.observation) <= LARGEST_VECTOR else 128
    batches = max(min(_MOST_STEPS, problem.steps // 4) // length // _COPIES, 1)
    plans = np.array([actions.random(rng) for _ in range(batches * length * _COPIES)])
    experiment = _Experiment(
        problem.agent.recognition,
        rng.integers(2**30, size=(batches, _COPIES)),
        plans.reshape(batches, length, _COPIES, *([] if actions.count else [size])),
    )
    transitions, planned = experiment.run(training)
    model = Regression(transitions.shape[1], size).to(test.device)
    model.fit(transitions, as_batch(planned, test.device), len(planned) // 8)

    @torch.no_grad()
    def effect(transitions: Tensor) -> Floats:
        """From a planned action to the one that the model sees, on average."""
        seen: Floats = model(transitions).cpu().numpy()
        if actions.count:
            return np.linalg.lstsq(planned, seen)[0]
        return np.linalg.lstsq(_with_1(planned), _with_1(seen))[0]

    old = effect(transitions)
    if actions.count:
        apart = np.linalg.norm(old[:, None] - effect(experiment.run(test)[0]), axis=-1)
        return _closest_pairs(apart), 2 * len(planned)
    matrix, runs = np.eye(size + 1), 1
    while runs <= _REFINEMENTS:
        now = effect(experiment.run(test, matrix[:, :-1])[0])
        correction = old @ np.linalg.pinv(now, rcond=_DEAD)
        matrix, runs = correction @ matrix, runs + 1
        if np.allclose(correction, np.eye(size + 1), atol=_SETTLED):
            break
    return matrix[:, :-1], runs * len(planned)


def _closest_pairs(apart: Floats) -> Floats:
    from scipy.optimize import linear_sum_assignment  # It takes a third of a second.

    matrix = np.zeros((len(apart) + 1, len(apart)))
    # Of actions that do the same, each keeps its place.
    matrix[linear_sum_assignment(apart - 1e-6 * np.eye(len(apart)))] = 1
    return matrix


def _state(rollouts: Rollouts) -> Tensor:
    if rollouts.observations[0].size > LARGEST_VECTOR:
        return rollouts.features()[:, :LARGEST_VECTOR]
    return as_batch(rollouts.observations, rollouts.device).reshape(_COPIES, -1)


def _with_1(rows: Floats) -> Floats:
    return np.pad(rows, ((0, 0), (0, 1)), constant_values=1)
