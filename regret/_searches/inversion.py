"""The observation behind the features, found by solving ρ(x) = z."""

import torch
from torch import Tensor, nn

from regret._searches.regression import Regression, spread_of

_ITERATIONS = 4
_NUDGE = 1e-2
_DAMPING = 1e-4
_STRIDES = (0.0, 0.25, 0.5, 1.0)
_COMPARED, _MOST_STRETCH = 128, 100


class Inversion(nn.Module):
    """Gauss-Newton steps from a regression's guess. Differences stand in for ρ's derivatives.

    Args:
        recognition: A copy of ρ that takes flat observations.
    """

    spread: Tensor

    def __init__(self, recognition: nn.Module, features: int, size: int) -> None:
        super().__init__()
        self.recognition, self.guess = recognition, Regression(features, size)
        self.register_buffer("spread", torch.ones(size))

    @torch.no_grad()
    def balance(self, observations: Tensor) -> None:
        """Choose units in which all entries move the features alike (Marquardt's scaling).

        Otherwise the damping would hold back the entries to which ρ is least sensitive.
        """
        self.spread.copy_(spread_of(observations))
        _, jacobian = self._near(observations[:: max(len(observations) // _COMPARED, 1)])
        effects = jacobian.square().sum(-1).mean(0).sqrt() + 1e-12
        self.spread.mul_((effects.median() / effects).clamp(1 / _MOST_STRETCH, _MOST_STRETCH))

    @torch.no_grad()
    def forward(self, features: Tensor) -> Tensor:
        observations: Tensor = self.guess(features)
        for _ in range(_ITERATIONS):
            step = self._step(observations, features)
            tried = observations[:, None] + step.new_tensor(_STRIDES)[:, None] * step[:, None]
            best = (self._encode(tried) - features[:, None]).square().sum(-1).argmin(1)
            observations = tried.take_along_dim(best[:, None, None], 1)[:, 0]
        return observations

    def _step(self, observations: Tensor, features: Tensor) -> Tensor:
        """(JᵀJ + λ I)⁻¹ Jᵀ (z − ρ(x)), in units of each entry's spread."""
        identity = torch.eye(len(self.spread), device=features.device)
        here, jacobian = self._near(observations)
        gram = jacobian @ jacobian.mT
        damping = _DAMPING * gram.diagonal(dim1=1, dim2=2).mean(-1)[:, None, None] + 1e-12
        pull = jacobian @ (features - here)[..., None]
        step: Tensor = torch.linalg.solve(gram + damping * identity, pull)[..., 0]
        return step * self.spread

    def _near(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """ρ(x) [B, F], and Jᵀ [B, X, F]."""
        identity = torch.eye(len(self.spread), device=observations.device)
        nudges = nn.functional.pad(_NUDGE * self.spread * identity, (0, 0, 1, 0))
        near = self._encode(observations[:, None] + nudges)
        return near[:, 0], (near[:, 1:] - near[:, :1]) / _NUDGE

    def _encode(self, observations: Tensor) -> Tensor:
        """[B, K, X] to [B, K, F]."""
        features: Tensor = self.recognition(observations.flatten(0, 1))
        return features.reshape(*observations.shape[:2], -1)
