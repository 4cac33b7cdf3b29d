"""Gaussian noise on observations."""

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from regret._base.types import Array, Floats, Json
from regret._environments.shift import InBatch
from regret._environments.traits import Env
from regret.shifts._arrays import ArrayShift, floating
from regret.shifts._checked import Numbers

_QUANTILES = 2**16


class Noise(ArrayShift):
    """Add Gaussian noise, drawn anew at each step.

    >>> env = Noise(gym.make("CartPole-v1"), std=0.5)

    Args:
        std: In the observation's own units; one number, or one for each entry. The default is
            0.1, or 25 grey levels for uint8 and for pictures from 0 to 255.
        relative: `std` as a multiple of each entry's spread in random play.
        severity: `relative` is the severity.
    """

    def __init__(
        self,
        env: Env,
        std: Numbers | None = None,
        *,
        relative: Numbers | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        _, spreads = self._strength(std=std, relative=relative)
        self._either(std=std, relative=relative)
        space = self._box
        pixels = space.dtype == np.uint8
        if spreads is None:
            default = 25 if pixels or (self._is_picture and space.high.max() == 255) else 0.1
            self.std = self._numbers("std", default if std is None else std, space.shape, 0)
        else:
            self.std = self._in_spreads("relative", spreads, 0)
        # Rounding would erase noise finer than one grey level.
        self._rounds = pixels and not ((self.std > 0) & (self.std < 1)).any()
        self._from_table = self._rounds and self._is_picture and np.ptp(self.std) == 0
        if self._rounds:
            self._declare(0, 255, np.uint8)
        else:
            self._declare(-np.inf, np.inf, floating(space))

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": severity}

    def _shifted(self, clean: Array) -> Array:
        if self._from_table:
            return self._on_pixels(clean)
        return self._noisy(clean, self._rng.standard_normal(self.std.shape))

    def _noisy(self, clean: Array, normal: Floats) -> Array:
        noisy = clean + self.std * normal
        return self._cast(noisy, clean) if self._rounds else np.asarray(noisy, self._declared.dtype)

    def _in_batch(self) -> InBatch:
        return InBatch(self._noisy, lambda steps: self._rng.standard_normal((steps, self.std.size)))

    def _on_pixels(self, clean: Array) -> Array:
        """Each pixel's noise is a random quantile, so one 64-bit draw serves four pixels."""
        draws = self._rng.bit_generator.random_raw(-(-clean.size // 4)).view(np.uint16)
        levels = _grey_levels(float(self.std.flat[0]))
        noisy = levels.take(draws[: clean.size], mode="wrap").reshape(clean.shape)
        np.add(noisy, clean, out=noisy, casting="unsafe")
        return noisy.clip(np.int16(0), np.int16(255), out=noisy).astype(np.uint8)


@lru_cache(maxsize=8)
def _grey_levels(std: float) -> NDArray[np.int16]:
    """Evenly spaced quantiles of N(0, std²), rounded."""
    normal = scipy.special.ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
    return np.asarray(np.rint(std * normal).clip(-255, 255), np.int16)
