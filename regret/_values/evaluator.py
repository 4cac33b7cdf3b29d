"""The value of an agent in one environment: exact where that is possible, else sampled."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from regret._agent import Agent, Decision, Recognition
from regret._base.errors import RunError
from regret._base.estimates import Returns, standard_error
from regret._base.seeding import episode_seeds
from regret._environments.side_by_side import can_batch
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._spaces.images import is_large
from regret._values.evaluation import episode_returns
from regret._values.exact.history import best_with_memory, merge_close
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.planning import uniform_value
from regret._values.exact.recognised import head_value, recognised

NEAR = 0.02
"""This share below the ceiling, heads play `tie` episodes, and no more agents are trained."""
_SIDE_BY_SIDE, _IN_A_BATCH = 32, 128
_PICTURES = 16  # Such copies are slow to build, and a CPU gains no more by a larger batch.
_CLOSE_ENOUGH = 5e-4  # A search stops this near the ceiling, as a share of the scale.


@dataclass(frozen=True)
class Evaluation:
    """The settings of an evaluation: a task, its table if it has one, and how many episodes."""

    task: Task
    model: FiniteModel | None
    episodes: int
    ceiling: float = math.inf
    """No episode can earn more, by what the environment declares."""

    def seeds(self, purpose: str) -> list[int]:
        """Separate sets of episodes, so that no choice flatters what is reported.

        `validate` chooses a training's checkpoint, `confirm` lets it stop early, `select` chooses
        among one seed's trainings, with `tie` for those near the ceiling, `pool` among seeds, and
        `score` is reported.
        """
        count = {
            "validate": max(self.episodes // 4, min(self.episodes // 2, 8), 1),
            "select": max(self.episodes // 2, min(self.episodes, 8)),
            "confirm": self.episodes,
            "tie": 2 * self.episodes,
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


class Evaluator(ExitStack):
    """Values the heads of one recognition policy, which may still be learning."""

    def __init__(self, evaluation: Evaluation, recognition: Recognition) -> None:
        super().__init__()
        self.evaluation, self.recognition = evaluation, recognition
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
        return self.play(decision, self.evaluation.seeds(purpose))

    def play(self, decision: Decision, seeds: Sequence[int], cut_at: int = 0) -> Returns:
        """One return for each reset seed, or the exact value alone."""
        task = self.evaluation.task
        if self.seen is not None and not self.recognition.frozen:
            with suppress(NotFinite):
                self._look()
        if self.seen is None:
            envs = self._copies(len(seeds))
            return episode_returns(Agent(self.recognition, decision), task, envs, seeds, cut_at)
        value = head_value(
            self.seen, decision, greedy=task.greedy, discount=task.discount, device=task.device
        )
        if not np.isfinite(value):
            raise RunError(
                f"The agent's output was NaN for an observation of {task.source.label}, with run "
                f"seed {task.seed}."
            )
        return np.array([value])

    def confirms(self, decision: Decision, enough: float) -> bool:
        """For a head that validation put this high: among several tries, one is often lucky."""
        return self.seen is not None or bool(self.returns(decision, "confirm").mean() >= enough)

    def scores(self, decision: Decision) -> Scores:
        if self.seen is not None:
            return Scores(*[self.returns(decision, "score")] * 2)
        evaluation, choosing = self.evaluation, self.evaluation.seeds("select")
        select, score = np.split(
            self.play(decision, choosing + evaluation.seeds("score")), [len(choosing)]
        )
        if select.mean() + 2 * standard_error(select) >= (1 - NEAR) * evaluation.ceiling:
            select = np.concatenate([select, self.returns(decision, "tie")])
        return Scores(select, score)

    def bounds(self) -> Bounds | None:
        """None where values are sampled."""
        if self.seen is None:
            return None
        discount = self.evaluation.task.discount
        ceiling = best_with_memory(merge_close(self.seen), discount).value
        return Bounds(ceiling, uniform_value(self.seen, discount))

    @property
    def in_batches(self) -> bool:
        """Whether more copies side by side cost next to nothing."""
        return can_batch(self._first())

    def _first(self) -> Stepper:
        if not self._envs:
            self._envs += self.enter_context(self.evaluation.task.open(1, self.recognition.wrap))
        return self._envs[0]

    def _copies(self, episodes: int) -> list[Stepper]:
        """Built as they are needed. More of them share each call of the networks."""
        task, wrap = self.evaluation.task, self.recognition.wrap
        most, first = _SIDE_BY_SIDE, self._first()
        if self.in_batches:
            most = _IN_A_BATCH
        elif task.device == "cpu" and is_large(first.env.observation_space.shape or ()):
            most = math.ceil(episodes / math.ceil(episodes / _PICTURES))  # No thin last batch.
        if (missing := min(episodes, most) - len(self._envs)) > 0:
            self._envs += self.enter_context(task.open(missing, wrap))
        return self._envs

    def _look(self) -> None:
        self.seen = None
        if self.evaluation.model is not None:
            seen = recognised(self.evaluation.model, self.recognition, self.evaluation.task.device)
            seen.weights(
                self.evaluation.task.discount
            )  # Raises if a stochastic ρ made it too large.
            self.seen = seen
