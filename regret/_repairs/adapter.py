"""An adapter stands before the encoder, and turns what is shown back into the clean observation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from regret._base.types import Shape
from regret._spaces.images import channel_axis


class Map(nn.Module):
    """One stage of an adapter. Its tensors define it, so `type(map)(**map.state_dict())` is a copy.

    It maps pictures [B, C, H, W] or vectors [B, N] to the same shape.
    """

    kinds: ClassVar[dict[str, type["Map"]]] = {}
    """By the name of their class, which is stored."""

    def __init_subclass__(cls) -> None:
        Map.kinds[cls.__name__] = cls

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor.contiguous())

    @property
    def size(self) -> int:
        """How many numbers were fitted."""
        return sum(each.numel() for each in self.state_dict().values())

    def layer(self, number: int) -> tuple[Tensor, Tensor]:
        """A weight and its bias, in a map that is a network."""
        return self.get_buffer(f"weight{number}"), self.get_buffer(f"bias{number}")


class Quantise(Map):
    """Into the clean range, and to whole numbers where it had only those: they may be indices."""

    low: Tensor
    high: Tensor
    whole: Tensor

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__(**tensors)
        self._of_pixels = self.whole.ndim == 0 and bool(self.whole)
        self._ends = float(self.low.min()), float(self.high.max())

    @property
    def size(self) -> int:
        return 0

    def forward(self, values: Tensor) -> Tensor:
        if self._of_pixels:  # Plain numbers as bounds are several times faster.
            return values.round().clamp(*self._ends)
        return values.round().where(self.whole, values).clamp(self.low, self.high)


@dataclass(frozen=True)
class Part:
    """A whole observation, or one entry of a packed `Dict`."""

    start: int
    shape: Shape
    """With one axis it is a vector, and with more a picture or a stack of them."""

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    @property
    def is_picture(self) -> bool:
        return len(self.shape) > 1

    def read(self, observations: Tensor) -> Tensor:
        """Vectors [B, N], or pictures [B × frames, C, H, W]."""
        values = observations.reshape(observations.shape[0], -1)[:, self.start : self.stop]
        if not self.is_picture:
            return values
        pictures = values.reshape(-1, *(1, *self.shape)[-3:])
        return pictures.permute(0, 3, 1, 2) if self._channels_last else pictures

    def write(self, values: Tensor, observations: Tensor) -> Tensor:
        """A copy of the observations, with this part replaced."""
        flat = observations.reshape(observations.shape[0], -1)
        values = values.permute(0, 2, 3, 1) if self._channels_last else values
        if self.stop - self.start == flat.shape[1]:
            return values.reshape(observations.shape).contiguous()
        pieces = flat[:, : self.start], values.reshape(flat.shape[0], -1), flat[:, self.stop :]
        return torch.cat(pieces, 1).reshape(observations.shape)

    @property
    def _channels_last(self) -> bool:
        return len(self.shape) > 2 and channel_axis(self.shape) == -1


class Adapter(nn.Module):
    def __init__(self, part: Part, maps: Sequence[Map]) -> None:
        super().__init__()
        self.part, self.maps = part, nn.Sequential(*maps)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.maps if isinstance(each, Map))

    def forward(self, observations: Tensor) -> Tensor:
        return self.part.write(self.maps(self.part.read(observations)), observations)
