"""The default encoder for a `Dict` observation that has pictures among its entries."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent.networks import build_encoder, suited_encoder
from regret._base.settings import Network
from regret._base.types import Shape
from regret._spaces.layout import Layout


class Picture(NamedTuple):
    """Where one lies in the packed vector."""

    start: int
    shape: Shape

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


def pictures_in(layout: Layout | None, shape: Shape) -> tuple[Picture, ...]:
    """The largest first. None if the user flattened them, or prefilters left another `shape`."""
    if layout is None or layout.flat or shape != (layout.size,):
        return ()
    found = [
        Picture(entry.start, entry.space.shape)
        for entry in layout.entries
        if isinstance(entry.space, spaces.Box) and suited_encoder(entry.space.shape) != "mlp"
    ]
    return tuple(sorted(found, key=lambda picture: -math.prod(picture.shape)))


def build_picture_encoder(
    network: Network, size: int, pictures: Sequence[Picture]
) -> nn.Sequential:
    """`network.encoder` on the first picture, a suited one on each other, and an MLP on the rest.

    One more layer joins their outputs into `network.width` features.
    """
    branches = _Branches(network, size, pictures)
    return nn.Sequential(
        branches, nn.Linear(len(branches.encoders) * network.width, network.width), nn.ReLU()
    )


class _Branches(nn.Module):
    rest: Tensor

    def __init__(self, network: Network, size: int, pictures: Sequence[Picture]) -> None:
        super().__init__()
        self.pictures, is_rest = tuple(pictures), torch.ones(size, dtype=torch.bool)
        for picture in pictures:
            is_rest[picture.span] = False
        self.register_buffer("rest", is_rest.nonzero()[:, 0], persistent=False)
        first, *others = [picture.shape for picture in pictures]
        others += [(len(self.rest),)] if len(self.rest) else []
        self.encoders = nn.ModuleList([build_encoder(network, first, None)])
        for shape in others:
            suited = replace(network, encoder=suited_encoder(shape))
            self.encoders.append(build_encoder(suited, shape, None))

    def forward(self, packed: Tensor) -> Tensor:
        parts = [packed[:, each.span].unflatten(1, each.shape) for each in self.pictures]
        parts += [packed[:, self.rest]] if len(self.rest) else []
        return torch.cat([run(part) for run, part in zip(self.encoders, parts, strict=True)], -1)
