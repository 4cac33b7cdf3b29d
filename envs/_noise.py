"""Noise that can be drawn again for the same state, and the kinds for vector observations."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from regret._base.errors import InputError
from regret._base.seeding import generator
from regret._base.settings import check_count, check_number
from regret._environments.traits import Env


class Noise(gym.ObservationWrapper[Any, Any, Any], ABC):
    """A shift with the two members that the denoising factor needs.

    Its generator is seeded by the reset seed and is not the environment's, so an episode's states
    are the same with any noise.
    """

    clean_observation: NDArray[Any]
    """What the latest observation was made from."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._rng = np.random.default_rng()

    @abstractmethod
    def redraw(self, clean: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        """`clean` under fresh noise from `rng`, leaving the running episode as it is."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            # The shape tells apart noises that are applied one on top of another.
            self._rng = generator(seed, type(self).__name__, self.observation_space.shape)
        return super().reset(seed=seed, options=options)

    def observation(self, observation: NDArray[Any]) -> NDArray[Any]:
        self.clean_observation = np.array(observation)
        return self._add_noise(self.clean_observation)

    def _add_noise(self, clean: NDArray[Any]) -> NDArray[Any]:
        return self.redraw(clean, self._rng)


class GaussianDimensions(Noise):
    """[state; ξ], with ξ ~ N(mean, std²) drawn anew at every step.

    Applied straight after one of its own kind it replaces that one, so a test shift can change the
    training noise.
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

    def redraw(self, clean: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        noise = rng.normal(self.mean, self.std, self.dimensions)
        return np.concatenate([clean, noise], dtype=np.float32)


class RandomProjection(GaussianDimensions):
    """P·[state; ξ], where P is square with N(0, 1) entries and is fixed by the run seed."""

    def __init__(self, env: Env, dimensions: int = 32, std: float = 1.0, mean: float = 0.0) -> None:
        super().__init__(env, dimensions, std, mean)
        self.seed_run(0)

    def seed_run(self, run_seed: int) -> None:
        # Such a matrix has full rank with probability 1, so no information is lost.
        rng = generator(run_seed, "projection")
        self.matrix = rng.standard_normal((self.width, self.width), np.float32)

    def redraw(self, clean: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        return np.asarray(self.matrix @ super().redraw(clean, rng))
