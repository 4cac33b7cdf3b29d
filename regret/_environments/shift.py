"""What every shift is, finding shifts by name, and the standard suite."""

import copy
import inspect
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np

from regret._base.errors import InputError, unknown
from regret._base.names import load_attribute, parse_call, plug_in
from regret._base.types import Array, Floats, Indices, Json
from regret._base.written import as_declared
from regret._environments.traits import Env, Wrap, layers
from regret._spaces.images import is_picture, sides

Aspect = Literal["observations", "actions", "dynamics"]
Step = tuple[object, SupportsFloat, bool, bool, Json]

_STREAM = 2  # The environment takes the bare reset seed, and a policy's sampling takes stream 1.
_LEAST_SCREEN = 32  # A smaller picture is taken for a board of cells, which has no look to change.


class InBatch(NamedTuple):
    """A shift's effect on many copies at once. A class offers it with a method `_in_batch`."""

    show: Callable[[Array, Floats], Array] | None = None
    """From clean vectors [N, X] and their random numbers [N, X] to what is shown."""
    draw: Callable[[int], Floats] | None = None
    """This copy's random numbers for so many steps."""
    actions: Indices | None = None
    """What each `Discrete` action does."""


class Shift(gym.Wrapper[object, object, object, object]):
    """A change to an environment.

    Its generator follows the reset seed and is not the environment's, whose own random numbers
    stay as they were.
    """

    changes: frozenset[Aspect]
    """Empty at severity 0."""
    memoryless = False
    """Whether it keeps no state and draws nothing, so that a finite environment stays exact."""
    clean_observation: Array
    """A copy of what the latest observation was made from, nested if that was."""

    def __init__(self, env: Env, severity: float | None = None) -> None:
        super().__init__(env)
        self.severity = severity if severity is None else checked_severity(severity)
        if severity == 0:
            self.changes, self.memoryless = frozenset(), True
        self._rng = np.random.default_rng()

    @classmethod
    def at(cls, severity: float) -> Json:
        """The arguments that a severity stands for, from 0 (no shift) to 1."""
        return cls._scale(checked_severity(severity))

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        if seed is not None:
            self._rng = self._generator(seed)
        observation, info = self.env.reset(seed=seed, options=options)
        return self._shown(observation), info

    def step(self, action: object) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._shown(observation), reward, terminated, truncated, info

    @staticmethod
    def _scale(severity: float) -> Json:
        raise NotImplementedError

    def _generator(self, seed: int) -> np.random.Generator:
        # Two shifts that are seeded in this way must not draw the same numbers.
        active = [each for each in layers(self) if isinstance(each, Shift) and each.changes]
        depth = sum(type(each)._generator is Shift._generator for each in active)
        return np.random.default_rng([seed, _STREAM, depth])

    def _shown(self, observation: object) -> object:
        nested = isinstance(observation, dict | tuple)
        clean: Any = copy.deepcopy(observation) if nested else np.array(observation)
        self.clean_observation = clean
        return observation


class ObservationShift(Shift, gym.ObservationWrapper[object, object, object]):
    """Changes what the agent sees, and nothing else."""

    changes = frozenset({"observations"})

    def _shown(self, observation: object) -> object:
        return self.observation(super()._shown(observation))


def checked_severity(severity: object) -> float:
    if (
        isinstance(severity, bool)
        or not isinstance(severity, Real)
        or not 0 <= float(severity) <= 1
    ):
        raise InputError(f"A severity is a number from 0 (no shift) to 1, not {severity!r}.")
    return float(severity)


def name_of(shift: type[Shift]) -> str:
    """ActionNoise is named action-noise."""
    return "".join(f"-{c.lower()}" if c.isupper() else c for c in shift.__name__).lstrip("-")


def known_shifts() -> dict[str, type[Shift]]:
    general = plug_in("shifts")
    own = [getattr(general, name) for name in general.__all__]
    return {**{name_of(shift): shift for shift in own}, **plug_in("envs")._SHIFTS}


def resolve_shift(given: object) -> Wrap:
    if callable(given):
        return partial(given)
    name, arguments = parse_call(str(given))
    if ":" in name:
        if not callable(found := load_attribute(name)):
            raise InputError(f"The shift {name} is a {type(found).__name__}, not a wrapper.")
        return partial(found, **as_declared(found, arguments))
    spelling = {"colour": "color", "greyscale": "grayscale"}.get(name.lower(), name.lower())
    if spelling not in (shifts := known_shifts()):
        raise unknown("shift", name, shifts, "Your own wrapper is named module:attribute.")
    _, *accepted = inspect.signature(shifts[spelling]).parameters.values()
    names = [each.name for each in accepted]
    for key in arguments:
        if key not in names and accepted[-1].kind is not inspect.Parameter.VAR_KEYWORD:
            raise unknown(f"argument of the shift {name},", key, names)
    arguments = as_declared(shifts[spelling], arguments)
    idle = "severity" in arguments and checked_severity(arguments["severity"]) == 0
    kind: Callable[..., Env] = shifts[spelling]
    return (_OnlyChecked if idle else partial)(kind, **arguments)


def standard_suite(make: Callable[[], Env]) -> list[str]:
    """The names of the shifts that a sweep uses by default, for the environment that `make` builds.

    Each takes `severity=` alone. Those of observations come first, then actions, then dynamics.
    """
    with closing(make()) as env:
        space, fitting = env.observation_space, []
        if not isinstance(space, gym.spaces.Box):
            seen = ["permute"]
        elif is_picture(space) and min(sides(space.shape)) >= _LEAST_SCREEN:
            seen = ["noise", "blur", "occlusion", "color"]
        else:
            seen = ["noise", "mask", "affine"]
        for name in [*seen, "delay", "rewire", "dynamics"]:  # Only the last alters `env` itself.
            with suppress(InputError):
                resolve_shift(f"{name}:severity=1")(env)
                fitting.append(name)
        return fitting


class _OnlyChecked(partial[Env]):
    """Severity 0 leaves no wrapper, so nothing that looks at the wrappers can tell it from none."""

    def __call__(self, /, *arguments: Env, **more: object) -> Env:
        super().__call__(*arguments, **more)
        return arguments[0]

    def regret_key(self) -> None:
        """All are the same environment, so a sweep measures it once."""
