"""Small modules for what training libraries do around their networks."""

from collections.abc import Callable

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._base.types import Array


class Standardize(nn.Module):
    """(x − mean) / std, clipped, with statistics that never move."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Tensor | Array, std: Tensor | Array, clip: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.as_tensor(mean).float().clone())
        self.register_buffer("std", torch.as_tensor(std).float().clone())
        self.clip = float(clip)

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.std).clamp(-self.clip, self.clip)


class ChannelsFirst(nn.Module):
    """Images in a given shape [C, H, W], from either channel order."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, images: Tensor) -> Tensor:
        return images if images.shape[1:] == self.shape else images.permute(0, 3, 1, 2)


class UnitPixels(nn.Module):
    """From 0–255 to 0–1."""

    def forward(self, images: Tensor) -> Tensor:
        return images / 255


class OneHot(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.one_hot(states.long().flatten(), self.count).float()


class InPieces(nn.Module):
    """Runs a module on a few rows at a time, to bound its memory."""

    def __init__(self, inner: nn.Module, rows: int = 16) -> None:
        super().__init__()
        self.inner, self.rows = inner, rows

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([self.inner(piece) for piece in inputs.split(self.rows)])


class Gaussian(nn.Module):
    """A `Box` head whose spread depends on the features.

    Args:
        body: Returns the mean and the log standard deviation side by side, [B, 2A].
        bounds: The lowest and highest action, to squash into with tanh.
    """

    bounds: Tensor | None

    def __init__(self, body: nn.Module, bounds: Tensor | None = None) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("bounds", bounds)

    def forward(self, features: Tensor) -> Tensor:
        return self._squashed(self.body(features).chunk(2, -1)[0])

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = self.body(features).chunk(2, -1)
        return self._squashed(mean + log_std.exp() * noise)

    def _squashed(self, action: Tensor) -> Tensor:
        if self.bounds is None:
            return action
        low, high = self.bounds[0], self.bounds[1]
        return low + (action.tanh() + 1) * (high - low) / 2


def gaussian(squash_into: spaces.Box | None = None) -> Callable[[nn.Module], Decision]:
    """Makes the decision policy for a `Gaussian` body, squashed if given a `Box`."""
    if squash_into is None:
        return lambda body: Decision(Gaussian(body))
    ends = [torch.tensor(end).float().flatten() for end in (squash_into.low, squash_into.high)]
    return lambda body: Decision(Gaussian(body, torch.stack(ends)))
