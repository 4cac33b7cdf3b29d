"""What the axes of a picture, or of a stack of pictures, mean."""

import math

import numpy as np
from gymnasium import spaces

from regret._base.types import Shape

_LARGE = 4096  # Entries.


def is_large(shape: Shape) -> bool:
    """Whether a step on such observations costs about a millisecond, as on a game's screen."""
    return math.prod(shape) > _LARGE


def channel_axis(shape: Shape) -> int:
    """−1 or −3. Any axes before the last three count frames; with fewer than three, the last.

    The default networks' stored weights rest on this rule.
    """
    if len(shape) < 3:
        return -1
    first, middle, last = shape[-3:]
    if (first == middle) != (middle == last):  # The two equal sides are the picture's.
        return -1 if first == middle else -3
    return -1 if last <= first else -3


def side_axes(shape: Shape) -> tuple[int, int]:
    """The axes of a picture's rows and columns."""
    return (-3, -2) if len(shape) > 2 and channel_axis(shape) == -1 else (-2, -1)


def sides(shape: Shape) -> tuple[int, int]:
    """A picture's height and width."""
    rows, columns = side_axes(shape)
    return shape[rows], shape[columns]


def is_picture(space: spaces.Box) -> bool:
    """Whether the entries are pixels or cells of one unit. A matrix of floats is a table."""
    return len(space.shape) > 2 or (len(space.shape) == 2 and space.dtype == np.uint8)
