"""Noise that can be drawn again for the same state, and the kinds for vector observations."""

from abc import ABC, abstractmethod

import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.seeding import generator
from regret._base.settings import check_count, check_number
from regret._base.types import Array
from regret._environments.shift import ObservationShift
from regret._environments.traits import Env


class Noise(ObservationShift, ABC):
    """A shift that can `redraw`, as the denoising factor needs."""

    @abstractmethod
    def redraw(self, clean: Array, rng: np.random.Generator) -> Array:
        """`clean` under fresh noise from `rng`, leaving the running episode as it is."""

    def observation(self, observation: Array) -> Array:
        return self.redraw(observation, self._rng)

    def _generator(self, seed: int) -> np.random.Generator:
        # The shape tells apart noises that are applied one on top of another.
        return generator(seed, type(self).__name__, self.observation_space.shape)


class GaussianDimensions(Noise):
    """[state; ξ], with ξ ~ N(mean, std²) drawn anew at every step.

    Applied straight after one of its own kind it replaces that one, so a test shift can change the
    training noise.

    >>> env = GaussianDimensions(gym.make("CartPole-v1"), dimensions=8)
    """

    def __init__(self, env: Env, dimensions: int = 32, std: float = 1.0, mean: float = 0.0) -> None:
        check_count("The noise's dimensions", dimensions)
        check_number("The noise's std", std, 0)
        check_number("The noise's mean", mean)
        if isinstance(env, GaussianDimensions) and type(env) is type(self):
            env = env.env
        super().__init__(env)
        space = env.observation_space
        if not isinstance(space, spaces.Box) or len(space.shape) != 1:
            raise InputError(
                f"Noise dimensions are added to vector observations, but the environment shows "
                f"{space}. Flatten them first, or use a background shift for pictures."
            )
        self.dimensions, self.std, self.mean = dimensions, std, mean
        self.width = space.shape[0] + dimensions
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.width,))

    def redraw(self, clean: Array, rng: np.random.Generator) -> Array:
        noise = rng.normal(self.mean, self.std, self.dimensions)
        return np.concatenate([clean, noise], dtype=np.float32)


class RandomProjection(GaussianDimensions):
    """P·[state; ξ], where P is square with N(0, 1) entries and is fixed by the run seed.

    >>> env = RandomProjection(gym.make("CartPole-v1"), dimensions=8)
    """

    def __init__(self, env: Env, dimensions: int = 32, std: float = 1.0, mean: float = 0.0) -> None:
        super().__init__(env, dimensions, std, mean)
        self.seed_run(0)

    def seed_run(self, run_seed: int) -> None:
        # Such a matrix has full rank with probability 1, so no information is lost.
        rng = generator(run_seed, "projection")
        self.matrix = rng.standard_normal((self.width, self.width), np.float32)

    def redraw(self, clean: Array, rng: np.random.Generator) -> Array:
        return np.asarray(self.matrix @ super().redraw(clean, rng))
