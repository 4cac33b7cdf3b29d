"""Other people's packages of environments: which one has an id, and what it needs to run."""

import importlib
import re
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from regret._base.errors import InputError, describe

_ROBOTICS = "gymnasium_robotics"


class _Package(NamedTuple):
    ids: str
    """A pattern for how they begin."""
    module: str
    on_pypi: str
    registers: str | None = None
    """The module's function to call, where importing it is not enough."""


_PACKAGES = (
    _Package(r".*Bullet(Duck)?Env\b", "pybullet_envs_gymnasium", "pybullet-envs-gymnasium"),
    _Package(r"Fetch|Hand|Adroit|Franka|(Point|Ant)Maze", _ROBOTICS, "gymnasium-robotics"),
    _Package(r"Panda", "panda_gym", "panda-gym"),
    _Package(
        r"(parking|highway|merge|roundabout|intersection|racetrack|exit|lane-keeping|two-way"
        r"|u-turn|random-road)\b",
        "highway_env",
        "highway-env",
    ),
    _Package(r"MinAtar/", "minatar.gym", "minatar", "register_envs"),
    _Package(r"popgym-", "popgym", "popgym"),
    _Package(r"seals/", "seals", "seals"),
)


def register_package(name: str) -> None:
    """Import the known package, if there is one, whose ids look like this."""
    package = next((each for each in _PACKAGES if re.match(each.ids, name, re.IGNORECASE)), None)
    if package is None:
        return
    try:
        quiet = warnings.catch_warnings(action="ignore")
        with quiet, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            module = importlib.import_module(package.module)
            if package.registers:
                getattr(module, package.registers)()
    except ImportError as error:
        raise InputError(
            f"{name} looks like an environment of {package.on_pypi}, which could not be imported "
            f"({describe(error)}). Run: pip install {package.on_pypi}"
        ) from error


def mend_robotics() -> None:
    """Gymnasium-Robotics 1.4 compares MuJoCo's enums with NumPy's integers. Since MuJoCo 4 those
    are never equal, and no robot can be built; so its helpers are given plain integers."""
    if _ROBOTICS not in sys.modules:
        return
    helpers = importlib.import_module(f"{_ROBOTICS}.utils.mujoco_utils")
    if np.int32(hinge := helpers.mujoco.mjtJoint.mjJNT_HINGE) not in (hinge,):
        joints = {name: int(kind) for name, kind in type(hinge).__members__.items()}
        mended = vars(helpers.mujoco) | {"mjtJoint": SimpleNamespace(**joints)}
        vars(helpers)["mujoco"] = SimpleNamespace(**mended)
