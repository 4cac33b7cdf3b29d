"""Shifts of an RGB picture's colours."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regret._base.errors import InputError
from regret._environments.traits import Env
from regret._spaces.images import channel_axis
from regret.shifts._checked import CheckedShift

_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


class _Recolor(CheckedShift):
    """A 3×3 matrix applied to every pixel of every stacked frame."""

    memoryless = True
    matrix: NDArray[np.float64]

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        space = self._box()
        self.axis = channel_axis(space.shape)
        if len(space.shape) < 3 or space.shape[self.axis] % 3:
            raise InputError(
                f"The shift {self._name} needs RGB images, with channels first or last, but the "
                f"observations have the shape {space.shape}. Try noise, mask, affine or permute."
            )
        self._declare(space.low.min(), space.high.max(), space.dtype)

    def observation(self, observation: Any) -> NDArray[Any]:
        pixels = np.moveaxis(observation, self.axis, -1)
        mixed = (pixels.reshape(-1, 3) @ self.matrix.T).reshape(pixels.shape)
        return self._cast(np.moveaxis(mixed, -1, self.axis))


class Color(_Recolor):
    """Turn the hue of an RGB image; by default red becomes green, and green blue.

    Args:
        hue: Degrees around the grey axis. Multiples of 120 lose no information.
        brightness: A factor on all channels.

    >>> env = Color(gym.make("CarRacing-v3"), hue=60)
    """

    def __init__(self, env: Env, hue: float = 120, brightness: float = 1) -> None:
        super().__init__(env)
        angle = math.radians(self._number("hue", hue))
        # The rotation is circulant: each weight depends only on how far apart two channels are.
        apart = np.subtract.outer(range(3), range(3)) * 2 * math.pi / 3
        self.matrix = (
            self._number("brightness", brightness, 0) * (1 + 2 * np.cos(angle - apart)) / 3
        )


class Grayscale(_Recolor):
    """Remove the colour from an RGB image, keeping its three channels.

    >>> env = Grayscale(gym.make("CarRacing-v3"))
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.matrix = np.array([_LUMA] * 3)
