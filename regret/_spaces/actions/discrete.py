"""One of n actions. The head returns a logit, or a value, for each."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.random import Generator
from torch import Tensor

from regret._base.types import Array, Flags, Floats, Indices, Json
from regret._spaces.actions.kind import Actions, DecisionPolicy, finite


class DiscreteActions(Actions):
    space: spaces.Discrete
    space_type, stored_key, head_returns = spaces.Discrete, "n", "a logit for each action"

    def __init__(self, space: spaces.Discrete) -> None:
        self.space, self._first = space, int(space.start)

    @property
    def count(self) -> int:
        return int(self.space.n)

    @property
    def choices(self) -> tuple[int, ...]:
        return (self.count,)

    def random(self, rng: Generator, mask: Flags | None = None) -> Array:
        return np.asarray(rng.integers(self.count) if mask is None else any_allowed(mask, rng))

    def for_env(self, action: Array) -> int:
        return int(action) + self._first

    def for_envs(self, actions: Array) -> list[int]:
        members: list[int] = (actions.ravel().astype(np.intp, copy=False) + self._first).tolist()
        return members

    def explore(
        self, policy: DecisionPolicy, features: Tensor, rng: Generator, mask: Flags | None = None
    ) -> Array:
        return by_gumbel(policy.log_probabilities(features, mask), rng)

    def choose(
        self,
        policy: DecisionPolicy,
        features: Tensor,
        noise: Sequence[Generator],
        mask: Flags | None = None,
        *,
        greedy: bool,
    ) -> Array:
        return by_inversion(policy.probabilities(features, greedy=greedy, mask=mask), noise)

    def likelihood(
        self, policy: DecisionPolicy, features: Tensor, taken: Tensor, mask: Flags | None = None
    ) -> tuple[Tensor, Tensor]:
        return categorical_likelihood(policy.log_probabilities(features, mask), taken)

    def parameters(
        self, policy: DecisionPolicy, features: Tensor, mask: Flags | None = None
    ) -> Tensor:
        return policy.log_probabilities(features, mask)

    def as_vectors(self, actions: Array) -> Floats:
        return np.asarray(actions[:, None] == np.arange(self.count), np.float32)

    def facts(self) -> Json:
        return {"n": self.count, "start": self._first}

    @staticmethod
    def space_from(facts: Json) -> spaces.Discrete:
        return spaces.Discrete(facts["n"], start=facts["start"])


def any_allowed(mask: Flags, rng: Generator) -> int:
    allowed = np.flatnonzero(mask)
    return int(allowed[rng.integers(len(allowed))])


def by_gumbel(log_policy: Tensor, rng: Generator) -> Indices:
    """One draw from each row of log π [B, n]."""
    scores = finite(log_policy.cpu().numpy())
    drawn: Indices = (scores + rng.gumbel(size=scores.shape)).argmax(-1)
    return drawn


def by_inversion(policy: Tensor, noise: Sequence[Generator]) -> Indices:
    """One draw from each row of π [B, n], which takes one number from that row's generator."""
    cumulative = finite(policy.numpy().cumsum(-1))
    draws = np.array([rng.random() for rng in noise]) * cumulative[:, -1]
    drawn: Indices = (cumulative > draws[:, None]).argmax(-1)
    return drawn


def categorical_likelihood(log_policy: Tensor, taken: Tensor) -> tuple[Tensor, Tensor]:
    entropy = -(log_policy.exp() * log_policy).sum(-1).mean()
    return log_policy.gather(-1, taken.long()[:, None])[:, 0], entropy
