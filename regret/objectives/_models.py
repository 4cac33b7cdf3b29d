"""The small networks that objectives add to an encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LEAST_STD = 1e-4


class UnitLength(nn.Module):
    """z / ‖z‖₂"""

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features, dim=-1)


class MaxNorm(nn.Module):
    """z / max(1, ‖z‖₁ / radius)"""

    def __init__(self, radius: float) -> None:
        super().__init__()
        self.radius = radius

    def forward(self, features: Tensor) -> Tensor:
        return features / (features.abs().sum(-1, keepdim=True) / self.radius).clamp(min=1)


def predictor(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.LayerNorm(hidden),
        nn.ReLU(inplace=True),
        nn.Linear(hidden, outputs),
    )


class GaussianPredictor(nn.Module):
    """Predicts the mean and the bounded standard deviation of a diagonal Gaussian."""

    def __init__(self, inputs: int, hidden: int, outputs: int, *, most_std: float) -> None:
        super().__init__()
        self.layers, self.most_std = predictor(inputs, hidden, 2 * outputs), most_std

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.layers(inputs).chunk(2, -1)
        return mean, _LEAST_STD + (self.most_std - _LEAST_STD) * torch.sigmoid(spread)
