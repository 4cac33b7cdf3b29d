"""A recipe for an environment, which can travel to a worker and be built there."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from regret._base.errors import InputError, describe, unknown
from regret._base.incidents import close_environment
from regret._base.names import (
    label_of,
    load_attribute,
    load_module,
    one_or_many,
    plug_in,
)
from regret._base.types import Json
from regret._base.written import as_declared
from regret._environments.entries import as_array, as_written
from regret._environments.masks import Unmasked
from regret._environments.normalisers import freeze
from regret._environments.packages import mend_robotics, register_package
from regret._environments.returns import TrainingAids
from regret._environments.shift import Shift, resolve_shift
from regret._environments.traits import Env, Wrap, layers


@dataclass(frozen=True)
class Source:
    """How to build one environment."""

    factory: Callable[..., Env]
    arguments: Json = field(default_factory=dict)
    observation_key: str | None = None
    shifts: tuple[Wrap, ...] = ()
    label: str = field(default="", compare=False)
    registered: tuple[EnvSpec, ...] = ()
    """What the factory takes from Gymnasium's registry, which a worker may lack."""
    wrappers: tuple[Wrap, ...] = ()
    """Those that the agent was trained behind and the factory leaves out."""
    undone: TrainingAids = field(default_factory=TrainingAids)
    masks: bool = True
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def id(self) -> str | None:
        return self.factory.spec.id if isinstance(self.factory, _Registered) else None

    @property
    def may_have_wrappers(self) -> bool:
        """Besides Gymnasium's bookkeeping. It is known without building one."""
        maker: object = self.factory
        if isinstance(maker, _Registered) and not maker.spec.additional_wrappers:
            maker = maker.spec.entry_point
        maker = getattr(maker, "func", maker)
        plain = isinstance(maker, type) and not issubclass(maker, gym.Wrapper)
        return bool(self.wrappers) or not plain

    def make(self, run_seed: int = 0) -> Env:
        """A new environment with `Box` or `Discrete` observations."""
        env = freeze(self.undone.beneath(self._build()))  # Before a shift samples it.
        env = as_array(env, self.observation_key, self.label)
        for shift in self.shifts:
            env = shift(env) if _is_built_in(shift) else as_written(env, shift)
        return _ready(env if self.masks else Unmasked(env), run_seed)

    @contextmanager
    def opened(self, wrap: Wrap | None = None, run_seed: int = 0) -> Iterator[Env]:
        """A new one behind `wrap`, closed afterwards."""
        env = self.make(run_seed)
        try:
            yield (env := freeze(wrap(env)) if wrap else env)
        finally:
            close_environment(env, self.label)

    @contextmanager
    def unshifted(self) -> Iterator[Env]:
        """A new one as the factory and `wrappers` leave it, closed afterwards."""
        env = self._build()
        try:
            yield _ready(env, 0)
        finally:
            close_environment(env, self.label)

    def changed(self, arguments: Mapping[str, object] | None, shifts: object) -> "Source":
        """The same environment with more arguments and more shifts."""
        built_by = self.factory.spec.entry_point if isinstance(self.factory, _Registered) else None
        arguments = as_declared(built_by if callable(built_by) else self.factory, arguments or {})
        shifts = one_or_many(shifts)
        label = self.label
        if arguments:
            label += f"({', '.join(f'{key}={value}' for key, value in arguments.items())})"
        return dataclasses.replace(
            self,
            arguments={**self.arguments, **arguments},
            shifts=(*self.shifts, *map(resolve_shift, shifts)),
            label=" + ".join([label, *map(label_of, shifts)]),
        )

    def _build(self) -> Env:
        for spec in self.registered:
            gym.registry.setdefault(spec.id, spec)
        arguments = dict(self.arguments)
        own_limit = isinstance(self.factory, _Registered) or _takes(self.factory, _LIMIT)
        limit = None if own_limit else arguments.pop(_LIMIT, None)
        mend_robotics()
        env = self.factory(**arguments)
        if not isinstance(env, gym.Env):
            raise InputError(
                f"{self.label} returned {type(env).__name__}, not a gymnasium.Env. Return one "
                "environment; regret runs several side by side itself."
            )
        plug_in("envs")._adapt(env.unwrapped)
        env = env if limit is None else gym.wrappers.TimeLimit(env, limit)
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env


_LIMIT = "max_episode_steps"


@dataclass(frozen=True)
class _Registered:
    """Builds from a spec, so that workers need not repeat the registration."""

    spec: EnvSpec

    def __call__(self, **arguments: Any) -> Env:
        env: Env = plug_in("envs")._make(self.spec, {"disable_env_checker": True, **arguments})
        return env


def resolve(given: object, observation_key: str | None = None) -> Source:
    """For a Gymnasium id, `module:Id`, `module:factory`, `file.py:factory` or a callable."""
    if isinstance(given, gym.Env | gym.vector.VectorEnv):
        raise InputError(
            f"Found a running environment, {given}, but training needs many copies. Pass its id, "
            "or a function with no arguments that builds it."
        )
    factory = _find(given) if isinstance(given, str) else given
    if not callable(factory):
        raise InputError(
            f"{given!r} is neither an environment's name nor a function that builds one."
        )
    return Source(factory, observation_key=observation_key, label=label_of(given))


def registered_ids() -> list[str]:
    plug_in("envs")._register_minigrid()
    return list(gym.registry)


def portable(spec: EnvSpec) -> EnvSpec:
    """With its entry point loaded, so that it means the same in any process."""
    if not isinstance(spec.entry_point, str):
        return spec
    try:
        with warnings.catch_warnings(action="ignore"):
            creator: Any = load_env_creator(spec.entry_point)
        return dataclasses.replace(spec, entry_point=creator)
    except Exception as error:
        raise InputError(f"Could not load the environment {spec.id} ({describe(error)})") from error


def _ready(env: Env, run_seed: int) -> Env:
    for layer in layers(env):
        if callable(seed_run := getattr(layer, "seed_run", None)):
            seed_run(run_seed)
    return freeze(env)


def _find(name: str) -> object:
    if factory := plug_in("envs")._find(name):
        return factory
    if name in gym.registry:  # Most commands are spared the import of Minigrid.
        return _Registered(portable(gym.registry[name]))
    location, _, short = name.rpartition(":")
    if location and (
        hasattr(load_module(location), short.split(".")[0]) or not _registered_as(short)
    ):
        try:
            return load_attribute(name)
        except InputError:
            if short.isidentifier():
                raise
    found = _match(short)
    if found is None:
        names = [each.removeprefix("regret/") for each in registered_ids()]
        hint = "Your own is named module:Id, module:factory or file.py:factory."
        raise unknown("environment", short, names, hint)
    return _Registered(portable(gym.registry[found]))


def _match(name: str) -> str | None:
    """Among the ids so far, and then among those of the package that the name suggests."""
    if (found := _registered_as(name)) is None:
        register_package(name)
    return found or _registered_as(name)


def _registered_as(name: str) -> str | None:
    """The id itself; else the newest version, in any letter case, with no need for `regret/`."""
    if name in registered_ids():
        return name
    matches = [
        spec
        for spec in gym.registry.values()
        for full in (spec.id.lower(), spec.id.lower().removeprefix("regret/"))
        if name.lower() in (full, full.removesuffix(f"-v{spec.version}"))
    ]
    return max(matches, key=lambda spec: spec.version or 0).id if matches else None


def _is_built_in(shift: Wrap) -> bool:
    kind = getattr(shift, "func", shift)
    return isinstance(kind, type) and issubclass(kind, Shift)


def _takes(function: Callable[..., object], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:
        return False
