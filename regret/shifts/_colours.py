"""Shifts of an RGB picture's colours."""

import math

import numpy as np

from regret._base.errors import InputError
from regret._base.types import Array, Floats, Json
from regret._environments.traits import Env
from regret._spaces.images import channel_axis
from regret.shifts._arrays import ArrayShift
from regret.shifts._screen import LUMA


class _Recolor(ArrayShift):
    """A 3×3 matrix applied to every pixel of every stacked frame."""

    memoryless = _needs_colour = True
    matrix: Floats

    def __init__(self, env: Env, severity: float | None, key: str | int | None) -> None:
        super().__init__(env, severity, key)
        space = self._box
        self.axis = channel_axis(space.shape)
        if len(space.shape) < 3 or space.shape[self.axis] % 3:
            raise InputError(
                f"The shift {self._name} needs RGB images, with channels first or last, but the "
                f"observations have the shape {space.shape}. Try noise, mask, affine or permute."
            )
        self._declare(space.low.min(), space.high.max(), space.low.dtype)

    def _shifted(self, clean: Array) -> Array:
        pixels = np.moveaxis(clean, self.axis, -1)
        mixed = (pixels.reshape(-1, 3) @ self.matrix.T).reshape(pixels.shape)
        return self._cast(np.moveaxis(mixed, -1, self.axis), clean)


class Color(_Recolor):
    """Turn the hue of an RGB image; by default red becomes green, and green blue.

    >>> env = Color(gym.make("CarRacing-v3"), hue=60)

    Args:
        hue: Degrees around the grey axis; 120 by default. Multiples of 120 lose no information.
        brightness: A factor on all channels.
        severity: `hue` is 180 × severity.
    """

    def __init__(
        self,
        env: Env,
        hue: float | None = None,
        brightness: float | None = None,
        *,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        degrees, _ = self._strength(hue=hue, brightness=brightness)
        angle = math.radians(self._number("hue", 120 if degrees is None else degrees))
        factor = self._number("brightness", 1 if brightness is None else brightness, 0)
        # The rotation is circulant: each weight depends only on how far apart two channels are.
        apart = np.subtract.outer(range(3), range(3)) * 2 * math.pi / 3
        self.matrix = factor * (1 + 2 * np.cos(angle - apart)) / 3

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"hue": 180 * severity}


class Grayscale(_Recolor):
    """Remove the colour from an RGB image, keeping its three channels.

    >>> env = Grayscale(gym.make("CarRacing-v3"))

    Args:
        share: Of the colour that is removed; 1 by default.
        severity: `share` is the severity.
    """

    def __init__(
        self,
        env: Env,
        *,
        share: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        [amount] = self._strength(share=share)
        share = self._share("share", amount, 1)
        self.matrix = share * np.array([LUMA] * 3) + (1 - share) * np.eye(3)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"share": severity}
