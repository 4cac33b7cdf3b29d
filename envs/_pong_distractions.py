"""Pictures that hold the game's state and look nothing like it (appendix C.3)."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from regret._base.seeding import derive
from regret.envs._pong_geometry import Geometry

_KERNELS, _STRIDES = (3, 4, 8), (1, 2, 4)
_RESOLUTION = 2**-14


def orthogonal_weights(run_seed: int, index: int) -> list[Tensor]:
    """The weights of one generator: a linear layer to 7×7, then three transposed convolutions."""
    rng = torch.Generator().manual_seed(derive(run_seed, "distractions", index))
    shapes = [(7 * 7, 4), *[(1, 1, kernel, kernel) for kernel in _KERNELS]]
    return [
        nn.init.orthogonal_(torch.empty(shape, dtype=torch.float64, device="cpu"), generator=rng)
        for shape in shapes
    ]


@lru_cache(maxsize=64)
def basis_images(run_seed: int, index: int, geometry: Geometry) -> NDArray[np.float32]:
    """What one unit of each coordinate adds to the picture, [4, pixels].

    The generator has no biases or activations, so these four images are all of it.
    """
    linear, *kernels = orthogonal_weights(run_seed, index)
    images = linear.T.reshape(4, 1, 7, 7)
    for kernel, stride in zip(kernels, _STRIDES, strict=True):
        images = functional.conv_transpose2d(images, kernel, stride=stride)
    images = functional.avg_pool2d(images, geometry.pooling)
    basis = images[:, 0, : geometry.side, : geometry.side].flatten(1)
    # The strongest contrast at which no coordinates from 0 to 255 can overflow a byte.
    reach = max(basis.clamp(min=0).sum(0).max(), -basis.clamp(max=0).sum(0).min())
    basis = basis * (127 / 255) / reach
    # On this grid float32 sums are exact, so every processor draws the same picture.
    return ((basis / _RESOLUTION).round() * _RESOLUTION).float().numpy()


def distraction(basis: NDArray[np.float32], coordinates: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The generator's output around mid-grey, [pixels]."""
    greys: NDArray[np.float32] = coordinates.astype(np.float32).dot(basis) + 128.5
    return greys.astype(np.uint8)
