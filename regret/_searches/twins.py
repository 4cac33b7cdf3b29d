"""The training and the test environment in step: the same reset seeds, the same actions.

Where a shift changes only what is shown, the two stay in the same state, and the agent on the clean
observation is a teacher. Whether they do is observed, never read from the shift.
"""

from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision, Recognition, as_batch
from regret._agent.chain import quickened
from regret._base.types import Array
from regret._environments.task import Task
from regret._values.evaluation import draw_actions
from regret._values.rollouts import Rollouts

LARGEST_VECTOR = 512
"""Larger observations are not kept."""


@dataclass(frozen=True)
class Lessons:
    """N moments, as the student and the teacher met them."""

    features: Tensor
    """[N, F], in the test environment."""
    shown: Tensor
    """[N, X], the observations behind them; X is 0 for large ones."""
    known: Tensor
    """[N, F], the teacher's features in the training environment."""
    clean: Tensor
    """[N, X], the observations behind those."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(torch.cat([getattr(p, each.name) for p in parts]) for each in fields(cls)))


class Twins(ExitStack):
    """With no `home`, the test environment runs alone and is its own twin.

    Attributes:
        steps: Transitions so far.
        episodes: Those that have ended.
        apart: Steps on which the two were paid differently, or only one ended.
        differed: Whether they were ever shown different things.
        moved: Whether a step ever changed what either was shown.
        masked: Whether an action was ever forbidden.
    """

    def __init__(
        self,
        teacher: Agent,
        student: Recognition,
        test: Task,
        home: Task | None,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._teacher, self._task, self._rng = teacher.decision, test, rng
        self.steps = self.episodes = self.apart = 0
        self.differed = self.moved = self.masked = False
        seeds = [self._seed() for _ in range(count)]
        sides = [(test, student), *([(home, teacher.recognition)] if home else [])]
        self._sides = [
            Rollouts(self.enter_context(task.open(count, sees.wrap)), seeds, sees, task.device)
            for task, sees in sides
        ]

    def __enter__(self) -> Self:
        return self

    def play(self, student: Decision | None, steps: int, at_random: float = 0.0) -> Lessons:
        """Go on for about this many transitions. With no student the teacher acts, if any."""
        parts = student, self._teacher, *(side.recognition for side in self._sides)
        with torch.no_grad(), quickened(nn.ModuleList(filter(None, parts))):
            return self._play(student, steps, at_random)

    def _play(self, student: Decision | None, steps: int, at_random: float) -> Lessons:
        test, home = self._sides[0], self._sides[-1]
        moments, count = [], len(test.envs)
        for _ in range(max(steps // count, 2)):
            moments.append(Lessons(test.features(), _kept(test), home.features(), _kept(home)))
            self.differed = self.differed or not all(
                map(np.array_equal, test.observations, home.observations)
            )
            masks = test.masks()
            self.masked = self.masked or masks is not None
            actor, side = (self._teacher, home) if student is None else (student, test)
            drawn = draw_actions(actor, side, [self._rng] * count, self._task) if actor else None
            actions = (
                drawn if drawn is not None and not at_random else self._varied(drawn, at_random)
            )
            if masks is not None and not np.array_equal(masks, np.asarray(home.masks())):
                self.apart += 1  # No one action is sure to be allowed in both.
                break
            self._step(actions)
        return Lessons.joined(moments)

    def _varied(self, drawn: Array | None, at_random: float) -> Array:
        actions = [
            env.actions.random(self._rng, env.mask)
            if drawn is None or self._rng.random() < at_random
            else drawn[slot]
            for slot, env in enumerate(self._sides[0].envs)
        ]
        return np.array([np.reshape(each, np.shape(actions[0])) for each in actions])

    def _step(self, actions: Array) -> None:
        before = [side.observations[0] for side in self._sides]
        steps = [side.step(actions) for side in self._sides]
        first, last = steps[0], steps[-1]
        self.steps += len(actions)
        if first.rewards.tobytes() != last.rewards.tobytes():
            self.apart += int((~np.isclose(first.rewards, last.rewards)).sum())
        ended, twin_ended = set(first.ended), set(last.ended)
        self.apart += len(ended ^ twin_ended)
        for slot in sorted(ended | twin_ended):
            self.episodes += 1
            seed = self._seed()
            for side in self._sides:
                side.reset(slot, seed)
        after = [side.observations[0] for side in self._sides]
        self.moved = self.moved or not all(map(np.array_equal, before, after))

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def _kept(side: Rollouts) -> Tensor:
    if side.observations[0].size > LARGEST_VECTOR:
        return torch.empty(len(side.envs), 0, device=side.device)
    return as_batch(side.observations, side.device).reshape(len(side.envs), -1)
