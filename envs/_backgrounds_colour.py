"""Which pixels of a scene are its background."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from PIL import ImageColor

from regret._base.errors import InputError
from regret._base.types import Flags
from regret.envs._backgrounds_folder import Pictures

Colour = str | Sequence[int]
BLUE = "blue"
_LEAST_FLAT, _LEAST_SKY = 0.2, 0.5  # Shares of the pixels, for a background that is found.


@dataclass(frozen=True)
class Backdrop:
    """The pixels within `tolerance` of `rgb`; with none, those whose blue exceeds red and green."""

    rgb: tuple[int, ...] | None = None
    tolerance: int = 0

    def covers(self, scene: Pictures) -> Flags:
        """[..., 3] to [...]"""
        red, green, blue = channels = np.moveaxis(scene, -1, 0)
        if self.rgb is None:
            return np.asarray((blue > red) & (blue > green))
        ends = [
            (max(level - self.tolerance, 0), min(level + self.tolerance, 255)) for level in self.rgb
        ]
        near = [
            (low <= each) & (each <= high) for each, (low, high) in zip(channels, ends, strict=True)
        ]
        return np.asarray(near[0] & near[1] & near[2])

    def usual_share(self, scenes: Pictures) -> float:
        """What it covers in all of the scenes [N, ..., 3] but one, which may be a title screen."""
        shares = np.sort(self.covers(scenes).reshape(len(scenes), -1).mean(1))
        return float(shares[1])


def named_backdrop(color: Colour, tolerance: int, scenes: Pictures) -> Backdrop:
    backdrop = Backdrop(None if color == BLUE else _rgb(color), tolerance)
    if not backdrop.covers(scenes).any():
        raise InputError(
            f"The background would change nothing: no pixel has color={color} in random play. "
            f"The commonest colour is {list(_commonest(scenes))}."
        )
    return backdrop


def found_backdrop(tolerance: int, scenes: Pictures) -> Backdrop:
    """The commonest colour, or else the many blues of a sky."""
    flat, sky = Backdrop(_commonest(scenes), tolerance), Backdrop()
    if (share := flat.usual_share(scenes)) >= _LEAST_FLAT:
        return flat
    if sky.usual_share(scenes) >= _LEAST_SKY:
        return sky
    raise InputError(
        f"Found no background to replace: the commonest colour, {list(flat.rgb or ())}, often "
        f"covers only {share:.0%} of the picture. Name one with color=[R,G,B] and tolerance=N, or "
        "switch off the game's own pictures."
    )


def _commonest(scenes: Pictures) -> tuple[int, ...]:
    codes, counts = np.unique(scenes @ np.array([2**16, 2**8, 1]), return_counts=True)
    return tuple(int(codes[counts.argmax()]).to_bytes(3))


def _rgb(color: Colour) -> tuple[int, ...]:
    try:
        levels = ImageColor.getrgb(color)[:3] if isinstance(color, str) else tuple(color)
    except (TypeError, ValueError):
        levels = ()
    if len(levels) != 3 or not all(isinstance(v, Integral) and 0 <= v <= 255 for v in levels):
        raise InputError(
            f"A background's color is [R,G,B] from 0 to 255, or a name such as black or #904811, "
            f"not {color!r}."
        )
    return tuple(map(int, levels))
