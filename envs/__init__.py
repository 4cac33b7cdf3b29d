"""The built-in environments. Importing this package registers them with Gymnasium."""

import os as _os
from typing import Any as _Any

import ale_py as _ale  # Registers the Atari games.
import gymnasium as _gym

_os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

from regret.envs import _backgrounds, _minigrid, _noise, _toy_text
from regret.envs._control import Control
from regret.envs._control import find as find
from regret.envs._crossing import Crossing
from regret.envs._key_door import KeyDoor
from regret.envs._pong import OnePointPong
from regret.envs._pong_full import FullPong
from regret.envs._three_states import ThreeStates

__all__ = ["SHIFTS", "Control", "Crossing", "FullPong", "KeyDoor", "OnePointPong", "ThreeStates"]

SHIFTS: dict[str, _Any] = {
    "gaussian-dimensions": _noise.GaussianDimensions,
    "random-projection": _noise.RandomProjection,
    "image-background": _backgrounds.ImageBackground,
    "video-background": _backgrounds.VideoBackground,
    "gaussian-background": _backgrounds.GaussianBackground,
}
"""The shifts whose noise can be redrawn, by name."""

_ale.ALEInterface.setLoggerMode(_ale.LoggerMode.Error)  # Else each game prints a banner.


def adapt(env: _gym.Env[_Any, _Any]) -> None:
    """Declare what is known about other libraries' environments. Called on each one built."""
    for family in (_minigrid, _toy_text):
        family.adapt(env)


def _register(name: str, entry_point: str, **arguments: _Any) -> None:
    if f"regret/{name}-v0" not in _gym.registry:
        _gym.register(f"regret/{name}-v0", f"regret.envs:{entry_point}", kwargs=arguments)


_register("KeyDoorTrain", "KeyDoor")
_register("KeyDoorTest", "KeyDoor", pairs=[("grey", door) for door in ("north", "center", "south")])
_register("ThreeStatesTrain", "ThreeStates")
_register("ThreeStatesTest", "ThreeStates", start=1, grey=True)
_register("PongTrain", "OnePointPong")
_register("PongUnseenStarts", "OnePointPong", null_actions=(1, 21))
_register("PongNewDistractions", "OnePointPong", distractions=(2, 3))
_register("PongFull", "FullPong")
_register("Crossing", "Crossing")
