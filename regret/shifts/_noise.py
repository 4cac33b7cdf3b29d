"""Gaussian noise on observations."""

import numpy as np
from numpy.typing import ArrayLike

from regret._base.types import Array, Json
from regret._environments.traits import Env
from regret.shifts._arrays import ArrayShift, floating


class Noise(ArrayShift):
    """Add Gaussian noise, drawn anew at each step.

    >>> env = Noise(gym.make("CartPole-v1"), std=0.5)

    Args:
        std: In the observation's own units; one number, or one for each entry. The default is
            0.1, or 25 grey levels for uint8 observations.
        relative: `std` as a multiple of each entry's spread in random play.
        severity: `relative` is the severity.
    """

    def __init__(
        self,
        env: Env,
        std: ArrayLike | None = None,
        *,
        relative: ArrayLike | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        _, spreads = self._strength(std=std, relative=relative)
        self._either(std=std, relative=relative)
        space = self._box()
        pixels = space.dtype == np.uint8
        if spreads is None:
            default = 25 if pixels else 0.1
            self.std = self._numbers("std", default if std is None else std, space.shape, 0)
        else:
            self.std = self._in_spreads("relative", spreads, 0)
        # Rounding would erase noise finer than one grey level.
        self._rounds = pixels and not ((self.std > 0) & (self.std < 1)).any()
        if self._rounds:
            self._declare(0, 255, np.uint8)
        else:
            self._declare(-np.inf, np.inf, floating(space))

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": severity}

    def _shifted(self, clean: Array) -> Array:
        noisy = clean + self.std * self._rng.standard_normal(self.std.shape)
        return self._cast(noisy) if self._rounds else np.asarray(noisy, self._declared.dtype)
