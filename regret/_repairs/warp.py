"""An affine map of the picture's plane: moved, mirrored, turned or zoomed.

A point of the scene changes at the same moments wherever it is drawn. So pixels are matched by
their changes over time, which needs no first guess of the warp and holds for any colours.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from regret._repairs.adapter import Map
from regret._repairs.colours import fit_colour_table
from regret._repairs.examples import Examples, background_of, change_from
from regret._repairs.fitting import evenly, least_squares

_FRAMES, _MATCHES, _TRIALS = 256, 256, 512
_TIE = 0.9  # Of the best correlation.
_TOLERANCE = 1.0  # Pixels.
_CONSENSUS = 0.15  # Of the matches.


class Warp(Map):
    """Reads each pixel from where it is shown. What is out of view becomes the background."""

    matrix: Tensor
    """[2, 3], from a clean pixel's (column, row, 1) to its column and row as shown."""
    background: Tensor
    grid: Tensor
    visible: Tensor

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__(**tensors)
        height, width = self.background.shape[1:]
        shown = (_coordinates(height, width) @ self.matrix.T).reshape(height, width, 2)
        grid = (2 * shown + 1) / torch.tensor([width, height]) - 1
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("visible", grid.abs().amax(-1) <= 1, persistent=False)

    @property
    def size(self) -> int:
        return self.matrix.numel() + self.background[:, ~self.visible].numel()

    def forward(self, pictures: Tensor) -> Tensor:
        grid = self.grid.expand(pictures.shape[0], -1, -1, -1)
        read = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
        return read.where(self.visible, self.background)


def fit_warp(examples: Examples) -> list[Map]:
    """Nothing if the picture has not moved, or no one warp explains enough of the matches."""
    matrix = _consensus(*_matches(examples))
    if matrix is None or torch.equal(matrix, torch.eye(2, 3)):
        return []
    return [Warp(matrix=matrix, background=examples.background)]


def fit_warp_and_colours(examples: Examples) -> list[Map]:
    """The table runs first, since the warp's background is already in the clean colours."""
    for warp in fit_warp(examples):
        assert isinstance(warp, Warp)
        both = examples.after(warp).shown, examples.clean
        shown, clean = (each[:, :, warp.visible, None] for each in both)
        return [*fit_colour_table(replace(examples, shown=shown, clean=clean)), warp]
    return []


def _coordinates(height: int, width: int) -> Tensor:
    """[H × W, 3], each pixel's (column, row, 1)."""
    rows, columns = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T
    return torch.stack([columns, rows, torch.ones_like(rows)], 1).float()


def _matches(examples: Examples) -> tuple[Tensor, Tensor]:
    """Points [M, 3] of the clean picture, and where each is shown.

    The pixels of one object change together. An affine map keeps their centre, so that is matched.
    """
    height, width = examples.clean.shape[2:]
    clean, shown = _distances(examples.clean), _distances(examples.shown)
    # A frame that changes everywhere, as a flash does, must not outweigh the others.
    change = clean.norm(dim=1, keepdim=True)
    change = change.maximum(change.median()) + 1e-12
    moving = (clean / change).amax(0).square() + 1e-12
    clean, shown = _standardised(clean / change), _standardised(shown / change)
    probes = clean[:, torch.multinomial(moving, _MATCHES, replacement=True)].T
    centres = []
    for histories in (clean, shown):
        correlation = probes @ histories
        ties = (correlation - _TIE * correlation.amax(1, keepdim=True)).clamp(min=0)
        total = ties @ _coordinates(height, width)
        centres.append(total / total[:, 2:].clamp(min=1e-12))
    return centres[0], centres[1]


def _distances(pictures: Tensor) -> Tensor:
    """[T, H × W], each pixel's distance from the background over time."""
    some = pictures[evenly(len(pictures), _FRAMES)]
    return change_from(background_of(some), some).sqrt().flatten(1)


def _standardised(histories: Tensor) -> Tensor:
    centred = histories - histories.mean(0)
    return centred / centred.square().sum(0).sqrt().clamp(min=1e-6)


def _consensus(clean: Tensor, shown: Tensor) -> Tensor | None:
    """RANSAC with a truncated error, and then least squares on the matches that agree."""

    def errors(matrices: Tensor) -> Tensor:
        distances: Tensor = (clean @ matrices.mT - shown[:, :2]).norm(dim=-1)
        return distances.clamp(max=_TOLERANCE).where(shown[:, 2] > 0, _TOLERANCE)

    triples = torch.randint(len(clean), (_TRIALS, 3))
    trials = (torch.linalg.pinv(clean[triples]) @ shown[triples, :2]).mT
    best = trials[errors(trials).mean(1).argmin()]
    agreeing = errors(best) < _TOLERANCE
    if agreeing.float().mean() < _CONSENSUS:
        return None
    points, images = clean[agreeing, :2], shown[agreeing, :2]
    linear, offset = least_squares(points, images, torch.eye(2))
    fitted = torch.cat([linear, offset[:, None]], 1)
    moved = (images - points @ linear.round().T).median(0).values
    whole = torch.cat([linear, moved[:, None]], 1).round()
    # A map of whole pixels loses nothing to interpolation, so it wins a near tie.
    return whole if errors(whole).mean() < errors(fitted).mean() + _TOLERANCE / 20 else fitted
