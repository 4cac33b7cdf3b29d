"""Prefilters on Minigrid's [..., H, W, 3] cells of (object, colour, state)."""

from typing import Any

import gymnasium as gym
import torch
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._base.types import Array
from regret._environments.traits import Env
from regret.envs._key_door import DOOR_ROWS, PARTITION, KeyDoor

KEY, DOOR, WALL = (OBJECT_TO_IDX[name] for name in ("key", "door", "wall"))
GREY = COLOR_TO_IDX["grey"]


class HideColors(nn.Module):
    """Paint keys and doors grey, the carried key included."""

    def forward(self, grid: Tensor) -> Tensor:
        kind, color, state = _channels(grid, self)
        color = torch.where((kind == KEY) | (kind == DOOR), GREY, color)
        return torch.stack([kind, color, state], -1)


class HideDoor(nn.Module):
    """Show a copy of the door in every cell of the key-door maze's partition.

    Args:
        released: Follow the authors' released code instead of the paper's text: the partition
            becomes a plain wall, and the agent's own cell carries the door's state.
    """

    def __init__(self, released: bool = False) -> None:
        super().__init__()
        self.released = released

    def wrap(self, env: Env) -> Env:
        """The door's state is needed even when it is out of view, so this acts on the maze."""
        return _HiddenDoor(env, self.released)

    def forward(self, grid: Tensor) -> Tensor:
        return grid


class Blind(HideColors, HideDoor):
    """HideDoor and HideColors together."""


class OneHot(nn.Module):
    """Give each combination of object, colour and state a channel of its own, 198 in all."""

    def forward(self, grid: Tensor) -> Tensor:
        kind, color, state = _channels(grid, self)
        token = (kind * len(COLOR_TO_IDX) + color) * len(STATE_TO_IDX) + state
        tokens = len(OBJECT_TO_IDX) * len(COLOR_TO_IDX) * len(STATE_TO_IDX)
        return (token[..., None].round() == torch.arange(tokens, device=grid.device)).float()


class _HiddenDoor(gym.ObservationWrapper[Array, object, Array]):
    memoryless = True

    def __init__(self, env: Env, released: bool) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, KeyDoor):
            raise InputError(
                f"HideDoor and Blind need the key-door maze, not {type(env.unwrapped).__name__}. "
                "Use KeyDoorTrain and KeyDoorTest, or another prefilter."
            )
        self.maze: Any = env.unwrapped
        self.released = released

    def observation(self, observation: Array) -> Array:
        view = observation.copy()
        partition = [self.maze.grid.get(PARTITION, row).encode() for row in DOOR_ROWS.values()]
        door = next(cell for cell in partition if cell[0] == DOOR)
        own_cell = (view.shape[0] // 2, view.shape[1] - 1)  # It shows what the agent carries.
        for row in DOOR_ROWS.values():
            cell = self.maze.relative_coords(PARTITION, row)
            if cell is not None and cell != own_cell:
                view[cell] = (WALL, GREY, 0) if self.released else door
        if self.released:
            view[own_cell][2] = door[2]
        return view


def _channels(grid: Tensor, prefilter: nn.Module) -> tuple[Tensor, ...]:
    if grid.ndim < 3 or grid.shape[-1] != 3:
        raise InputError(
            f"{type(prefilter).__name__} takes Minigrid views of shape (H, W, 3), but found "
            f"{tuple(grid.shape[1:])}. Use a Minigrid environment, or another prefilter."
        )
    return grid.unbind(-1)
