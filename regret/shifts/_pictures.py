"""What a worse camera does to a picture. Each channel and each stacked frame is treated alike."""

import math
from collections.abc import Iterator

import numpy as np
import scipy

from regret._base.errors import InputError
from regret._base.types import Array, Json
from regret._environments.traits import Env
from regret._spaces.images import side_axes, sides
from regret.shifts._arrays import ArrayShift
from regret.shifts._checked import portion

_BAND = 32  # Rows of a blur's matrix that are applied at once.


class _Camera(ArrayShift):
    memoryless = True

    def __init__(self, env: Env, severity: float | None, key: str | int | None) -> None:
        super().__init__(env, severity, key)
        space = self._box
        if len(space.shape) < 2:
            raise InputError(
                f"The shift {self._name} needs pictures, but the observations have the shape "
                f"{space.shape}. Try noise, mask or affine, or name a picture with key=."
            )
        self._axes, self._sides = side_axes(space.shape), sides(space.shape)
        self._declare(space.low.min(), space.high.max(), space.low.dtype)


class Blur(_Camera):
    """Blur a picture with a Gaussian kernel.

    >>> env = Blur(gym.make("CarRacing-v3"), sigma=2)

    Args:
        sigma: The kernel's standard deviation in pixels; 1 by default.
        relative: `sigma` as a share of the picture's shorter side.
        severity: `relative` is 0.05 × severity.
    """

    def __init__(
        self,
        env: Env,
        sigma: float | None = None,
        *,
        relative: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        _, share = self._strength(sigma=sigma, relative=relative)
        self._either(sigma=sigma, relative=relative)
        if share is None:
            self.sigma = self._number("sigma", 1 if sigma is None else sigma, 0, max(self._sides))
        else:
            self.sigma = self._share("relative", share, 0) * min(self._sides)
        self._bands = [[*_gaussian_bands(side, self.sigma)] for side in self._sides]

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": 0.05 * severity}

    def _shifted(self, clean: Array) -> Array:
        """SciPy's `gaussian_filter` as matrix products, which are several times faster."""
        planes = np.moveaxis(clean, self._axes, (-2, -1))
        planes = planes.astype(np.result_type(clean, np.float32), order="C")
        for bands in self._bands:
            planes = np.concatenate([band @ planes[..., read, :] for band, read in bands], -2).mT
        shown = np.empty(clean.shape, self._declared.dtype)
        np.moveaxis(shown, self._axes, (-2, -1))[:] = self._cast(planes, clean)
        return shown


def _gaussian_bands(side: int, sigma: float) -> Iterator[tuple[Array, slice]]:
    """The blur of one axis as a matrix, in blocks of rows with the columns that they read."""
    matrix = scipy.ndimage.gaussian_filter(np.eye(side, dtype=np.float32), sigma, axes=(0,))
    for rows in np.split(matrix, range(_BAND, side, _BAND)):
        first, last = np.flatnonzero(rows.any(0))[[0, -1]]
        yield rows[:, first : last + 1], slice(first, last + 1)


class Contrast(_Camera):
    """Scale each pixel's distance from the picture's mean colour.

    >>> env = Contrast(gym.make("CarRacing-v3"), factor=0.3)

    Args:
        factor: 0.5 by default.
        severity: `factor` is 1 − 0.95 × severity.
    """

    def __init__(
        self,
        env: Env,
        factor: float | None = None,
        *,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        [kept] = self._strength(factor=factor)
        self.factor = self._number("factor", 0.5 if kept is None else kept, 0)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"factor": 1 - 0.95 * severity}

    def _shifted(self, clean: Array) -> Array:
        mean = clean.mean(self._axes, keepdims=True)
        return self._cast(mean + self.factor * (clean - mean), clean)


class Brightness(_Camera):
    """Lighten or darken a picture, within its bounds.

    >>> env = Brightness(gym.make("CarRacing-v3"), share=-0.2)

    Args:
        share: What is added, as a share of the range from black to white; 0.25 by default.
        severity: `share` is 0.75 × severity.
    """

    def __init__(
        self,
        env: Env,
        share: float | None = None,
        *,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        [added] = self._strength(share=share)
        if not (space := self._box).is_bounded():
            raise InputError(
                f"The shift brightness needs bounds for black and white but found {space}. "
                "Use key=screen or affine:offset=X, or put brightness before the shift that "
                "removed them."
            )
        span = float(space.high.max()) - float(space.low.min())
        self.offset = self._number("share", 0.25 if added is None else added, -1, 1) * span

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"share": 0.75 * severity}

    def _shifted(self, clean: Array) -> Array:
        return self._cast(clean + self.offset, clean)


class Occlusion(_Camera):
    """Set a rectangle of the picture to zero, in a place drawn for each episode.

    >>> env = Occlusion(gym.make("CarRacing-v3"), area=0.1)

    Args:
        area: The share that is hidden, 0.25 by default. The rectangle's sides are rounded up.
        severity: `area` is 0.75 × severity.
    """

    memoryless = False

    def __init__(
        self,
        env: Env,
        area: float | None = None,
        *,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        [hidden] = self._strength(area=area)
        self.area, space = self._share("area", hidden, 0.25), self._box
        self._hidden: tuple[slice, ...] | None = None
        self._declare(min(space.low.min(), 0), max(space.high.max(), 0), space.low.dtype)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        self._hidden = None
        return super().reset(seed=seed, options=options)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"area": 0.75 * severity}

    def _shifted(self, clean: Array) -> Array:
        if self._hidden is None:
            self._hidden = tuple(map(self._stretch, self._sides))
        shown = clean.copy()
        np.moveaxis(shown, self._axes, (0, 1))[self._hidden] = 0
        return shown

    def _stretch(self, side: int) -> slice:
        length = portion(math.sqrt(self.area), side)
        start = int(self._rng.integers(side - length + 1))
        return slice(start, start + length)


class Translation(_Camera):
    """Move a picture, filling the gap with its edge.

    >>> env = Translation(gym.make("CarRacing-v3"), right=4, down=-2)

    Args:
        right: In whole pixels; negative for left.
        down: The same; negative for up.
        relative: Both as a share of the picture's sides, rounded up; 0.05 by default.
        severity: `relative` is 0.25 × severity.
    """

    def __init__(
        self,
        env: Env,
        right: int | None = None,
        down: int | None = None,
        *,
        relative: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        super().__init__(env, severity, key)
        *_, amount = self._strength(right=right, down=down, relative=relative)
        share = self._share("relative", amount, 0.05 if right is None and down is None else 0)
        self._sources = []
        for name, pixels, side in zip(("down", "right"), (down, right), self._sides, strict=True):
            self._either(**{name: pixels}, relative=relative)
            moved = self._number(
                name, portion(share, side) if pixels is None else pixels, -side, side
            )
            if moved % 1:
                raise self._wrong(name, "a whole number of pixels", pixels)
            self._sources.append((np.arange(side) - int(moved)).clip(0, side - 1))

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"relative": 0.25 * severity}

    def _shifted(self, clean: Array) -> Array:
        for axis, sources in zip(self._axes, self._sources, strict=True):
            clean = clean.take(sources, axis)
        return clean
