"""What every head search is given, and what it gives back."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._base.settings import PPO, SAC
from regret._environments.task import Task
from regret._learning.fit import Budget, Curve
from regret._learning.heads import Head, HeadPlan
from regret._learning.train import train_head
from regret._pairs import Pairs
from regret._searches.examination import Examined
from regret._searches.sharpen import sharpen
from regret._searches.state import SearchState
from regret._values.evaluator import Bounds, Evaluator

_FEWEST_CHECKS, _USUAL_CHECKS = 5, 10
TRIAL = 4
"""Where RL is slow, it first gets one part in this many of its budget."""


class Stage(enum.Enum):
    """When a search runs; `regret/_method/method.py` has the order."""

    BORROWING = "borrowing"
    """It borrows what the agent knows, which takes seconds."""
    ALWAYS = "always"
    """It runs whatever the others find."""
    LEARNING = "learning"
    """It learns from rewards, once V* is known and the earlier ones have fallen short."""
    SHRINKING = "shrinking"
    """It asks whether a head of the agent's own shape can do what a larger one did."""

    @property
    def is_supervised(self) -> bool:
        return self in (Stage.BORROWING, Stage.SHRINKING)


@dataclass(frozen=True, kw_only=True)
class Case:
    """What is known of a measurement before any job runs."""

    tight: bool
    heads: HeadPlan
    finite: bool = False
    shifted: bool = False
    """An agent knows what to do in another environment: in training, or a teacher in its own."""
    own_head: bool = False
    """The agent's head was made for the features that are searched."""
    trainable: bool = False
    """The learner can train that head."""
    recurrent: bool = False
    decodable: bool = False
    """That agent has no memory, and sees a `Box`, which regression can estimate."""

    @property
    def tight_and_sampled(self) -> bool:
        """Whether to try more than the learner's own heads. A table leaves no need."""
        return self.tight and not self.finite


@dataclass(frozen=True)
class Found:
    decision: Decision
    curve: Curve
    attainable: float | None = None
    """A value that some head on these features is known to have."""
    on_leader: bool = False
    """It contains the head that was leading."""
    dropped: bool = False
    """It is so far behind that no more episodes are spent on it."""
    agreement: tuple[float, ...] = ()
    """With the teacher on held-out episodes, each time that its data doubled."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    agent: Agent
    """Frozen, or else the teacher. The features to search are those of `evaluator.recognition`."""
    evaluator: Evaluator
    """In the test environment."""
    training: Task | None
    """The environment that `agent` knows."""
    heads: HeadPlan
    steps: int
    limit: int
    """What the steps may grow to."""
    state: SearchState
    examined: Examined
    bounds: Bounds | None = None
    pairs: Callable[[], Pairs] | None = None
    """Unpacks the stored pairs."""
    leader: Callable[[], Decision] | None = None
    """Builds a copy of the best head so far."""

    @property
    def task(self) -> Task:
        return self.evaluator.evaluation.task

    @property
    def perfect(self) -> float:
        """As good as the environment's ceiling."""
        return self.state.level_with(self.evaluator.evaluation.ceiling)

    @property
    def enough(self) -> float:
        """A head this good ends its search."""
        if self.bounds:
            return self.bounds.ceiling - self.bounds.tolerance
        return min(self.state.goal, self.perfect)

    def checks(self, steps: int) -> int | None:
        """Where episodes are long, validating ten times would cost more than the training."""
        validation = len(self.evaluator.evaluation.seeds("validate")) * self.examined.episode_length
        fewer = max(round(steps / validation), _FEWEST_CHECKS)
        return fewer if fewer < _USUAL_CHECKS and self.evaluator.seen is None else None

    def budget(self, cost: int = 1) -> Budget:
        """It grows while the search is gaining and the verdict depends on it.

        Args:
            cost: A learner whose steps take this many times as long gets that many fewer.
        """
        steps, most = (max(each // cost, 1) for each in (self.steps, self.limit))

        def grow(curve: Curve) -> bool:
            return self.state.is_gaining(curve, most / curve.steps[-1])

        checks = self.checks(steps * cost)
        return self.on_trial(Budget(steps, checks=checks, enough=self.enough, grow=grow, most=most))

    def on_trial(self, budget: Budget) -> Budget:
        """Where RL is slow, a part of the budget, which doubles only while the return rises."""
        if not self.state.slow:
            return budget
        steps, most = max(budget.steps // TRIAL, 1), budget.most or budget.steps
        return replace(budget, steps=steps, checks=2, grow=has_risen, most=most)

    def train(
        self,
        head: Head,
        progress: Progress,
        learner: PPO | SAC | None = None,
        budget: Budget | None = None,
    ) -> Curve:
        settings = learner or self.heads.learner
        return train_head(head, settings, self.evaluator, budget or self.budget(), progress)

    def finish(self, decision: Decision, curve: Curve, *, on_leader: bool = False) -> Found:
        """Drop a head that is clearly behind, and sharpen one that may gain by it."""
        state, value = self.state, max(curve.values)
        error = curve.errors[curve.values.index(value)]
        if state.is_behind(value, error):
            return Found(decision, curve, dropped=True)
        at_chance = state.slow and value - 2 * error <= state.worst
        if not at_chance and (not state.best_is_known or value + error < state.best):
            sharpen(decision, self.evaluator, value)
        return Found(decision, curve, on_leader=on_leader)


def has_risen(curve: Curve) -> bool:
    """Whether one of the last two validations is clearly above all the earlier ones."""
    values, noise = curve.values, 2 * math.hypot(curve.errors[0], curve.errors[-1])
    return len(values) > 1 and max(values[-2:]) - max(values[:-2] or values[:1]) > noise


class HeadSearch(Protocol):
    @property
    def name(self) -> str:
        """Stored in results and in heads/, and seeds the search's stream, so it never changes."""

    @property
    def title(self) -> str:
        """What its head is, for a reader of the paper."""

    @property
    def repeats(self) -> bool:
        """It takes no help from the agent, so in the training environment it is a fair control."""

    @property
    def optional(self) -> bool:
        """Only the first seed runs it. If it fails, the result warns and does without it."""

    def stage(self, case: Case) -> Stage | None:
        """None where it does not apply."""

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        """Whether to run, after what the earlier searches found."""

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        """A head of the shape that `run` finds, to load stored weights into."""

    def run(self, problem: Problem, progress: Progress) -> Found | None: ...
