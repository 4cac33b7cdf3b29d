"""Real numbers. The head returns the action itself, around which a Gaussian may be drawn."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from gymnasium import spaces
from numpy.random import Generator
from torch import Tensor

from regret._base.types import Array, Flags, Floats, Json
from regret._spaces.actions.kind import Actions, DecisionPolicy, finite

_WIDEST = 1e6
"""A range this wide is how some environments write that there is no bound."""


class BoxActions(Actions):
    space: spaces.Box
    space_type, stored_key, head_returns = spaces.Box, "low", "the action"

    def __init__(self, space: spaces.Box) -> None:
        self.space = space
        self._bounded = bool((space.high.astype(float) - space.low < _WIDEST).all())

    @property
    def choices(self) -> tuple[int, ...]:
        return ()

    @property
    def outputs(self) -> int:
        return self.space.low.size

    @property
    def bounds(self) -> tuple[Array, Array] | None:
        return (self.space.low.ravel(), self.space.high.ravel()) if self._bounded else None

    @property
    def scale(self) -> tuple[Tensor, Tensor]:
        """The middle of each range and half its length; 0 and 1 where it has no bounds."""
        ends = self.space.low, self.space.high
        low, high = (torch.tensor(end.ravel(), dtype=torch.float32) for end in ends)
        bounded = (high - low < _WIDEST) & (high > low)
        return ((low + high) / 2).where(bounded, 0.0), ((high - low) / 2).where(bounded, 1.0)

    def random(self, rng: Generator, mask: Flags | None = None) -> Array:
        if self._bounded:
            return np.asarray(rng.uniform(self.space.low, self.space.high))
        return rng.standard_normal(self.space.shape)

    def for_env(self, action: Array) -> Array:
        return self.for_envs(action[None])[0]

    def for_envs(self, actions: Array) -> list[Array]:
        space, shaped = self.space, actions.reshape(len(actions), *self.space.shape)
        clipped = np.minimum(np.maximum(shaped, space.low), space.high).astype(space.dtype)
        return [clipped[row, ...] for row in range(len(clipped))]

    def explore(
        self, policy: DecisionPolicy, features: Tensor, rng: Generator, mask: Flags | None = None
    ) -> Array:
        return _sample(policy, features, rng.standard_normal((len(features), self.outputs)))

    def choose(
        self,
        policy: DecisionPolicy,
        features: Tensor,
        noise: Sequence[Generator],
        mask: Flags | None = None,
        *,
        greedy: bool,
    ) -> Array:
        if greedy:
            return finite(self.parameters(policy, features).cpu().numpy())
        return _sample(policy, features, [rng.standard_normal(self.outputs) for rng in noise])

    def likelihood(
        self, policy: DecisionPolicy, features: Tensor, taken: Tensor, mask: Flags | None = None
    ) -> tuple[Tensor, Tensor]:
        log_std, normaliser = policy.log_std, self.outputs * math.log(2 * math.pi) / 2
        assert log_std is not None
        entropy = log_std.sum() + normaliser + self.outputs / 2
        constant = log_std.sum() + normaliser
        distance = ((taken - policy.forward(features)) / log_std.exp()).square()
        return -distance.sum(-1) / 2 - constant, entropy

    def parameters(
        self, policy: DecisionPolicy, features: Tensor, mask: Flags | None = None
    ) -> Tensor:
        return policy.forward(features)

    def as_vectors(self, actions: Array) -> Floats:
        return actions

    def facts(self) -> Json:
        # As text, since JSON has no infinity.
        return {end: getattr(self.space, end).astype(str).tolist() for end in ("low", "high")}

    @staticmethod
    def space_from(facts: Json) -> spaces.Box:
        return spaces.Box(np.array(facts["low"], np.float32), np.array(facts["high"], np.float32))


def _sample(policy: DecisionPolicy, features: Tensor, normal: Floats | list[Floats]) -> Floats:
    noise = torch.from_numpy(np.array(normal, np.float32)).to(features.device)
    return finite(policy.sample(features, noise).cpu().numpy())
