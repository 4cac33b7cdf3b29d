"""Pairs as a head learns from them: tensors on its device, with a row for each moment."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from regret._agent import Decision, as_batch
from regret._learning.losses import log_policy
from regret._pairs import LARGEST_VECTOR, Lockstep, Pairs, Side
from regret._spaces.actions import Actions


@dataclass(frozen=True)
class Examples:
    features: Tensor
    """[N, F], in the test environment."""
    clean_features: Tensor
    """[N, F], the teacher's in the training environment."""
    shown: Tensor
    """[N, X], the observations behind `features`. X is 0 for large ones."""
    clean: Tensor
    held_out: Tensor
    """[N], flags for whole episodes."""
    half: Tensor
    """[N], flags for every other episode."""

    @classmethod
    def of(cls, pairs: Pairs, device: str) -> Self:
        def flat(side: Side) -> Tensor:
            seen = side.observations
            if len(seen) < len(pairs) or seen[0].size > LARGEST_VECTOR:
                return torch.empty(len(pairs), 0)
            return as_batch(seen).reshape(len(pairs), -1)

        shown, clean = pairs.shown, pairs.clean
        flags = map(torch.from_numpy, (pairs.held_out, pairs.episode % 2 == 0))
        parts = shown.features, clean.features, flat(shown), flat(clean), *flags
        return cls(*(part.to(device) for part in parts))

    @classmethod
    def played(
        cls, both: Lockstep, student: Decision | None, steps: int, device: str, at_random: float = 0
    ) -> Self:
        """New ones, where the student goes. With no student, where the teacher does."""
        return cls.of(both.play(student, steps, at_random, room=None), device)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(torch.cat, parts))


def taught_policy(outputs: Tensor, actions: Actions, *, greedy: bool) -> Tensor:
    """From a head's `policy_outputs` to log π as it is played, or else to its real actions."""
    if not actions.choices:
        return outputs
    # Q-values, and any head that is played greedily, say only which action comes first.
    return log_policy(outputs * 1e4 if greedy else outputs, actions.choices)
