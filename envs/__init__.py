"""The built-in environments. Importing this package registers them with Gymnasium."""

import importlib as _importlib
import os as _os
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

import ale_py as _ale  # Registers the Atari games.
import gymnasium as _gym

_os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

from regret._environments.shift import Shift as _Shift
from regret._environments.traits import Env as _Env
from regret.envs import (
    _atari,
    _atari_reload,
    _atari_reuse,
    _backgrounds,
    _balancing,
    _control,
    _noise,
    _procgen,
    _toy_text,
)
from regret.envs._control import Control
from regret.envs._pong import OnePointPong
from regret.envs._pong_full import FullPong
from regret.envs._three_states import ThreeStates

if _TYPE_CHECKING:
    from regret.envs._crossing import Crossing
    from regret.envs._key_door import KeyDoor

__all__ = ["Control", "Crossing", "FullPong", "KeyDoor", "OnePointPong", "ThreeStates"]

_SHIFTS: dict[str, type[_Shift]] = {
    "gaussian-dimensions": _noise.GaussianDimensions,
    "random-projection": _noise.RandomProjection,
    "image-background": _backgrounds.ImageBackground,
    "video-background": _backgrounds.VideoBackground,
    "wave-background": _backgrounds.WaveBackground,
    "gaussian-background": _backgrounds.GaussianBackground,
}
"""The shifts whose noise can be redrawn, by name."""

_ale.ALEInterface.setLoggerMode(_ale.LoggerMode.Error)  # Else each game prints a banner.


def _adapt(env: _Env) -> None:
    """Apply what is known about other libraries' environments. Called on each one built."""
    _toy_text.adapt(env)
    _balancing.adapt(env)
    _atari_reload.adapt(env)
    if "minigrid" in _sys.modules:
        _importlib.import_module("regret.envs._minigrid").adapt(env)


def _find(name: str) -> object:
    """The factory for a name that is not in Gymnasium's registry, if it is one of ours."""
    _procgen.refuse_old_id(name)
    return _control.find(name)


def _register_minigrid() -> None:
    _importlib.import_module("minigrid")


def __getattr__(name: str) -> object:
    """Minigrid takes a third of a second to import, so its tasks wait until they are named."""
    if (module := {"Crossing": "_crossing", "KeyDoor": "_key_door"}.get(name)) is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"regret.envs.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_make = _atari_reuse.make
_facts = _atari.facts
"""The settings of another library's environment that a result records."""

_DESCRIPTIONS: dict[str, str] = {}
"""What `regret list` says of each name."""


def _register(name: str, entry_point: str, description: str, **arguments: object) -> None:
    _DESCRIPTIONS[name] = description
    if f"regret/{name}-v0" not in _gym.registry:
        _gym.register(f"regret/{name}-v0", f"regret.envs:{entry_point}", kwargs=arguments)


_GREY_MAZES = [("grey", door) for door in ("north", "center", "south")]

_register("KeyDoorTrain", "KeyDoor", "The key-door maze, where colour gives the door away.")
_register("KeyDoorTest", "KeyDoor", "The same in grey.", pairs=_GREY_MAZES)
_register("ThreeStatesTrain", "ThreeStates", "The paper's three states, as coloured digits.")
_register("ThreeStatesTest", "ThreeStates", "The same in grey, from state 1.", start=1, grey=True)
_register("PongTrain", "OnePointPong", "One point of Pong, with a counter and distractions.")
_register("PongUnseenStarts", "OnePointPong", "The same with a late start.", null_actions=(1, 21))
_register("PongNewDistractions", "OnePointPong", "With other distractions.", distractions=(2, 3))
_register("PongFull", "FullPong", "A whole game of Pong.")
_register("Crossing", "Crossing", "Minigrid's SimpleCrossingS11N5, with three actions.")
_DESCRIPTIONS["dmc/DOMAIN-TASK"] = "DeepMind Control from state; add -pixels for pictures."
_DESCRIPTIONS["procgen/NAME"] = "Procgen's games, such as starpilot, with its own arguments."
for _game in _procgen.GAMES:
    if f"procgen/{_game}" not in _gym.registry:
        _gym.register(f"procgen/{_game}", "regret.envs._procgen:Procgen", kwargs={"game": _game})
