"""What every shift is, and finding shifts by name."""

import inspect
from functools import partial
from typing import Literal, SupportsFloat

import gymnasium as gym
import numpy as np

from regret._base.errors import InputError, unknown
from regret._base.names import load_attribute, parse_call, plug_in
from regret._base.types import Array, Json
from regret._environments.traits import Env, Wrap, layers

Aspect = Literal["observations", "actions", "dynamics"]
Step = tuple[Array, SupportsFloat, bool, bool, Json]

_STREAM = 2  # The environment takes the bare reset seed, and a policy's sampling takes stream 1.


class Shift(gym.Wrapper[Array, object, Array, object]):
    """A change to an environment.

    Its generator follows the reset seed and is not the environment's, whose own random numbers
    stay as they were.
    """

    changes: frozenset[Aspect]
    memoryless = False
    """Whether it keeps no state and draws nothing, so that a finite environment stays exact."""
    clean_observation: Array
    """A copy of what the latest observation was made from."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._name = type(self).__name__.lower()
        self._rng = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        if seed is not None:
            self._rng = self._generator(seed)
        observation, info = self.env.reset(seed=seed, options=options)
        return self._shown(observation), info

    def step(self, action: object) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._shown(observation), reward, terminated, truncated, info

    def _generator(self, seed: int) -> np.random.Generator:
        # Two shifts that are seeded in this way must not draw the same numbers.
        ways = [type(each)._generator for each in layers(self) if isinstance(each, Shift)]
        return np.random.default_rng([seed, _STREAM, ways.count(Shift._generator)])

    def _shown(self, observation: Array) -> Array:
        self.clean_observation = np.array(observation)
        return observation


class ObservationShift(Shift, gym.ObservationWrapper[Array, object, Array]):
    """Changes what the agent sees, and nothing else."""

    changes = frozenset({"observations"})

    def _shown(self, observation: Array) -> Array:
        return self.observation(super()._shown(observation))


def known_shifts() -> dict[str, type[Shift]]:
    general = plug_in("shifts")
    own = {name.lower(): getattr(general, name) for name in general.__all__}
    return {**own, **plug_in("envs")._SHIFTS}


def resolve_shift(given: object) -> Wrap:
    if callable(given):
        return partial(given)
    name, arguments = parse_call(str(given))
    if ":" in name:
        if not callable(found := load_attribute(name)):
            raise InputError(f"The shift {name} is a {type(found).__name__}, not a wrapper.")
        return partial(found, **arguments)
    spelling = {"colour": "color", "greyscale": "grayscale"}.get(name.lower(), name.lower())
    if spelling not in (shifts := known_shifts()):
        raise unknown("shift", name, shifts, "Your own wrapper is named module:attribute.")
    accepted = list(inspect.signature(shifts[spelling]).parameters)[1:]
    for key in arguments:
        if key not in accepted:
            raise unknown(f"argument of the shift {name},", key, accepted)
    return partial(shifts[spelling], **arguments)
