"""The type and range that observations really have. Wrappers often declare the old ones."""

import numpy as np
from gymnasium import spaces

from regret._base.types import Array

_PICTURE_RANGES = ((0, 1), (-1, 1), (0, 255))


def real_space(declared: spaces.Box, seen: Array) -> spaces.Box:
    """The declared space where the observations `seen` [N, ...] bear it out, else one that does."""
    shape, low, high = declared.shape, seen.min(), seen.max()
    dtype = np.float64 if seen.dtype == np.float64 else np.float32
    white, floats = declared.high.max(), seen.dtype.kind == "f"
    same_kind = floats == (declared.low.dtype.kind == "f")
    rounded = seen.astype(declared.dtype) if floats and same_kind else seen
    holds = same_kind and (declared.low <= rounded).all() and (rounded <= declared.high).all()
    if len(shape) < 2:
        return declared if holds else spaces.Box(-np.inf, np.inf, shape, dtype)
    # Divided by 255, or binary: a blur or a tint of whole numbers from 0 to 1 would round away.
    unit = high <= 1 and ((white == 255 and high > 0) or (white == 1 and not floats))
    if holds and not unit:
        return declared
    if seen.dtype == np.uint8 and not unit:
        return spaces.Box(0, 255, shape, np.uint8)
    fitting = (ends for ends in _PICTURE_RANGES if ends[0] <= low and high <= ends[1])
    black, white = next(fitting, (-np.inf, np.inf))
    return spaces.Box(black, white, shape, dtype)
