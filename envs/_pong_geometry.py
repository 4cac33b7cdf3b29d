"""Where the field, the counter and the distractions lie in a Pong observation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from regret._base.types import Array

BAR_ROWS = 2
MAX_STEPS = 82
"""The step at which the counter is full."""

_FIELD_TOP, _FIELD_SIDE = 34, 160


@dataclass(frozen=True)
class Geometry:
    """Each frame is two squares: the game's panel, then the distraction.

    The panel is the field, with the counter above it and a black pixel on either side.
    """

    shape: tuple[int, int, int]
    frames: int
    pooling: int
    """How many of the published pixels are averaged into one, along each axis."""

    @property
    def field_side(self) -> int:
        return 80 // self.pooling

    @property
    def side(self) -> int:
        return self.field_side + BAR_ROWS

    @property
    def squares(self) -> tuple[int, int, int, int]:
        """An observation reshaped to this is indexed by frame, square, row and column."""
        return self.frames, 2, self.side, self.side

    @cached_property
    def empty_panels(self) -> NDArray[np.uint8]:
        """The panel at each step count, without its field.

        The published bar gains a column a step. The small one has half as many columns, so it
        fills each a pixel at a time.
        """
        order = np.arange(BAR_ROWS * self.side).reshape(self.side, BAR_ROWS).T
        lit = np.arange(MAX_STEPS + 1) * BAR_ROWS // self.pooling
        panels = np.zeros((MAX_STEPS + 1, self.side, self.side), np.uint8)
        panels[:, :BAR_ROWS] = 255 * (order < lit[:, None, None])
        return panels


GEOMETRIES = {
    "small": Geometry((4, 42, 42), frames=2, pooling=2),
    "paper": Geometry((4, 164, 82), frames=4, pooling=1),
}


def grey_field(screen: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Crop an RGB screen to the field, and average it over colours and down to [side, side]."""
    block = _FIELD_SIDE // side
    field = screen[_FIELD_TOP : _FIELD_TOP + _FIELD_SIDE]
    rows = field.reshape(side, block, -1).sum(1, np.uint16)
    # A product sums short rows several times faster than `sum`, and is exact for these integers.
    sums = rows.reshape(side, side, -1).astype(np.float32) @ np.ones(3 * block, np.float32)
    return np.asarray(sums / (3 * block**2) + 0.5).astype(np.uint8)


def draw(observation: Array) -> NDArray[np.uint8] | None:
    """The newest frame as an RGB picture, before or after a prefilter."""
    if observation.ndim != 3 or observation.min() < 0 or observation.max() > 255:
        return None
    small = GEOMETRIES["small"]
    newest = (
        np.concatenate(observation[-2:]) if observation.shape == small.shape else observation[-1]
    )
    return np.repeat(newest.astype(np.uint8)[..., None], 3, axis=-1)
