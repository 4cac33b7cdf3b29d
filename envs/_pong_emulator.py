"""Deterministic Pong as a memoised function from a state and an action to the next state."""

import atexit
import threading
import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import ale_py
import numpy as np
from numpy.typing import NDArray

from regret.envs._pong_geometry import grey_field

ACTIONS = 6
FRAME_SKIP = 4
EMPTY_STEPS = 15
"""The steps before the ball is served."""
COORDINATES = {"ball_x": 49, "ball_y": 54, "player_y": 51, "enemy_y": 50}
"""Their addresses in the RAM."""

_CAPACITY = 800_000


class Moment(NamedTuple):
    """The game after one step, in about a kilobyte."""

    state: bytes
    reward: float
    coordinates: NDArray[np.uint8]
    sprites: NDArray[np.uint16]
    """The positions [0] and greys [1] of the field's pixels that are not background."""


class Emulator:
    """One ALE for any number of games, which runs only the transitions it does not remember.

    Args:
        side: The width and height of the field, in pixels.
        capacity: How many transitions to remember. The least recently used go first.
    """

    def __init__(self, side: int, capacity: int = _CAPACITY) -> None:
        self._side, self._lock = side, threading.Lock()
        self._ale = ale_py.ALEInterface()
        self._ale.setInt("frame_skip", FRAME_SKIP)
        self._ale.setFloat("repeat_action_probability", 0.0)
        self._ale.loadROM(Path(str(ale_py.roms.get_rom_path("pong"))))
        self._ale.reset_game()
        self._actions = self._ale.getMinimalActionSet()
        for _ in range(EMPTY_STEPS):
            self._ale.act(ale_py.Action.NOOP)
        # States differ in few of their 7,700 bytes, so each is compressed against the first.
        self._dictionary = self._ale.cloneState().serialize()
        served = grey_field(self._ale.getScreenRGB(), side)
        self._background = np.full_like(served, np.bincount(served.ravel()).argmax())
        self.start = self._capture(0.0)
        self.step = lru_cache(capacity)(self._emulate)

    def field(self, moment: Moment) -> NDArray[np.uint8]:
        """The grey picture of the field, [side, side]."""
        field = self._background.copy()
        field.put(moment.sprites[0], moment.sprites[1])
        return field

    def close(self) -> None:
        """Its cache keeps it alive to the end, where ale-py would print a report of leaks."""
        del self._ale, self._actions

    def _emulate(self, state: bytes, action: int) -> Moment:
        with self._lock:
            serialized = zlib.decompressobj(zdict=self._dictionary).decompress(state)
            self._ale.restoreState(ale_py.ALEState(serialized))
            return self._capture(self._ale.act(self._actions[action]))

    def _capture(self, reward: float) -> Moment:
        """Call this straight after a step: restoring a state leaves the screen stale."""
        compressor = zlib.compressobj(level=1, zdict=self._dictionary)
        state = compressor.compress(self._ale.cloneState().serialize()) + compressor.flush()
        field = grey_field(self._ale.getScreenRGB(), self._side)
        positions = np.flatnonzero(field != self._background)
        sprites = np.array([positions, field.take(positions)], np.uint16)
        coordinates = self._ale.getRAM()[list(COORDINATES.values())]
        return Moment(state, float(reward), coordinates, sprites)


@cache
def shared_emulator(side: int) -> Emulator:
    """The emulator that every game of this size in this process uses."""
    emulator = Emulator(side)
    atexit.register(emulator.close)
    return emulator
