"""The distinct windows in a batch of grids, found quickly where most of each grid is background."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_SAMPLE = 9


def background(grids: Tensor) -> Tensor:
    """The usual value of each element, from a few of the grids. A poor guess only costs time."""
    return grids[:: max(1, len(grids) // _SAMPLE)].median(0, keepdim=True).values


def distinct_cells(images: Tensor) -> tuple[Tensor, Tensor]:
    """For images [B, H, W, C], the distinct pixels [M, C] and the one at each place [B, H, W]."""
    usual = background(images)
    unusual = torch.stack((images != usual).unbind(-1)).any(0)
    return _distinct(images, usual, unusual)


def distinct_windows(places: Tensor, size: int, stride: int) -> tuple[Tensor, Tensor]:
    """For grids [B, H, W], the distinct windows [M, size²] and the one at each place [B, h, w]."""

    def windows(grids: Tensor) -> Tensor:
        return grids.unfold(1, size, stride).unfold(2, size, stride)

    usual = background(places)
    unusual = F.max_pool2d((places != usual).float(), size, stride) > 0
    return _distinct(windows(places), windows(usual), unusual)


def _distinct(items: Tensor, usual: Tensor, unusual: Tensor) -> tuple[Tensor, Tensor]:
    """Only the background's items [1, H, W, ...] and the `unusual` ones need sorting."""
    where, count = unusual.nonzero(as_tuple=True), unusual[0].numel()
    rows = torch.cat([usual.reshape(count, -1), items[where].flatten(1)]).numpy()
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    index = torch.from_numpy(inverse).int()
    places = index[:count].view(unusual.shape[1:]).repeat(len(items), 1, 1)
    places[where] = index[count:]
    return torch.from_numpy(rows[first]), places
