"""Observation shifts, as ordinary Gymnasium wrappers.

Each keeps the observation's shape, and leaves rewards and transitions alone.

>>> import gymnasium as gym
>>> env = Affine(gym.make("CartPole-v1"), scale=-1)
"""

import math
from numbers import Integral, Real
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError

__all__ = ["Affine", "Color", "Grayscale", "Mask", "Noise", "Permute"]

_Env = gym.Env[Any, Any]
_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601
_STREAM = 2  # The environment takes the bare reset seed, and action noise takes stream 1.


class _Shift(gym.ObservationWrapper[Any, Any, Any]):
    """Argument checks, and a generator that follows the reset seed."""

    memoryless = False

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self._name = type(self).__name__.lower()
        self._rng = np.random.default_rng()
        # Two random shifts on one environment must not draw the same numbers.
        self._depth: int = 1
        while isinstance(env, gym.Wrapper):
            self._depth += isinstance(env, _Shift)
            env = env.env

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng([seed, _STREAM, self._depth])
        return super().reset(seed=seed, options=options)

    def _box(self) -> spaces.Box:
        space = self.env.observation_space
        if not isinstance(space, spaces.Box):
            raise InputError(
                f"The shift {self._name} needs Box observations but found {space}. "
                "For Discrete observations, use permute."
            )
        return space

    def _declare(self, low: Any, high: Any, dtype: Any) -> None:
        shape = self._box().shape
        with np.errstate(over="ignore"):
            low, high = (np.broadcast_to(end, shape).astype(dtype) for end in (low, high))
        self.observation_space = spaces.Box(low, high, dtype=dtype)

    def _cast(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values in the declared type and bounds."""
        space: Any = self.observation_space
        rounded = values if space.dtype.kind == "f" else np.rint(values)
        return np.asarray(np.clip(rounded, space.low, space.high), dtype=space.dtype)

    def _wrong(self, key: str, wanted: str, value: Any) -> InputError:
        return InputError(f"The shift {self._name} needs {key} to be {wanted} but found {value!r}.")

    def _number(
        self, key: str, value: Any, low: float = -math.inf, high: float = math.inf
    ) -> float:
        number = float(value) if isinstance(value, Real) else math.nan
        if not (math.isfinite(number) and low <= number <= high):
            limits = f" from {low:g} to {high:g}" if math.isfinite(high) else f" of {low:g} or more"
            raise self._wrong(key, "a number" + (limits if math.isfinite(low) else ""), value)
        return number

    def _numbers(self, key: str, value: Any) -> NDArray[np.float64]:
        """One number, or an array that broadcasts over the observation."""
        shape = self._box().shape
        try:
            numbers = np.broadcast_to(np.asarray(value, dtype=np.float64), shape)
        except (TypeError, ValueError):
            numbers = np.array(math.nan)
        if not np.isfinite(numbers).all():
            raise self._wrong(key, f"a number, or a list that fits the shape {shape},", value)
        return numbers

    def _indices(self, key: str, value: Any, count: int) -> NDArray[np.int64]:
        listed = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
        if not listed or not all(
            isinstance(i, Integral) and -count <= int(i) < count for i in listed
        ):
            raise self._wrong(key, f"whole numbers from 0 to {count - 1}", value)
        return np.array(listed, dtype=np.int64) % count


class Noise(_Shift):
    """Add Gaussian noise, drawn anew at each step.

    Args:
        std: In the observation's own units; one number, or one for each entry. The default is
            0.1, or 25 grey levels for uint8 observations.
    """

    def __init__(self, env: _Env, std: Any = None) -> None:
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
            self._declare(-np.inf, np.inf, _floating(space))

    def observation(self, observation: Any) -> NDArray[Any]:
        return self._cast(observation + self.std * self._rng.standard_normal(self.std.shape))


class Mask(_Shift):
    """Set entries to zero: the same ones always, or each with a chance at each step.

    Args:
        p: The chance for each entry; 0.25 when `indices` is not given either.
        indices: Entries of a vector, or channels of an image.
    """

    def __init__(self, env: _Env, p: float | None = None, indices: Any = None) -> None:
        super().__init__(env)
        space = self._box()
        if p is not None and indices is not None:
            raise InputError("The shift mask takes p or indices, not both.")
        self.hidden = np.zeros(space.shape, dtype=bool)
        self.p = 0.0
        if indices is None:
            self.p = self._number("p", 0.25 if p is None else p, 0, 1)
        else:
            entries = np.moveaxis(np.atleast_1d(self.hidden), _channel_axis(space.shape), 0)
            entries[self._indices("indices", indices, len(entries))] = True
        self.memoryless = self.p == 0
        self._declare(np.minimum(space.low, 0), np.maximum(space.high, 0), space.dtype)

    def observation(self, observation: Any) -> NDArray[Any]:
        hidden = self._rng.random(self.hidden.shape) < self.p if self.p else self.hidden
        return np.where(hidden, 0, observation).astype(self.observation_space.dtype)


class Affine(_Shift):
    """Show scale × observation + offset; scale=-1 negates.

    Args:
        scale: One number, or one for each entry. With neither argument the shift negates.
        offset: The same.
    """

    memoryless = True

    def __init__(self, env: _Env, scale: Any = None, offset: Any = None) -> None:
        super().__init__(env)
        space = self._box()
        pixels = space.dtype == np.uint8
        if scale is None and offset is None:
            scale, offset = -1, 255 if pixels else 0
        self.scale = self._numbers("scale", 1 if scale is None else scale)
        self.offset = self._numbers("offset", 0 if offset is None else offset)
        with np.errstate(over="ignore"):
            bounds = np.where(self.scale == 0, 0, [space.low, space.high])
            ends = self.scale * bounds + self.offset
        # Rounding or clipping would lose information that the change itself keeps.
        whole = not (self.scale % 1).any() and not (self.offset % 1).any()
        fits = pixels and whole and ends.min() >= 0 and ends.max() <= 255
        self._declare(ends.min(0), ends.max(0), np.uint8 if fits else _floating(space))

    def observation(self, observation: Any) -> NDArray[Any]:
        return np.asarray(self.scale * observation + self.offset, self.observation_space.dtype)


class Permute(_Shift):
    """Reorder the entries, or relabel Discrete states, the same way in every episode.

    Args:
        seed: Chooses a reordering of all entries, never the identity; 0 by default.
        order: The source of each entry of a vector, or of each channel of an image.
    """

    memoryless = True

    def __init__(self, env: _Env, seed: int | None = None, order: Any = None) -> None:
        super().__init__(env)
        if seed is not None and order is not None:
            raise InputError("The shift permute takes seed or order, not both.")
        space = env.observation_space
        shape = (int(space.n),) if isinstance(space, spaces.Discrete) else self._box().shape
        if math.prod(shape) < 2:
            raise InputError(f"The shift permute needs two entries or more but found {space}.")
        positions = np.arange(math.prod(shape)).reshape(shape)
        if order is None:
            self.order = self._shuffled(positions, 0 if seed is None else seed)
        else:
            axis = _channel_axis(shape)
            chosen = self._indices("order", order, shape[axis])
            if sorted(chosen) != list(range(shape[axis])):
                raise self._wrong("order", f"each of 0 to {shape[axis] - 1} once", order)
            self.order = positions.take(chosen, axis)
        if isinstance(space, spaces.Box):
            self._declare(space.low.take(self.order), space.high.take(self.order), space.dtype)

    def _shuffled(self, positions: NDArray[Any], seed: int) -> NDArray[Any]:
        if not isinstance(seed, Integral) or seed < 0:
            raise self._wrong("seed", "a whole number of 0 or more", seed)
        rng, order = np.random.default_rng(seed), positions
        while (order == positions).all():
            order = rng.permutation(positions.size).reshape(positions.shape)
        return order

    def observation(self, observation: Any) -> Any:
        space = self.observation_space
        if isinstance(space, spaces.Discrete):
            return space.start + self.order[observation - space.start]
        return np.take(observation, self.order)


class _Recolor(_Shift):
    """A 3×3 matrix applied to every pixel of every stacked frame."""

    memoryless = True
    matrix: NDArray[np.float64]

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        space = self._box()
        self.axis = _channel_axis(space.shape)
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
    """

    def __init__(self, env: _Env, hue: float = 120, brightness: float = 1) -> None:
        super().__init__(env)
        angle = math.radians(self._number("hue", hue))
        # The rotation is circulant: each weight depends only on how far apart two channels are.
        apart = np.subtract.outer(range(3), range(3)) * 2 * math.pi / 3
        self.matrix = (
            self._number("brightness", brightness, 0) * (1 + 2 * np.cos(angle - apart)) / 3
        )


class Grayscale(_Recolor):
    """Remove the colour from an RGB image, keeping its three channels."""

    def __init__(self, env: _Env) -> None:
        super().__init__(env)
        self.matrix = np.array([_LUMA] * 3)


def _floating(space: spaces.Box) -> Any:
    return np.float64 if space.dtype == np.float64 else np.float32


def _channel_axis(shape: tuple[int, ...]) -> int:
    """The last axis, unless the shape ends like an image with its channels first."""
    if len(shape) < 3 or shape[-1] == 3:
        return -1
    return -3 if shape[-3] == 3 or shape[-3] < shape[-1] else -1
