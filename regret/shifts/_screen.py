"""The RGB screen beneath an environment's own greying, resizing and stacking."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import dropwhile, takewhile
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._base.errors import InputError
from regret._base.types import Array
from regret._environments.traits import Env, layers
from regret._spaces.images import channel_axis
from regret.shifts._trial import random_play, undisturbed

SCREEN = "screen"
LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


def is_rgb(space: object) -> bool:
    shape = space.shape if isinstance(space, spaces.Box) else ()
    return len(shape) in (3, 4) and shape[channel_axis(shape)] == 3


def above_the_screen(env: Env) -> list[Any] | None:
    """The wrappers that reshape the screen and those around them, from the inside out.

    The screen is the innermost RGB picture. None if there is none.
    """
    outwards = list(
        dropwhile(lambda layer: not is_rgb(layer.observation_space), [*layers(env)][::-1])
    )
    if not outwards:
        return None
    shape = outwards[0].observation_space.shape
    return outwards[
        len([*takewhile(lambda each: each.observation_space.shape == shape, outwards)]) :
    ]


class Screen(gym.ObservationWrapper[Array, object, Array]):
    """Goes in beneath the wrappers, and changes nothing outside `showing`."""

    memoryless = True

    def __init__(self, env: Env, lowest: gym.Wrapper[Any, Any, Any, Any]) -> None:
        super().__init__(lowest.env)
        self._change: Callable[[Array], Array] = np.asarray
        lowest.env, core = self, env.unwrapped
        if hasattr(core, "ale") and not self._reaches(env):
            vars(core)["ale"] = _Emulator(core.ale, self._changed)
        if not self._reaches(env):
            raise InputError(
                f"A change of the screen does not reach the agent: {type(lowest).__name__} or a "
                "wrapper around it takes its pictures from elsewhere. Apply the shift beneath "
                "that wrapper, in the function that builds the environment."
            )

    def observation(self, observation: Array) -> Array:
        through_emulator = isinstance(getattr(self.unwrapped, "ale", None), _Emulator)
        return observation if through_emulator else self._changed(observation)

    @contextmanager
    def showing(self, change: Callable[[Array], Array]) -> Iterator[None]:
        self._change = change
        try:
            yield
        finally:
            self._change = np.asarray

    def _changed(self, picture: Array) -> Array:
        return self._change(picture)

    def _reaches(self, env: Env) -> bool:
        def shown(change: Callable[[Array], Array]) -> list[Array]:
            with undisturbed(env), self.showing(change):
                return [np.array(observation) for observation, *_ in random_play(env, 2)]

        def static(picture: Array) -> Array:
            return np.random.default_rng(0).integers(0, 256, picture.shape).astype(picture.dtype)

        return not np.array_equal(shown(np.asarray), shown(static))


class _Emulator:
    """Gymnasium's AtariPreprocessing ignores observations and asks the emulator for its screen."""

    def __init__(self, ale: Any, change: Callable[[Array], Array]) -> None:
        self._ale, self._change = ale, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def getScreenRGB(self, out: Array | None = None) -> Array:
        return _into(out, self._change(self._ale.getScreenRGB()))

    def getScreenGrayscale(self, out: Array | None = None) -> Array:
        # ALE weighs red by 0.2989, not 0.299.
        return _into(out, np.rint(self.getScreenRGB() @ (0.2989, *LUMA[1:])).astype(np.uint8))


def _into(out: Array | None, picture: Array) -> Array:
    if out is not None:
        out[...] = picture.reshape(out.shape)
    return picture
