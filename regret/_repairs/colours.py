"""Maps of each pixel's colour, wherever it lies."""

import torch
from torch import Tensor

from regret._repairs.adapter import Map
from regret._repairs.examples import CHUNK, Examples
from regret._repairs.fitting import least_squares

_PIXELS = 50_000
_LARGEST_PALETTE = 64
_RARE = 0.02  # Of the frames.
_STEPS = 1024  # Of a channel's range. Values within one step count as the same.
_LEVELS = {1: _STEPS, 3: 64}  # Of a table's axes, by their number.


class ColourMatrix(Map):
    """An affine map of a pixel's channels and of their means over the picture.

    The means undo what depends on the whole picture, as contrast and exposure do.
    """

    matrix: Tensor
    of_mean: Tensor
    bias: Tensor

    def forward(self, pictures: Tensor) -> Tensor:
        offset = pictures.mean((2, 3)) @ self.of_mean.T + self.bias
        matrices = self.matrix.expand(pictures.shape[0], -1, -1)  # Faster than rows of three.
        return torch.baddbmm(offset[..., None], matrices, pictures.flatten(2)).view(pictures.shape)


def fit_colour_matrix(examples: Examples) -> list[Map]:
    frames, rows, columns = examples.draw(_PIXELS, uniform=0.5)
    shown, clean = (each[frames, :, rows, columns] for each in (examples.shown, examples.clean))
    means = torch.cat([each.float().mean((2, 3)) for each in examples.shown.split(CHUNK)])
    channels = shown.shape[1]
    inputs = torch.cat([shown.float(), means[frames]], 1)
    both, bias = least_squares(inputs, clean, torch.eye(channels, 2 * channels))
    return [ColourMatrix(matrix=both[:, :channels], of_mean=both[:, channels:], bias=bias)]


class ColourTable(Map):
    """An affine map of colours, plus a correction for each colour that was seen.

    A colour is three channels or one, so frames that are stacked along the channels share a table.
    """

    matrix: Tensor
    bias: Tensor
    ends: Tensor
    """[2], the least and the greatest value shown."""
    offsets: Tensor
    """[channels, steps], what each value of each channel adds to a colour's place in the table."""
    places: Tensor
    corrections: Tensor
    table: Tensor

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__(**tensors)
        width = len(self.bias)
        table = self.bias.repeat(_LEVELS[width] ** width, 1)
        table[self.places] += self.corrections
        self.register_buffer("table", table, persistent=False)

    @property
    def size(self) -> int:
        return self.matrix.numel() + self.bias.numel() + self.corrections.numel()

    def forward(self, pictures: Tensor) -> Tensor:
        colours = _colours(pictures)
        places = _places(colours, self.ends, self.offsets)
        mapped = colours @ self.matrix.T + self.table.index_select(0, places)
        return mapped.reshape(pictures.movedim(1, -1).shape).movedim(-1, 1)


def fit_colour_table(examples: Examples) -> list[Map]:
    frames, rows, columns = examples.draw(_PIXELS, uniform=0.5)
    both = examples.shown, examples.clean
    shown, clean = (_colours(each[frames, :, rows, columns]) for each in both)
    width = shown.shape[1]
    matrix, bias = least_squares(shown, clean, torch.eye(width))
    ends = torch.stack([examples.shown.amin(), examples.shown.amax()]).float()
    levels = [_levels(each, _LEVELS[width]) for each in _steps(shown, ends).T]
    offsets = torch.stack([each * _LEVELS[width] ** axis for axis, each in enumerate(levels)])

    # Each correction is a mean over all pixels of that colour, so a rare one counts in full.
    cells = _LEVELS[width] ** width
    sums, counts = torch.zeros(width, cells, dtype=torch.float64), torch.zeros(cells).long()
    for chunks in zip(*(each.split(CHUNK) for each in both), strict=True):
        shown, clean = map(_colours, chunks)
        places = _places(shown, ends, offsets)
        counts += places.bincount(minlength=cells)
        for total, left in zip(sums, (clean - shown @ matrix.T - bias).T, strict=True):
            total += places.bincount(left.double(), minlength=cells)
    places = counts.nonzero()[:, 0]
    corrections = (sums[:, places] / counts[places]).T.float()
    table = {"ends": ends, "offsets": offsets, "places": places, "corrections": corrections}
    return [ColourTable(matrix=matrix, bias=bias, **table)]


def _colours(pixels: Tensor) -> Tensor:
    """From [B, C, ...] to rows of three channels where that divides C, and else of one."""
    return pixels.movedim(1, -1).reshape(-1, 1 if pixels.shape[1] % 3 else 3).float()


def _steps(colours: Tensor, ends: Tensor) -> Tensor:
    scale = (_STEPS - 1) / (ends[1] - ends[0]).clamp(min=1e-12)
    return ((colours - ends[0]) * scale).clamp(0, _STEPS - 1).int()


def _places(colours: Tensor, ends: Tensor, offsets: Tensor) -> Tensor:
    steps = _steps(colours, ends).unbind(1)
    first, *others = (offsets[axis].index_select(0, each) for axis, each in enumerate(steps))
    return sum(others, first)


def _levels(steps: Tensor, count: int) -> Tensor:
    """Each step's level. Those seen keep a level each if they can, however close they lie."""
    seen = steps.unique()
    nearest: Tensor = (torch.arange(_STEPS)[:, None] - seen).abs().argmin(1)
    return (nearest * count // max(len(seen), count)).int()


class Palette(Map):
    """The nearest clean colour. An encoder that met only a few may be thrown by any other."""

    colours: Tensor

    def forward(self, pictures: Tensor) -> Tensor:
        # ‖x − c‖², less the ‖x‖² that all c share.
        lengths = self.colours.square().sum(1)
        distances = torch.addmm(lengths, _colours(pictures), self.colours.T, alpha=-2)
        nearest = self.colours.index_select(0, distances.min(1).indices)
        return nearest.reshape(pictures.movedim(1, -1).shape).movedim(-1, 1)


def fit_palette(examples: Examples) -> list[Map]:
    """Nothing where there are many colours. Those of rare frames, such as titles, are left out."""
    frames, rows, columns = examples.draw(_PIXELS, uniform=0.5)
    drawn = _colours(examples.clean[frames, :, rows, columns])
    colours, which = drawn.unique(dim=0, return_inverse=True)
    if len(colours) > _LARGEST_PALETTE:
        return []
    seen = torch.zeros(len(colours), len(examples.clean))
    seen[which, frames.repeat_interleave(len(drawn) // len(frames))] = 1
    usual = colours[seen.mean(1) > _RARE]
    return [Palette(colours=usual)] if len(usual) else []
