"""Small layers that the default networks are made of."""

import torch
from torch import Tensor, nn

from regret._spaces.images import channel_axis


class Standardize(nn.Module):
    """Subtract a running mean, divide by a running deviation, and clip to ±5, as skrl does.

    The statistics move only in `update`, so training mode cannot disturb a frozen one.
    """

    CLIP = 5.0
    mean: Tensor
    variance: Tensor
    count: Tensor
    spread: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("spread", torch.ones(shape))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) / self.spread).clamp(-self.CLIP, self.CLIP)

    def inverse(self, scaled: Tensor) -> Tensor:
        return scaled.clamp(-self.CLIP, self.CLIP) * self.spread + self.mean

    @torch.no_grad()
    def update(self, inputs: Tensor) -> None:
        """Take in a batch (Chan et al., 1979)."""
        mean = inputs.mean(0)
        variance = (inputs - mean).square_().mean(0)
        share, shift = len(inputs) / (self.count + len(inputs)), mean - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * variance)
        self.mean += share * shift
        self.count += len(inputs)
        # The middle term keeps rounding errors in a constant input from being blown up.
        self.spread.copy_(self.variance.sqrt() + 1e-5 * self.mean.abs() + 1e-12)


class Affine(nn.Module):
    """A fixed scale and offset along the last axis."""

    scale: Tensor
    offset: Tensor

    def __init__(self, scale: Tensor, offset: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("scale", scale.float())
        self.register_buffer("offset", torch.zeros(()) if offset is None else offset.float())

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addcmul(self.offset, inputs, self.scale)


class Mask(nn.Module):
    """Equation 7: zero each element with probability p, drawn afresh on every call."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * (torch.rand_like(inputs) >= self.p)


class AsVector(nn.Module):
    """[B, ...] to [B, N]. With `categories`, an index becomes a one-hot vector."""

    def __init__(self, categories: range | None = None) -> None:
        super().__init__()
        self.categories = categories

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.reshape(len(inputs), -1)
        if self.categories is None:
            return inputs
        options = torch.arange(self.categories.start, self.categories.stop, device=inputs.device)
        return (inputs == options).float()


class AsImage(nn.Module):
    """Any layout of picture, or a stack of pictures, to [B, C, H, W]."""

    def forward(self, images: Tensor) -> Tensor:
        if images.ndim == 3:
            images = images[:, None]
        elif channel_axis(tuple(images.shape[1:])) == -1:
            images = images.movedim(-1, -3)
        # Convolutions on a CPU are faster with the channels last in memory.
        return images.flatten(1, -3).contiguous(memory_format=torch.channels_last)


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The (C, H, W) that `AsImage` makes of one observation."""
    return tuple(AsImage()(torch.zeros(1, *shape)).shape[1:]) if len(shape) > 1 else (1, 1, 1)
