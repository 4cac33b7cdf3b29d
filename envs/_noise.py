"""Noise that can be drawn again for the same state, and the kinds for vector observations."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.seeding import generator
from regret._base.settings import check_count, check_number
from regret._base.types import Array, Json
from regret._environments.traits import Env
from regret.shifts._arrays import ArrayShift


class Noise(ArrayShift, ABC):
    """A shift that can `redraw`, as the denoising factor needs."""

    def redraw(self, clean: object, rng: np.random.Generator) -> object:
        """`clean` under fresh noise from `rng`, leaving the running episode as it is."""
        if not self.changes:
            return clean
        if self._screen is not None:
            raise InputError(
                f"The shift {self._name} acts on the screen, beneath wrappers that may remember "
                "it, so it cannot be redrawn for a denoising factor. Use the RGB pictures."
            )
        return self._part.put(clean, self._drawn(self._part.get(clean), rng))

    @abstractmethod
    def _drawn(self, clean: Array, rng: np.random.Generator) -> Array: ...

    @staticmethod
    def _replaces(env: Env, severity: float | None, key: str | int | None) -> bool:
        """Whether `env` is noise in the same place, and both are more than severity 0."""
        return isinstance(env, Noise) and env.key == key and 0 not in (env.severity, severity)

    def _shifted(self, clean: Array) -> Array:
        return self._drawn(clean, self._rng)

    def _generator(self, seed: int) -> np.random.Generator:
        # The shape and the key tell apart noises that are applied one on top of another.
        key = () if self.key is None else (self.key,)
        return generator(
            seed, type(self).__name__, (self._screen or self).observation_space.shape, *key
        )


class GaussianDimensions(Noise):
    """[state; ξ], with ξ ~ N(mean, std²) drawn anew at every step.

    Applied straight after one of its own kind it replaces that one, so a test shift can change the
    training noise.

    >>> env = GaussianDimensions(gym.make("CartPole-v1"), dimensions=8)

    Args:
        dimensions: 32 by default.
        std: 1 by default.
        mean: 0 by default.
        extra: Keep the noise that is replaced, but add this to its `std`, or to 0 if there is none.
        severity: `extra` is 8 × severity.
    """

    def __init__(
        self,
        env: Env,
        dimensions: int | None = None,
        std: float | None = None,
        mean: float | None = None,
        *,
        extra: float | None = None,
        severity: float | None = None,
        key: str | int | None = None,
    ) -> None:
        usual = (32, 0.0, 0.0)
        if type(env) is type(self) and self._replaces(env, severity, key):
            assert isinstance(env, GaussianDimensions)
            usual, env = (env.dimensions, env.std, env.mean), env.env
        super().__init__(env, severity, key)
        _, added = self._strength(std=std, extra=extra)
        self._either(std=std, extra=extra)
        usual = (32, 1.0, 0.0) if added is None else usual
        self.dimensions: int = usual[0] if dimensions is None else dimensions
        self.std: float = usual[1] + self._number("extra", added or 0, 0) if std is None else std
        self.mean: float = usual[2] if mean is None else mean
        check_count("The noise's dimensions", self.dimensions)
        check_number("The noise's std", self.std, 0)
        check_number("The noise's mean", self.mean)
        space: object = self._part.space
        if not isinstance(space, spaces.Box) or len(space.shape) != 1:
            raise InputError(
                f"Noise dimensions are added to vector observations, but the environment shows "
                f"{space}. Flatten them first, or use a background shift for pictures."
            )
        self.width = space.shape[0] + self.dimensions
        if self.changes:
            self.observation_space = self._part.declare(spaces.Box(-np.inf, np.inf, (self.width,)))

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"extra": 8 * severity}

    def _drawn(self, clean: Array, rng: np.random.Generator) -> Array:
        noise = rng.normal(self.mean, self.std, self.dimensions)
        return np.concatenate([clean, noise], dtype=np.float32)


class RandomProjection(GaussianDimensions):
    """P·[state; ξ], where P is square with N(0, 1) entries and is fixed by the run seed.

    Its arguments are those of `GaussianDimensions`.

    >>> env = RandomProjection(gym.make("CartPole-v1"), dimensions=8)
    """

    _run_seed = 0

    def seed_run(self, run_seed: int) -> None:
        self._run_seed = run_seed
        vars(self).pop("matrix", None)

    @cached_property
    def matrix(self) -> Array:
        # Such a matrix has full rank with probability 1, so no information is lost.
        rng = generator(self._run_seed, "projection")
        return rng.standard_normal((self.width, self.width), np.float32)

    def _drawn(self, clean: Array, rng: np.random.Generator) -> Array:
        return np.asarray(self.matrix @ super()._drawn(clean, rng))
