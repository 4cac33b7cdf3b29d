"""What every kind of action offers.

Inside regret, choices count from 0 and a batch of actions is [B] for `Discrete` and [B, size] for
the rest. A mask is [B, sum(choices)], true where a choice is allowed, or None where all are.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from gymnasium import Space
from numpy.random import Generator
from torch import Tensor

from regret._base.types import Array, Flags, Floats, Json


class DecisionPolicy(Protocol):
    """A `Decision`, as seen from this layer."""

    @property
    def log_std(self) -> Tensor | None: ...

    def forward(self, features: Tensor) -> Tensor: ...

    def log_probabilities(self, features: Tensor, mask: Flags | None = None) -> Tensor: ...

    def probabilities(
        self, features: Tensor, *, greedy: bool, mask: Flags | None = None
    ) -> Tensor: ...

    def sample(self, features: Tensor, noise: Tensor) -> Tensor: ...


class NonFinite(ArithmeticError):
    """The head's output for one row of a batch gives no action."""

    def __init__(self, row: int) -> None:
        self.row = row


@dataclass
class Actions(ABC):
    space: Space[object]

    space_type: ClassVar[type]
    stored_key: ClassVar[str]
    """The entry of `facts` that only this kind has."""
    head_returns: ClassVar[str]
    """For messages."""

    @property
    @abstractmethod
    def choices(self) -> tuple[int, ...]:
        """How many values each part of an action can take; empty where they are real numbers."""

    @property
    def outputs(self) -> int:
        """The width of a head."""
        return sum(self.choices)

    @property
    def count(self) -> int | None:
        """Set where a head scores every whole action, which tables and summed losses need."""
        return None

    @property
    def bounds(self) -> tuple[Array, Array] | None:
        """The flat lower and upper ends of real actions, where all of them have both."""
        return None

    @property
    def scale(self) -> tuple[Tensor, Tensor] | None:
        """For real actions, the centre and the reach that a new head's outputs are stretched to."""
        return None

    @abstractmethod
    def random(self, rng: Generator, mask: Flags | None = None) -> Array:
        """One action of the uniformly random policy. The mask is one row."""

    @abstractmethod
    def for_env(self, action: Array) -> Array | int:
        """One action as a member of the space: offset, clipped and cast."""

    def for_envs(self, actions: Array) -> Sequence[Array | int]:
        """The same for each of a batch."""
        return [self.for_env(action) for action in actions]

    @abstractmethod
    def explore(
        self, policy: DecisionPolicy, features: Tensor, rng: Generator, mask: Flags | None = None
    ) -> Array:
        """Training's way to draw: the whole batch from one generator."""

    @abstractmethod
    def choose(
        self,
        policy: DecisionPolicy,
        features: Tensor,
        noise: Sequence[Generator],
        mask: Flags | None = None,
        *,
        greedy: bool,
    ) -> Array:
        """Evaluation's way: each row from its own generator, so that none depends on another."""

    @abstractmethod
    def likelihood(
        self, policy: DecisionPolicy, features: Tensor, taken: Tensor, mask: Flags | None = None
    ) -> tuple[Tensor, Tensor]:
        """log π(taken | features) [B] and the policy's mean entropy, both with gradients."""

    @abstractmethod
    def parameters(
        self, policy: DecisionPolicy, features: Tensor, mask: Flags | None = None
    ) -> Tensor:
        """The means of real actions, or else the logits of all choices, [B, sum(choices)]."""

    @abstractmethod
    def as_vectors(self, actions: Array) -> Floats:
        """A batch as a network's input, [B, outputs]."""

    @abstractmethod
    def facts(self) -> Json: ...

    @staticmethod
    @abstractmethod
    def space_from(facts: Json) -> Space[object]: ...


def finite(rows: Floats) -> Floats:
    """The same [B, N], or `NonFinite`."""
    if not np.isfinite(rows).all():
        raise NonFinite(int(np.isfinite(rows).all(-1).argmin()))
    return rows
