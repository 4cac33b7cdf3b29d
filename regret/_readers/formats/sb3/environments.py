"""The environment that a Zoo agent was trained in, as it is built today."""

import importlib
import importlib.util
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from regret._base.errors import InputError, describe, import_extra
from regret._base.types import Json
from regret._environments.source import registered_ids, resolve
from regret._environments.traits import Env, Wrap
from regret._readers.formats.sb3.wrappers import divided
from regret._readers.formats.sb3.zoo import Config
from regret._readers.formats.sb3.zoo_wrappers import Zeroed

# The ids, the module that registers them, and the name that pip knows it by.
_PACKAGES = (
    (r".*Bullet(Duck)?Env-", "pybullet_envs_gymnasium", "pybullet-envs-gymnasium"),
    (r"Fetch|Hand|Adroit|Franka|(Point|Ant)Maze", "gymnasium_robotics", "gymnasium-robotics"),
    (r"Panda", "panda_gym", "panda-gym"),
    (r"parking|highway|merge|roundabout|intersection|racetrack", "highway_env", "highway-env"),
    (r"seals/", "seals", "seals"),
    (r"MiniGrid|BabyAI", "minigrid", "minigrid"),
    (r"ALE/|.*(NoFrameskip|Deterministic)-", "ale_py", "ale-py"),
)
_ROBOTICS = "gymnasium_robotics"
_ENGINES = {"box2d": "Box2D", "mujoco": "mujoco"}
_CONTACT_FORCES = 84  # The last entries of Ant's and Humanoid's observations.


@dataclass(frozen=True)
class Home:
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
        _mend_robotics()
        env = self.build(max_episode_steps=max_episode_steps, **arguments)
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env


def _mend_robotics() -> None:
    """Gymnasium-Robotics 1.4 compares MuJoCo's enums with NumPy's integers. Since MuJoCo 4 those
    are never equal, and no robot can be built; so its helpers are given plain integers."""
    helpers = sys.modules.get(f"{_ROBOTICS}.utils.mujoco_utils")
    if helpers is not None and np.int32(hinge := helpers.mujoco.mjtJoint.mjJNT_HINGE) not in (
        hinge,
    ):
        joints = {name: int(kind) for name, kind in type(hinge).__members__.items()}
        mended = vars(helpers.mujoco) | {"mjtJoint": SimpleNamespace(**joints)}
        vars(helpers)["mujoco"] = SimpleNamespace(**mended)


def home_of(config: Config) -> Home | None:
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
    spec = _successor(config.env)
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
    if not wrappers and _ROBOTICS not in str(spec.entry_point):
        return Home(spec.id, arguments, tuple(notes))
    label = " + ".join([spec.id, *(each.name for each in listed)])
    return Home(_Wrapped(label, resolve(spec.id).factory, tuple(wrappers)), arguments, tuple(notes))


def _successor(name: str) -> EnvSpec | None:
    """The oldest version, from this one on, that still runs."""
    _register(name)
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


def _register(name: str) -> None:
    for ids, module, package in _PACKAGES:
        if re.match(ids, name):
            try:
                quiet = warnings.catch_warnings(action="ignore")
                with quiet, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                    importlib.import_module(module)
            except ImportError as error:
                raise InputError(
                    f"The agent was trained in {name}, which needs another package "
                    f"({describe(error)}). Run: pip install {package}"
                ) from error
