"""A convolutional encoder on a fixed set of observations, run on their distinct patches only."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from regret._layers import AsImage

Stage = Callable[[Tensor], Tensor]


def on_fixed_inputs(encoder: nn.Module, scaled: Tensor) -> Callable[[], Tensor]:
    """A function equal to `encoder(scaled)`, gradients included, as the weights change.

    Each layer's output is a table of distinct cells [M, C], and a fixed map [B, H, W] from
    positions to those cells. A convolution is then a matrix product on the distinct windows.
    """
    if not (isinstance(encoder, nn.Sequential) and isinstance(encoder[0], AsImage)):
        return partial(encoder, scaled)
    image = encoder[0](scaled).permute(0, 2, 3, 1)
    cells, places = image.flatten(0, 2).unique(dim=0, return_inverse=True)
    places, stages = places.reshape(image.shape[:3]), list[Stage]()
    for layer in list(encoder)[1:]:
        if isinstance(layer, nn.Conv2d):
            windows, places = _windows(places, layer.kernel_size[0], layer.stride[0])
            stages += [partial(_gather, windows), partial(_convolve, layer)]
        elif isinstance(layer, nn.MaxPool2d):
            assert isinstance(layer.kernel_size, int)
            windows, places = _windows(places, layer.kernel_size, layer.kernel_size)
            stages += [partial(_gather, windows), _pool]
        elif isinstance(layer, nn.Flatten):
            stages += [partial(_gather, places.flatten(1)), _flatten]
        else:
            stages.append(layer)
    patches = stages.pop(0)(cells)  # No weight comes before the first look-up.

    def encode() -> Tensor:
        table = patches
        for stage in stages:
            table = stage(table)
        return table

    return encode


def _windows(places: Tensor, size: int, stride: int) -> tuple[Tensor, Tensor]:
    """The distinct windows [M, size²], and the one at each output position."""
    every = places.unfold(1, size, stride).unfold(2, size, stride)
    windows, index = every.reshape(-1, size * size).unique(dim=0, return_inverse=True)
    return windows, index.reshape(every.shape[:3])


def _gather(windows: Tensor, table: Tensor) -> Tensor:
    return table.index_select(0, windows.view(-1)).view(*windows.shape, -1)


def _convolve(layer: nn.Conv2d, patches: Tensor) -> Tensor:
    weight = layer.weight.permute(0, 2, 3, 1).flatten(1)
    return nn.functional.linear(patches.flatten(1), weight, layer.bias)


def _pool(patches: Tensor) -> Tensor:
    return patches.max(1).values


def _flatten(cells: Tensor) -> Tensor:
    return cells.transpose(1, 2).flatten(1)
