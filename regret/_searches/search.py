"""What every head search is given, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from regret._agent import Agent, Decision
from regret._base.progress import Progress
from regret._learning.fit import Budget, Curve
from regret._learning.heads import Head, HeadPlan
from regret._learning.train import train_head
from regret._values.judge import Bounds, Judge


@dataclass(frozen=True, kw_only=True)
class Case:
    """What is known of a measurement before any job runs."""

    tight: bool
    trainable: bool
    """The learner can train the agent's own head."""
    finite: bool


@dataclass(frozen=True, kw_only=True)
class Problem:
    agent: Agent
    """With ρ frozen."""
    judge: Judge
    """In the test environment."""
    heads: HeadPlan
    steps: int
    bounds: Bounds | None

    def train(self, head: Head, progress: Progress) -> Curve:
        enough = self.bounds.ceiling - self.bounds.tolerance if self.bounds else float("inf")
        budget = Budget(self.steps, enough=enough)
        return train_head(head, self.heads.learner, self.judge, budget, progress)


@dataclass(frozen=True)
class Found:
    decision: Decision
    curve: Curve
    attainable: float | None = None
    """A value that some head on these features is known to have."""


class HeadSearch(Protocol):
    name: str
    """Stored in results and in heads/, and seeds the search's stream, so it never changes."""

    def applies(self, case: Case) -> bool: ...

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        """A head of the shape that `run` finds, to load stored weights into."""

    def run(self, problem: Problem, progress: Progress) -> Found | None: ...
