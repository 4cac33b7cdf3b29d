"""Gaussian noise on observations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regret._environments.traits import Env
from regret.shifts._checked import CheckedShift, floating


class Noise(CheckedShift):
    """Add Gaussian noise, drawn anew at each step.

    Args:
        std: In the observation's own units; one number, or one for each entry. The default is
            0.1, or 25 grey levels for uint8 observations.

    >>> env = Noise(gym.make("CartPole-v1"), std=0.5)
    """

    def __init__(self, env: Env, std: Any = None) -> None:
        super().__init__(env)
        space = self._box()
        pixels = space.dtype == np.uint8
        self.std = self._numbers("std", (25 if pixels else 0.1) if std is None else std)
        if (self.std < 0).any():
            raise self._wrong("std", "0 or more", std)
        # Rounding would erase noise finer than one grey level.
        if pixels and not ((self.std > 0) & (self.std < 1)).any():
            self._declare(0, 255, np.uint8)
        else:
            self._declare(-np.inf, np.inf, floating(space))

    def observation(self, observation: Any) -> NDArray[Any]:
        return self._cast(observation + self.std * self._rng.standard_normal(self.std.shape))
