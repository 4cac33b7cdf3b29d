"""Minigrid's 7×7 view of a grid that holds only walls and a goal, without its cell objects."""

from functools import cache, lru_cache

import numpy as np
from minigrid.core.constants import DIR_TO_VEC
from minigrid.core.grid import Grid
from minigrid.core.world_object import Goal, Wall
from numpy.typing import NDArray

_SIDE, _REACH, _MIDDLE = 7, 6, 3
_UNSEEN, _EMPTY, _WALL, _GOAL = range(4)
_CODES = np.array([(0, 0, 0), (1, 0, 0), Wall().encode(), Goal().encode()], np.uint8)
_KINDS = {type(None): _EMPTY, Wall: _WALL, Goal: _GOAL}
_BITS = 1 << np.arange(_SIDE)


class Floor:
    """One layout, with enough wall around it for any view."""

    def __init__(self, grid: Grid) -> None:
        self._width = grid.width + 2 * _REACH
        cells = np.array([_KINDS[type(cell)] for cell in grid.grid]).reshape(grid.height, -1)
        kinds = np.full((grid.height + 2 * _REACH, self._width), _WALL, np.uint8)
        kinds[_REACH:-_REACH, _REACH:-_REACH] = cells
        self._kinds = kinds.ravel()

    def view(self, x: int, y: int, heading: int) -> NDArray[np.uint8]:
        window = self._kinds.take(_window(self._width, x, y, heading))
        return _seen(window.tobytes()).copy()


@cache
def _window(width: int, x: int, y: int, heading: int) -> NDArray[np.intp]:
    """Where each cell of the view lies on the floor, [across, far to near]."""
    (dx, dy), (across, down) = DIR_TO_VEC[heading], np.indices((_SIDE, _SIDE))
    ahead, right = _REACH - down, across - _MIDDLE
    columns, rows = x + dx * ahead - dy * right, y + dy * ahead + dx * right
    return np.asarray((rows + _REACH) * width + columns + _REACH)


@lru_cache(maxsize=200_000)
def _seen(window: bytes) -> NDArray[np.uint8]:
    """Light starts at the agent, and spreads sideways and forwards from each cell it can pass."""
    kinds = np.frombuffer(window, np.uint8).reshape(_SIDE, _SIDE)
    entering, lit_rows = 1 << _MIDDLE, list[int]()
    for clear in reversed((_BITS @ (kinds != _WALL)).tolist()):
        lit, entering = _light_row(entering, clear)
        lit_rows.insert(0, lit)
    visible = np.where(_BITS[:, None] & lit_rows, kinds, _UNSEEN)
    visible[_MIDDLE, _REACH] = _EMPTY  # This cell shows what the agent carries.
    return _CODES.take(visible, axis=0)


@cache
def _light_row(lit: int, clear: int) -> tuple[int, int]:
    """The lit cells of a row, and those that it lights in the next, as bits."""
    passing = lit & clear
    spread = (passing | passing << 1 | passing >> 1) % (1 << _SIDE)
    return (lit, spread) if lit | spread == lit else _light_row(lit | spread, clear)
