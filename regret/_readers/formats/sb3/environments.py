"""The environment that a Zoo agent was trained in, as it is built today."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from regret._base.errors import InputError, import_extra
from regret._base.types import Json
from regret._environments.packages import register_package
from regret._environments.source import registered_ids, resolve
from regret._environments.traits import Env, Wrap
from regret._readers.formats.sb3.wrappers import divided
from regret._readers.formats.sb3.zoo import Config
from regret._readers.formats.sb3.zoo_wrappers import Zeroed

_ENGINES = {"box2d": "Box2D", "mujoco": "mujoco"}
_CONTACT_FORCES = 84  # The last entries of Ant's and Humanoid's observations.


@dataclass(frozen=True)
class DefaultEnv:
    """An agent's own environment, as `train` and `train_arg` would give it."""

    env: str | Callable[..., Env]
    arguments: Json = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Wrapped:
    label: str
    build: Callable[..., Env]
    wrappers: tuple[Wrap, ...]

    @property
    def __name__(self) -> str:
        return self.label

    def __call__(self, max_episode_steps: int | None = None, **arguments: object) -> Env:
        env = self.build(max_episode_steps=max_episode_steps, **arguments)
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env


def default_env_of(config: Config) -> DefaultEnv | None:
    """None if the files name no environment."""
    if config.env is None:
        return None
    listed = divided(config.wrappers)[0]
    if unknown := [each.path for each in listed if not each.known]:
        raise InputError(
            f"The agent was trained under {', '.join(unknown)}, and regret imports nothing that a "
            "file names. Build the environment with it in a function of your own, and name that "
            "with --train or --env as file.py:factory."
        )
    spec = successor(config.env)
    if spec is None and config.path is None:  # The zip's name only looked like an id.
        return None
    if spec is None:
        raise InputError(
            f"The agent was trained in {config.env}, which Gymnasium does not know here. Name it "
            "with --train or --env, as module:Id or file.py:factory."
        )
    wrappers: list[Wrap] = [*listed]
    arguments, notes = dict(config.arguments), []
    if spec.id != config.env:
        notes.append(
            f"The agent was trained in {config.env}, which is retired, so its successor "
            f"{spec.id} is used. Returns may differ a little from those in training."
        )
    if spec.id != config.env and spec.name in ("Ant", "Humanoid", "HumanoidStandup"):
        notes.append("Contact forces are shown as zero, as mujoco-py 2 showed them in training.")
        if spec.name == "Ant":
            arguments |= {"use_contact_forces": True, "contact_force_range": (0.0, 0.0)}
        else:
            wrappers.insert(0, partial(Zeroed, entries=list(range(-_CONTACT_FORCES, 0))))
    if not wrappers:
        return DefaultEnv(spec.id, arguments, tuple(notes))
    label = " + ".join([spec.id, *(each.name for each in listed)])
    return DefaultEnv(
        _Wrapped(label, resolve(spec.id).factory, tuple(wrappers)), arguments, tuple(notes)
    )


def successor(name: str) -> EnvSpec | None:
    """The oldest version, from this one on, that still runs."""
    if name not in gym.registry:
        register_package(name)
    family, _, version = name.rpartition("-v")
    known = (gym.registry[each] for each in registered_ids())
    later = [
        spec
        for spec in known
        if spec.id == name or (spec.id == f"{family}-v{spec.version}" and version.isdigit())
        if (spec.id == name or (spec.version or 0) > int(version)) and not _is_retired(spec)
    ]
    if not later:
        return None
    spec = min(later, key=lambda spec: spec.version or 0)
    for folder, engine in _ENGINES.items():
        if f".{folder}." in str(spec.entry_point) and importlib.util.find_spec(engine) is None:
            import_extra(engine, "zoo", spec.id)
    return spec


def _is_retired(spec: EnvSpec) -> bool:
    """Those that need mujoco-py are still registered, by Gymnasium or by Gymnasium-Robotics."""
    entry = str(spec.entry_point)
    old = ".mujoco." in entry and (spec.version or 0) < 4 and spec.namespace is None
    return old or "mujocopy" in entry.lower().replace("_", "") or spec.id == "Pusher-v4"
