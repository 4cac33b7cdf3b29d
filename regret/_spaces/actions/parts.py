"""Actions made of several independent choices."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from regret._base.types import Array, Flags
from regret._spaces.actions.discrete import (
    any_allowed,
    by_gumbel,
    by_inversion,
    categorical_likelihood,
)
from regret._spaces.actions.kind import Actions, DecisionPolicy, finite


class Parts(Actions):
    def logits(self, output: Tensor) -> Tensor:
        """Those of every choice of every part, from the head's output."""
        return output

    def random(self, rng: Generator, mask: Flags | None = None) -> Array:
        if mask is None:
            return rng.integers(self.choices)
        parts = np.split(mask, np.cumsum(self.choices)[:-1])
        return np.array([any_allowed(part, rng) for part in parts])

    def explore(
        self, policy: DecisionPolicy, features: Tensor, rng: Generator, mask: Flags | None = None
    ) -> Array:
        return np.stack([by_gumbel(part, rng) for part in self._parts(policy, features, mask)], -1)

    def choose(
        self,
        policy: DecisionPolicy,
        features: Tensor,
        noise: Sequence[Generator],
        mask: Flags | None = None,
        *,
        greedy: bool,
    ) -> Array:
        parts = [part.cpu().double() for part in self._parts(policy, features, mask)]
        if greedy:
            return np.stack([finite(part.numpy()).argmax(-1) for part in parts], -1)
        return np.stack([by_inversion(part.exp(), noise) for part in parts], -1)

    def likelihood(
        self, policy: DecisionPolicy, features: Tensor, taken: Tensor, mask: Flags | None = None
    ) -> tuple[Tensor, Tensor]:
        each = map(categorical_likelihood, self._parts(policy, features, mask), taken.unbind(-1))
        log_prob, entropy = (torch.stack(terms).sum(0) for terms in zip(*each, strict=True))
        return log_prob, entropy

    def parameters(
        self, policy: DecisionPolicy, features: Tensor, mask: Flags | None = None
    ) -> Tensor:
        return torch.cat(self._parts(policy, features, mask), -1)

    def _parts(self, policy: DecisionPolicy, features: Tensor, mask: Flags | None) -> list[Tensor]:
        """log π of each part. It is kept finite, or a forbidden choice's entropy would be NaN."""
        logits = self.logits(policy.forward(features))
        if mask is not None:
            logits = logits.where(torch.from_numpy(mask).to(logits.device), -math.inf)
        return [part.log_softmax(-1).clamp(min=-1e4) for part in logits.split(self.choices, -1)]
