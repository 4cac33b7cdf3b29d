"""The paper's key-door maze (section 5.1)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gymnasium import spaces
from minigrid.core.actions import Actions
from minigrid.core.constants import COLOR_NAMES
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Door, Goal, Key
from minigrid.minigrid_env import MiniGridEnv

from regret._base.errors import InputError
from regret._base.settings import PPO, Network, Preset, check_choice
from regret._environments.traits import Traits
from regret.envs import _minigrid

PARTITION = 2
DOOR_ROWS = {"north": 1, "center": 2, "south": 3}

_ACTIONS = (Actions.left, Actions.right, Actions.forward, Actions.pickup, Actions.toggle)
_PAPER = Preset(
    network=Network(encoder="grid", scaler=False, divisor=_minigrid.CHANNEL_MAXIMA),
    learner=PPO(),
    steps=3_200_000,
    head_steps=3_200_000,
    episodes=1024,
)
# With the paper's entropy bonus and so short a budget, some seeds give up on one of the doors.
_STANDARD = replace(
    _PAPER,
    learner=PPO(minibatches=1, learning_rate=2e-3, entropy_scale=0.05),
    steps=600_000,
    head_steps=400_000,
    episodes=256,
)
_PRESETS = {
    "quick": replace(_STANDARD, steps=32_768, head_steps=16_384, episodes=32),
    "standard": _STANDARD,
    "paper": _PAPER,
}


def _mission() -> str:
    return "use the key to open the door, then reach the goal"


class KeyDoor(MiniGridEnv):
    """A 3×3 room split by a wall with a locked door: take the key, open it, reach the goal.

    The actions are left, right, forward, pick up and toggle.

    Args:
        pairs: The (colour, door) mazes, drawn uniformly. The door is `north`, `center` or `south`.
            By default the colour gives the door away, as in the paper's training environment.
    """

    def __init__(
        self,
        pairs: Sequence[Sequence[str]] = (("red", "north"), ("green", "center"), ("blue", "south")),
        max_steps: int = 100,
        **minigrid_options: Any,
    ) -> None:
        if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise InputError(f"pairs must be a list like [('red', 'north')], not {pairs!r}.")
        for color, door in pairs:
            check_choice("colour", color, COLOR_NAMES)
            check_choice("door", door, DOOR_ROWS)
        self.pairs = [(color, door) for color, door in pairs]
        options = {"see_through_walls": True, **minigrid_options}
        super().__init__(MissionSpace(_mission), grid_size=5, max_steps=max_steps, **options)
        self.action_space = spaces.Discrete(len(_ACTIONS))

    @property
    def regret_traits(self) -> Traits:
        return _minigrid.traits(self, finite=True, worst=0.0, presets=_PRESETS)

    def step(self, action: Any) -> Any:
        return super().step(_ACTIONS[action])

    def get_state(self) -> _minigrid.State:
        return _minigrid.get_state(self)

    def set_state(self, state: _minigrid.State) -> None:
        _minigrid.set_state(self, state)

    def _gen_grid(self, width: int, height: int) -> None:
        color, door = self._rand_elem(self.pairs)
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.grid.vert_wall(PARTITION, 0)
        self.put_obj(Door(color, is_locked=True), PARTITION, DOOR_ROWS[door])
        self.put_obj(Key(color), 1, 1)
        self.put_obj(Goal(), 3, 3)
        self.agent_pos, self.agent_dir = (1, 3), 3
