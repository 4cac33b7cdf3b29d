"""A convolutional encoder on a fixed set of observations, run on their distinct patches only."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import NamedTuple, TypeGuard

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from regret._agent.by_hand import Layer, Linear, Reshape
from regret._agent.chain import Chain, is_altered, wholly_by_hand
from regret._agent.layers import AsImage
from regret._base.types import Array, Floats, Indices
from regret._learning.by_hand.windows import background, distinct_cells, distinct_windows

_SPARSE = 0.03
"""The share of pixels that may differ from the background, for a rollout's patches to pay."""
_MOST_ELEMENTS = 2**26


class Encoding(NamedTuple):
    """Some chosen inputs, and the way to their features."""

    inputs: Array
    chain: Chain

    def features(self) -> Floats:
        """Under the weights of the moment."""
        return self.chain.forward(self.inputs.astype(np.float32, copy=False))

    def differentiable(self) -> Tensor:
        """The same for a torch loss, whose `backward` then adds to the weights' `grad`."""

        def propagate(gradient: Tensor) -> None:
            self.chain.propagate(gradient.numpy().copy())

        features = torch.from_numpy(self.features())
        if self.chain.trains:
            features.requires_grad_().register_hook(propagate)
        return features


Select = Callable[[Indices], Encoding]


def on_rows(encoder: nn.Module, inputs: Tensor) -> Select | None:
    """`encoder(inputs[rows])`, or None where that needs torch."""
    if not (inputs.is_cpu and wholly_by_hand(encoder)):
        return None
    table, chain = inputs.numpy(), cache(partial(Chain, encoder))  # Once the weights are laid out.
    return lambda rows: Encoding(table.take(rows, 0), chain())


def on_rollout(body: nn.Module, inputs: Tensor) -> Select | None:
    """The faster way for one rollout. A `body` that learns is a scaler and an encoder."""
    pictures = inputs.ndim > 2 and inputs.is_cpu and inputs.numel() <= _MOST_ELEMENTS
    if isinstance(body, nn.Sequential) and pictures and _is_convolutional(body[1]):
        scaler, encoder = body
        sample = inputs[:: max(1, len(inputs) // 64)]
        if (sample != background(sample)).float().mean() < _SPARSE:
            return on_fixed_inputs(encoder, scaler(inputs.float()))
    return on_rows(body, inputs)


def on_fixed_inputs(encoder: nn.Module, scaled: Tensor) -> Select | None:
    """Equal to `on_rows`, gradients included.

    Each layer's output is a table of distinct cells [M, C], and a fixed map [B, H, W] from
    positions to those cells. A convolution is then a matrix product on the distinct windows.
    """
    if not (scaled.is_cpu and _is_convolutional(encoder)):
        return on_rows(encoder, scaled)
    cells, places = distinct_cells(encoder[0](scaled).permute(0, 2, 3, 1))
    stages = list[tuple[nn.Module, Indices | None]]()
    for layer in list(encoder)[1:]:
        windows = None
        if isinstance(layer, nn.Conv2d):
            windows, places = distinct_windows(places, layer.kernel_size[0], layer.stride[0])
        elif isinstance(layer, nn.MaxPool2d):
            assert isinstance(layer.kernel_size, int)
            windows, places = distinct_windows(places, layer.kernel_size, layer.kernel_size)
        elif isinstance(layer, nn.Flatten):
            windows = places.flatten(1)
        stages.append((layer, None if windows is None else windows.numpy()))
    return partial(_select, cells.numpy(), stages)


def _is_convolutional(encoder: nn.Module) -> TypeGuard[nn.Sequential]:
    """Whether it is one of those that are built here, and left as it was."""
    if not (isinstance(encoder, nn.Sequential) and encoder and isinstance(encoder[0], AsImage)):
        return False
    rest = [part for part in encoder if type(part) not in (AsImage, nn.Conv2d, nn.MaxPool2d)]
    return bool(wholly_by_hand(*rest)) and not any(map(is_altered, encoder.modules()))


def _select(
    cells: Floats, stages: list[tuple[nn.Module, Indices | None]], rows: Indices
) -> Encoding:
    """Work back from the wanted rows, keeping only the windows that they are made of."""
    kept, needed = list[nn.Module | Layer](), rows
    for layer, windows in reversed(stages):
        if windows is None:
            kept.insert(0, layer)
            continue
        needed, windows = _renumbered(windows[needed])
        if isinstance(layer, nn.Conv2d):
            kept[:0] = _Gather(windows), Reshape(), Linear(layer)
        elif isinstance(layer, nn.MaxPool2d):
            kept[:0] = _Gather(windows.T), _Largest()
        else:
            kept[:0] = _Gather(windows), _ChannelsFirst(), Reshape()
    first, *rest = kept
    assert isinstance(first, _Gather)  # No weight comes before the first look-up.
    return Encoding(first.forward(cells[needed]), Chain(*rest))


def _renumbered(index: Indices) -> tuple[Indices, Indices]:
    """`np.unique` with its inverse, by counting and not by sorting."""
    used = np.bincount(index.ravel()) > 0
    return np.flatnonzero(used), (used.cumsum() - 1).take(index)


class _Gather(Layer):
    """From a table [N, C] to its cells at an index, which names every one of them."""

    def __init__(self, index: Indices) -> None:
        self._index = np.ascontiguousarray(index)

    def forward(self, inputs: Floats) -> Floats:
        return inputs.take(self._index, 0)

    def backward(self, gradient: Floats) -> Floats:
        summed: Floats = self._sums @ gradient.reshape(self._index.size, -1)
        return summed

    @cached_property
    def _sums(self) -> "scipy.sparse.csc_array[np.float32]":
        ones = np.ones(self._index.size, np.float32)
        return scipy.sparse.csc_array((ones, self._index.ravel(), np.arange(len(ones) + 1)))


class _Largest(Layer):
    """Of [K, M, C], along K. A cell that a window holds twice shares its gradient."""

    def forward(self, inputs: Floats) -> Floats:
        self._inputs = inputs
        outputs: Floats = inputs.max(0)
        self._outputs = outputs
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        chosen: Floats = (self._inputs == self._outputs).astype(np.float32)
        chosen *= gradient / chosen.sum(0)
        return chosen


class _ChannelsFirst(Layer):
    def forward(self, inputs: Floats) -> Floats:
        return inputs.transpose(0, 2, 1)

    def backward(self, gradient: Floats) -> Floats:
        return gradient.transpose(0, 2, 1)
