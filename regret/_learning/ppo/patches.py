"""A convolutional encoder on a fixed set of observations, run on their distinct patches only."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.layers import AsImage
from regret._base.types import Indices
from regret._learning.ppo.windows import background, distinct_cells, distinct_windows

Encode = Callable[[], Tensor]
"""The features of some chosen inputs, under the weights of the moment."""
Select = Callable[[Indices], Encode]
Stage = Callable[[Tensor], Tensor]

_SPARSE = 0.03
"""The share of pixels that may differ from the background, for a rollout's patches to pay."""
_MOST_ELEMENTS = 2**26


def on_rows(encoder: nn.Module, inputs: Tensor, rows: Indices) -> Encode:
    """The plain way: `encoder(inputs[rows])`."""
    chosen = inputs.index_select(0, torch.from_numpy(rows).to(inputs.device))
    return lambda: encoder(chosen.float())


def on_rollout(body: nn.Module, inputs: Tensor) -> Select:
    """The faster way for one rollout. A `body` that learns is a scaler and an encoder."""
    pictures = inputs.ndim > 2 and inputs.is_cpu and inputs.numel() <= _MOST_ELEMENTS
    if isinstance(body, nn.Sequential) and pictures:
        scaler, encoder = body
        sample = inputs[:: max(1, len(inputs) // 64)]
        if (sample != background(sample)).float().mean() < _SPARSE:
            return on_fixed_inputs(encoder, scaler(inputs.float()))
    return partial(on_rows, body, inputs)


def on_fixed_inputs(encoder: nn.Module, scaled: Tensor) -> Select:
    """Equal to `on_rows`, gradients included.

    Each layer's output is a table of distinct cells [M, C], and a fixed map [B, H, W] from
    positions to those cells. A convolution is then a matrix product on the distinct windows.
    """
    if not (isinstance(encoder, nn.Sequential) and isinstance(encoder[0], AsImage)):
        return partial(on_rows, encoder, scaled)
    cells, places = distinct_cells(encoder[0](scaled).permute(0, 2, 3, 1).cpu())
    stages = list[Stage | Indices]()
    for layer in list(encoder)[1:]:
        if isinstance(layer, nn.Conv2d):
            windows, places = distinct_windows(places, layer.kernel_size[0], layer.stride[0])
            stages += [windows.numpy(), partial(_convolve, layer)]
        elif isinstance(layer, nn.MaxPool2d):
            assert isinstance(layer.kernel_size, int)
            windows, places = distinct_windows(places, layer.kernel_size, layer.kernel_size)
            stages += [windows.numpy(), _pool]
        elif isinstance(layer, nn.Flatten):
            stages += [places.flatten(1).numpy(), _flatten]
        else:
            stages.append(layer)
    return partial(_select, cells.to(scaled.device), stages)


def _select(cells: Tensor, stages: list[Stage | Indices], rows: Indices) -> Encode:
    """Work back from the wanted rows, keeping only the windows that they are made of."""
    kept, needed = list[Stage](), rows
    for stage in reversed(stages):
        if isinstance(stage, np.ndarray):
            needed, windows = _renumbered(stage[needed])
            index = torch.from_numpy(windows.ravel()).to(cells.device)
            stage = partial(_gather, index, stage.shape[1])
        kept.insert(0, stage)
    patches = kept.pop(0)(cells[needed])  # No weight comes before the first look-up.

    def encode() -> Tensor:
        table = patches
        for stage in kept:
            table = stage(table)
        return table

    return encode


def _renumbered(index: Indices) -> tuple[Indices, Indices]:
    """`np.unique` with its inverse, by counting and not by sorting."""
    used = np.bincount(index.ravel()) > 0
    return np.flatnonzero(used), (used.cumsum() - 1).take(index)


def _gather(index: Tensor, size: int, table: Tensor) -> Tensor:
    """The cells of each window, [M, size, C]."""
    return table.index_select(0, index).view(-1, size, table.shape[1])


def _convolve(layer: nn.Conv2d, patches: Tensor) -> Tensor:
    weight = layer.weight.permute(0, 2, 3, 1).flatten(1)
    return nn.functional.linear(patches.flatten(1), weight, layer.bias)


def _pool(patches: Tensor) -> Tensor:
    return patches.max(1).values


def _flatten(cells: Tensor) -> Tensor:
    return cells.transpose(1, 2).flatten(1)
