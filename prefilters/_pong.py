"""Prefilters on one-point Pong's observations, of either size.

Their heights suit the encoders, whose strides skip the last rows of most other heights.
"""

from torch import Tensor, nn
from torch.nn import functional

from regret._base.errors import InputError
from regret.envs._pong_geometry import BAR_ROWS, GEOMETRIES

# The small bar is stretched, as two rows on the edge of an image barely reach its features.
_COUNTER_STRETCH = {"small": 9, "paper": 1}
_COUNTER_HEIGHT = {"small": 18, "paper": 36}
_FIELD_HEIGHT = {"small": 42, "paper": 84}


class NoCounter(nn.Module):
    """Hide Pong's frame counter."""

    def forward(self, observations: Tensor) -> Tensor:
        _, squares = _squares(observations, self)
        squares = squares.clone()
        squares[:, :, 0, :BAR_ROWS] = 0
        return squares.reshape(observations.shape)


class JustCounter(nn.Module):
    """Keep only Pong's frame counter."""

    def forward(self, observations: Tensor) -> Tensor:
        size, squares = _squares(observations, self)
        bar = squares[:, :, 0, :BAR_ROWS].repeat_interleave(_COUNTER_STRETCH[size], dim=2)
        return functional.pad(bar, (0, 0, 0, _COUNTER_HEIGHT[size] - bar.shape[2]))


class JustGameField(nn.Module):
    """Hide Pong's frame counter and its distractions."""

    def forward(self, observations: Tensor) -> Tensor:
        size, squares = _squares(observations, self)
        below = _FIELD_HEIGHT[size] - squares.shape[3]
        return functional.pad(squares[:, :, 0, BAR_ROWS:], (0, 0, BAR_ROWS, below))


def _squares(observations: Tensor, prefilter: nn.Module) -> tuple[str, Tensor]:
    """The size's name, and the observations as [B, frame, panel or distraction, row, column]."""
    for size, geometry in GEOMETRIES.items():
        if observations.shape[1:] == geometry.shape:
            return size, observations.reshape(len(observations), *geometry.squares)
    shapes = " or ".join(str(geometry.shape) for geometry in GEOMETRIES.values())
    raise InputError(
        f"{type(prefilter).__name__} takes one-point Pong's observations, of shape {shapes}, but "
        f"found {tuple(observations.shape[1:])}. Use PongTrain and its test environments, or "
        "another prefilter."
    )
