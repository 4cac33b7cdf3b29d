"""The value of an agent in one environment: exact where that is possible, else sampled."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from regret._agent import Agent, Decision, Recognition
from regret._base.errors import RunError
from regret._base.estimates import Returns
from regret._base.seeding import episode_seeds
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._values.evaluation import episode_returns
from regret._values.exact.history import best_with_memory, merge_close
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.planning import uniform_value
from regret._values.exact.recognised import head_value, recognised

_SIDE_BY_SIDE = 32
_CLOSE_ENOUGH = 5e-4  # A search stops this near the ceiling, as a share of the scale.


@dataclass(frozen=True)
class Arena:
    """A task, its table if it has one, and the number of episodes behind a reported value."""

    task: Task
    model: FiniteModel | None
    episodes: int

    def seeds(self, purpose: str) -> list[int]:
        """Separate sets of episodes, so that no choice flatters what is reported.

        `validate` chooses a training's checkpoint, `select` chooses among one seed's trainings,
        `pool` among seeds, and `score` is reported.
        """
        count = {
            "validate": max(self.episodes // 4, min(self.episodes // 2, 8), 1),
            "select": max(self.episodes // 2, min(self.episodes, 8)),
            "pool": self.episodes,
            "score": self.episodes,
        }[purpose]
        return episode_seeds(self.task.seed, count, purpose)


@dataclass(frozen=True)
class Scores:
    """A policy's returns on the episodes that choose among policies, and on those reported."""

    select: Returns
    score: Returns


@dataclass(frozen=True)
class Bounds:
    """What exact values say of all the heads on one ρ."""

    ceiling: float
    """The most that any of them could reach."""
    uniform: float
    """The value of acting at random."""

    @property
    def tolerance(self) -> float:
        return _CLOSE_ENOUGH * abs(self.ceiling - self.uniform)


class Judge(ExitStack):
    """Values the heads of one recognition policy, which may still be learning."""

    def __init__(self, arena: Arena, recognition: Recognition) -> None:
        super().__init__()
        self.arena, self.recognition = arena, recognition
        self.seen: FiniteModel | None = None
        """The table as the head sees it, or None where values are sampled."""
        self.why_sampled: str | None = None
        self._envs: list[Stepper] = []
        try:
            self._look()
        except NotFinite as reason:
            self.why_sampled = str(reason)

    def __enter__(self) -> Self:
        return self

    def returns(self, decision: Decision, purpose: str) -> Returns:
        return self.play(decision, self.arena.seeds(purpose))

    def play(self, decision: Decision, seeds: Sequence[int]) -> Returns:
        """One return for each reset seed, or the exact value alone."""
        task = self.arena.task
        if self.seen is not None and not self.recognition.frozen:
            with suppress(NotFinite):
                self._look()
        if self.seen is None:
            if not self._envs:
                count = min(_SIDE_BY_SIDE, self.arena.episodes)
                self._envs = self.enter_context(task.open(count, self.recognition.wrap))
            return episode_returns(Agent(self.recognition, decision), task, self._envs, seeds)
        value = head_value(
            self.seen, decision, greedy=task.greedy, discount=task.discount, device=task.device
        )
        if not np.isfinite(value):
            raise RunError(
                f"The agent's output was NaN for an observation of {task.source.label}, with run "
                f"seed {task.seed}."
            )
        return np.array([value])

    def scores(self, decision: Decision) -> Scores:
        return Scores(self.returns(decision, "select"), self.returns(decision, "score"))

    def bounds(self) -> Bounds | None:
        """None where values are sampled."""
        if self.seen is None:
            return None
        discount = self.arena.task.discount
        ceiling = best_with_memory(merge_close(self.seen), discount).value
        return Bounds(ceiling, uniform_value(self.seen, discount))

    def _look(self) -> None:
        self.seen = None
        if self.arena.model is not None:
            seen = recognised(self.arena.model, self.recognition, self.arena.task.device)
            seen.weights(self.arena.task.discount)  # Raises if a stochastic ρ made it too large.
            self.seen = seen
