"""A seeded reset of an Atari game without loading its ROM again, which takes as long as 200 steps.

Loading leaves the same state whatever the seed, but for the generator of sticky actions, which is
the last thing in a saved state. So one load is saved, and every copy restores it with its own.
"""

import struct
import weakref

import numpy as np
from ale_py import ALEInterface, ALEState
from ale_py.env import AtariEnv

from regret._environments.stock import is_written_in
from regret._environments.traits import Env

Settings = tuple[object, ...]

_HEADER = 28  # Bytes. The last four count those of the emulator's state, which follows.
_SAVED: dict[Settings, tuple[ALEState, bytes] | None] = {}


def adapt(env: Env) -> None:
    if type(env) is not AtariEnv or not is_written_in(AtariEnv, AtariEnv.load_game):
        return
    if env.render_mode != "human" and not env.sound_obs:
        vars(env).setdefault("load_game", _Reload(env))


def is_as_built(game: AtariEnv) -> bool:
    """Whether its emulator has the settings that it was built with, and was last loaded so."""
    reload = vars(game).get("load_game")
    now = _settings_of(game.ale, game)
    return isinstance(reload, _Reload) and reload.loaded_with == now == _as_built(game)


class _Reload:
    def __init__(self, game: AtariEnv) -> None:
        self._game: AtariEnv = weakref.proxy(game)
        self.loaded_with = _as_built(game)

    def __call__(self) -> None:
        ale, settings = self._game.ale, _settings_of(self._game.ale, self._game)
        if settings == self.loaded_with and (saved := _SAVED.get(settings)):
            state, emulator = saved
            ale.restoreState(ALEState(state, emulator + _generator(ale)))
        else:
            AtariEnv.load_game(self._game)
            _SAVED[settings], self.loaded_with = _without_generator(ale), settings


def _settings_of(ale: ALEInterface, game: AtariEnv) -> Settings:
    """Those that take effect as the ROM loads."""
    return (
        *(game._game, game._game_mode, game._game_difficulty),
        ale.getFloat("repeat_action_probability"),
        *map(ale.getInt, ("max_num_frames_per_episode", "frame_skip", "system_random_seed")),
        *map(ale.getBool, ("color_averaging", "truncate_on_loss_of_life")),
    )


def _as_built(game: AtariEnv) -> Settings:
    """Those with which its constructor loaded the ROM. A factory may have changed some since."""
    given, ale = vars(game)["_ezpickle_kwargs"], ALEInterface()
    ale.setFloat("repeat_action_probability", given["repeat_action_probability"])
    if given["max_num_frames_per_episode"] is not None:
        ale.setInt("max_num_frames_per_episode", given["max_num_frames_per_episode"])
    return given["game"], given["mode"], given["difficulty"], *_settings_of(ale, game)[3:]


def _without_generator(ale: ALEInterface) -> tuple[ALEState, bytes] | None:
    """None if this build of ALE lays a state out otherwise. The ROM is then loaded each time."""
    state = ale.cloneState(include_rng=True)
    whole, generator = state.serialize(), _generator(ale)
    (size,) = struct.unpack_from("<i", whole, _HEADER - 4)
    emulator = whole[_HEADER : _HEADER + size]
    return (state, emulator.removesuffix(generator)) if emulator.endswith(generator) else None


def _generator(ale: ALEInterface) -> bytes:
    """A Mersenne Twister with the emulator's seed, as C++ prints one."""
    _, words, position, *_ = np.random.RandomState(ale.getInt("random_seed") % 2**32).get_state()
    text = " ".join(map(str, [*words, position])).encode()
    return struct.pack("<i", len(text)) + text
