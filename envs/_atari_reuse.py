"""The emulator of a closed Atari game serves the next one, since building it takes 300 steps' time.

A seeded reset restores an emulator's whole state, so no episode depends on who had it before.
"""

import atexit
import copy
import weakref
from collections import defaultdict
from dataclasses import replace
from functools import partial

import gymnasium as gym
from ale_py import ALEInterface
from ale_py.env import AtariEnv
from gymnasium.envs.registration import EnvSpec

from regret._base.types import Json
from regret._environments.stock import is_written_in
from regret._environments.traits import Env
from regret.envs._atari_reload import is_as_built

Idle = list[tuple[ALEInterface, Json]]
"""Emulators, each with the other attributes of its game as they were built."""

_IDLE: defaultdict[str, Idle] = defaultdict(list)


def make(spec: EnvSpec, arguments: Json) -> Env:
    """As `gymnasium.make`."""
    creator: object = spec.entry_point
    if creator is not AtariEnv or not is_written_in(AtariEnv, AtariEnv.__init__):
        return gym.make(spec, **arguments)
    env = gym.make(replace(spec, entry_point=_game), **arguments)
    assert env.unwrapped.spec is not None
    env.unwrapped.spec.entry_point = spec.entry_point
    return env


@atexit.register
def _free() -> None:
    """Or ALE reports each emulator as a leak."""
    for idle in _IDLE.values():
        idle.clear()


def _game(**arguments: object) -> AtariEnv:
    if idle := _IDLE[repr(arguments)]:
        game, (emulator, built) = object.__new__(AtariEnv), idle.pop()
        vars(game).update(copy.deepcopy(built), ale=emulator)
    else:
        game = AtariEnv(**arguments)  # type: ignore[arg-type]
        built = copy.deepcopy({name: each for name, each in vars(game).items() if name != "ale"})
    vars(game)["close"] = partial(_hand_on, weakref.proxy(game), built, idle)
    return game


def _hand_on(game: AtariEnv, built: Json, idle: Idle) -> None:
    """The closed game loses its emulator, so that two can never share one."""
    del vars(game)["close"]
    if is_as_built(game):
        idle.append((vars(game).pop("ale"), built))
