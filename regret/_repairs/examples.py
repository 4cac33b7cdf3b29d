"""One part of the paired observations, as the maps of an adapter learn from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from regret._repairs.adapter import Map, Quantise
from regret._repairs.fitting import evenly

_FOR_BACKGROUND = 64  # Frames.
_DRAWS = 64  # Pixels a frame.
CHUNK = 32
"""Frames that are held as floats at once."""


@dataclass(frozen=True)
class Examples:
    """Pictures [K, C, H, W] or vectors [K, N], on the CPU, as uint8 or float32."""

    shown: Tensor
    clean: Tensor
    effort: float
    device: str

    def after(self, first: Map) -> Self:
        """What is left to do behind this map."""
        shown = (first(each.float()) for each in self.shown.split(CHUNK))
        kept = shown if self.shown.is_floating_point() else (each.round().byte() for each in shown)
        return replace(self, shown=torch.cat([*kept]))

    def quantise(self) -> Quantise:
        clean = self.clean
        if clean.ndim > 2:
            whole = ~clean[evenly(len(clean), CHUNK)].float().frac().any()
            return Quantise(low=clean.amin().float(), high=clean.amax().float(), whole=whole)
        clean = clean.float()
        whole = ~clean.frac().any(0)
        low, high = clean.amin(0).where(whole, -torch.inf), clean.amax(0).where(whole, torch.inf)
        return Quantise(low=low, high=high, whole=whole)

    @cached_property
    def background(self) -> Tensor:
        """[C, H, W], of the clean pictures."""
        return background_of(self.clean)

    @cached_property
    def usual_change(self) -> Tensor:
        """[H, W], each clean pixel's mean squared distance from the background, with a floor."""
        change = sum(
            (change_from(self.background, each).sum(0) for each in self.clean.split(CHUNK)),
            torch.zeros(()),
        ) / len(self.clean)
        return change + 0.1 * change.mean() + 1e-12

    @cached_property
    def surprising(self) -> Tensor:
        """[M, 3], the frame, row and column of pixels drawn by their change over its usual size.

        Each place in the picture is drawn about equally often, at the moments when it is unusual.
        So a ball, which is tiny but goes everywhere, gets more draws than a wall of bricks.
        """
        # Repairs share these draws, which must not depend on the one that asks first.
        drawn, stream = [], torch.Generator().manual_seed(0)
        for clean in self.clean.split(CHUNK):
            surprise = change_from(self.background, clean) / self.usual_change + 1e-6
            totals = surprise.flatten(1).cumsum(1)
            marks = torch.rand(len(clean), _DRAWS, generator=stream) * totals[:, -1:]
            drawn.append(torch.searchsorted(totals, marks))
        pixels, width = torch.cat(drawn).flatten(), self.clean.shape[-1]
        frames = torch.arange(len(self.clean)).repeat_interleave(_DRAWS)
        return torch.stack([frames, pixels // width, pixels % width], 1)

    def draw(self, count: int, uniform: float) -> tuple[Tensor, ...]:
        """Frames, rows and columns: this share from anywhere, and the rest surprising."""
        ends = torch.tensor([len(self.clean), *self.clean.shape[2:]])
        anywhere = (torch.rand(round(count * uniform), 3) * ends).long()
        chosen = self.surprising[torch.randint(len(self.surprising), (count - len(anywhere),))]
        return torch.cat([anywhere, chosen]).unbind(1)


def background_of(pictures: Tensor) -> Tensor:
    """Each pixel's median over time."""
    return pictures[evenly(len(pictures), _FOR_BACKGROUND)].float().median(0).values


def change_from(background: Tensor, pictures: Tensor) -> Tensor:
    """[K, H, W], the squared distance between colours."""
    channels = zip(pictures.unbind(-3), background.unbind(-3), strict=True)
    return sum(((now - usual).square_() for now, usual in channels), torch.zeros(()))
