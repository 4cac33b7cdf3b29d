"""What every head search is given, and what it gives back."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._base.settings import PPO, SAC
from regret._environments.task import Task
from regret._learning.fit import Budget, Curve
from regret._learning.heads import Head, HeadPlan
from regret._learning.train import train_head
from regret._searches.examination import Examined
from regret._searches.sharpen import sharpen
from regret._searches.standing import Standing
from regret._values.judge import Bounds, Judge

_FEWEST_CHECKS, _USUAL_CHECKS = 5, 10


class Stage(enum.Enum):
    ALWAYS = "always"
    """It runs whatever the others find."""
    CHEAP = "cheap"
    """It borrows what the agent knows. These run first, one after another."""
    COSTLY = "costly"
    """It learns from rewards, once V* is known and the cheap ones have fallen short."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """What is known of a measurement before any job runs."""

    tight: bool
    heads: HeadPlan
    finite: bool = False
    shifted: bool = False
    """There is a test environment, and an agent that knows what to do in the training one."""
    own_head: bool = False
    """The agent's head was made for the features that are searched."""
    trainable: bool = False
    """The learner can train that head."""
    recurrent: bool = False
    real_observations: bool = False
    """They are a `Box`, so one can be estimated by regression."""

    @property
    def beyond_ppo(self) -> bool:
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


@dataclass(frozen=True, kw_only=True)
class Problem:
    agent: Agent
    """Frozen, as it was trained. The features to search are those of `judge.recognition`."""
    judge: Judge
    """In the test environment."""
    home: Task | None
    """The training environment."""
    heads: HeadPlan
    steps: int
    limit: int
    """What the steps may grow to."""
    bounds: Bounds | None
    standing: Standing
    examined: Examined
    leader: Callable[[], Decision] | None
    """Builds a copy of the best head so far."""

    @property
    def task(self) -> Task:
        return self.judge.arena.task

    @property
    def perfect(self) -> float:
        """As good as the environment's ceiling."""
        return self.standing.level_with(self.judge.arena.ceiling)

    @property
    def enough(self) -> float:
        """A head this good ends its search."""
        if self.bounds:
            return self.bounds.ceiling - self.bounds.tolerance
        return min(self.standing.goal, self.perfect)

    def checks(self, steps: int) -> int | None:
        """Where episodes are long, validating ten times would cost more than the training."""
        validation = len(self.judge.arena.seeds("validate")) * self.examined.episode_length
        fewer = max(round(steps / validation), _FEWEST_CHECKS)
        return fewer if fewer < _USUAL_CHECKS and self.judge.seen is None else None

    def budget(self, cost: int = 1) -> Budget:
        """It grows while the search is gaining and the verdict hangs on it.

        Args:
            cost: A learner whose steps take this many times as long gets that many fewer.
        """
        steps, most = (max(each // cost, 1) for each in (self.steps, self.limit))

        def grow(curve: Curve) -> bool:
            standing = self.standing.hoping(max(curve.values), self.judge.arena.ceiling)
            return standing.is_gaining(curve, most / curve.steps[-1])

        checks = self.checks(steps * cost)
        return Budget(steps, checks=checks, enough=self.enough, grow=grow, most=most)

    def train(
        self,
        head: Head,
        progress: Progress,
        learner: PPO | SAC | None = None,
        budget: Budget | None = None,
    ) -> Curve:
        settings = learner or self.heads.learner
        return train_head(head, settings, self.judge, budget or self.budget(), progress)

    def finish(self, decision: Decision, curve: Curve, *, on_leader: bool = False) -> Found:
        """Drop a head that is clearly behind, and sharpen one that may gain by it."""
        standing, value = self.standing, max(curve.values)
        error = curve.errors[curve.values.index(value)]
        if standing.is_far_behind(value, error):
            return Found(decision, curve, dropped=True)
        if standing.trained or value + error < standing.best:
            sharpen(decision, self.judge, value)
        return Found(decision, curve, on_leader=on_leader)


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
        """If it fails, the result warns and does without it."""

    def stage(self, case: Case) -> Stage | None:
        """None where it does not apply."""

    def wanted(self, standing: Standing, examined: Examined) -> bool:
        """Whether to run, after what the earlier searches found."""

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        """A head of the shape that `run` finds, to load stored weights into."""

    def run(self, problem: Problem, progress: Progress) -> Found | None: ...
