"""Which action now does what, by a model of the training dynamics.

The model says which action explains a transition. The search may see raw observations for this; the
head that it finds sees only features.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from regret._agent import Decision, Recognition, as_batch
from regret._base.seeding import generator
from regret._base.types import Array, Floats, Indices
from regret._environments.task import Task
from regret._pairs import LARGEST_VECTOR
from regret._searches.regression import Regression, spread_of
from regret._searches.search import Problem
from regret._values.evaluation import draw_actions
from regret._values.rollouts import Rollouts

_COPIES, _MOST_STEPS = 8, 2048
_HELD_SEEDS = 2
_ALIKE = 0.1  # Of the usual distance between the courses of two actions.
_SAME_COURSE = 1e-4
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
    def run(
        self, task: Task, matrix: Floats | None = None, planner: Decision | None = None
    ) -> tuple[Tensor, Floats]:
        """Each observation with its change, and the planned action behind it as a vector.

        A `planner` chooses the actions, which are written into the plans.
        """
        noise = [generator(task.seed, "planner")] * _COPIES
        transitions, planned = [], []
        with task.open(_COPIES, self.recognition.wrap) as envs:
            for seeds, plan in zip(self.seeds.tolist(), self.plans, strict=True):
                rollouts = Rollouts(envs, seeds, self.recognition, task.device)
                for actions in plan:
                    if planner is not None:
                        actions[:] = draw_actions(planner, rollouts, noise, task)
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
    length = _length(problem)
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


def map_by_holding(problem: Problem) -> tuple[Floats, int]:
    """The same for `Discrete` actions, with no model: hold each one down, and see what happens.

    From one reset seed, two actions that do the same give the very same course.
    """
    count, test, training = problem.heads.actions.outputs, problem.task, problem.training
    assert training is not None
    slots = np.arange(math.ceil(_HELD_SEEDS * count / _COPIES) * _COPIES).reshape(-1, _COPIES)
    seeds = generator(test.seed, "holding").integers(2**30, size=slots.size)[slots // count]
    plans = np.repeat((slots % count)[:, None], _length(problem), axis=1)
    experiment = _Experiment(problem.agent.recognition, seeds, plans)
    old, new = (experiment.run(task)[0] for task in (training, test))

    def by_action(transitions: Tensor) -> Tensor:
        courses: Tensor = (transitions / spread_of(old)).unflatten(0, plans.shape).transpose(1, 2)
        by_slot: Tensor = courses.flatten(0, 1)[: _HELD_SEEDS * count].unflatten(
            0, (_HELD_SEEDS, count)
        )
        return by_slot.transpose(0, 1).flatten(1)

    def apart(other: Tensor) -> Floats:
        distances: Floats = (
            torch.cdist(by_action(old), by_action(other), p=1).cpu().double().numpy()
        )
        return distances / (np.median(distances) + 1e-9)

    alike = np.argwhere(np.triu(apart(old) < _ALIKE, 1))
    new_of_old, steps = _told_apart(problem, _closest_pairs(apart(new))[:-1].argmax(1), alike)
    return np.eye(count + 1, count)[[*new_of_old, count]], 2 * plans.size + steps


def _told_apart(problem: Problem, new_of_old: Indices, alike: Indices) -> tuple[Indices, int]:
    """Some actions differ only in good play, as firing does when a paddle meets the ball.

    So the agent's own play is replayed in the test, and such actions change places while that
    keeps it closer to its course.
    """
    if not len(alike) or problem.training is None:
        return new_of_old, 0
    seeds = generator(problem.task.seed, "replay").integers(2**30, size=(1, _COPIES))
    plans = np.zeros((1, 2 * _length(problem), _COPIES), np.intp)
    played = _Experiment(problem.agent.recognition, seeds, plans)
    course, runs = played.run(problem.training, planner=problem.agent.decision)[0], 2

    def distance(tried: Indices) -> float:
        replayed = replace(played, plans=tried[plans]).run(problem.task)[0]
        return float(((replayed - course) / spread_of(course)).abs().mean())

    least = distance(new_of_old)
    for pair in (*alike, *alike):  # One swap may only pay after another.
        if least < _SAME_COURSE or runs * plans.size > problem.steps / 2:
            break
        tried, runs = new_of_old.copy(), runs + 1
        tried[pair] = tried[pair[::-1]]
        if (found := distance(tried)) < least:
            new_of_old, least = tried, found
    return new_of_old, runs * plans.size


def _length(problem: Problem) -> int:
    """Short episodes keep the two close. A game on a screen may take a while to respond at all."""
    return 16 if math.prod(problem.heads.observation) <= LARGEST_VECTOR else 128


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
