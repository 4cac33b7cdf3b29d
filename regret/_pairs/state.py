"""The true state of an environment, as named numbers. NaN stands for what is absent just now."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from regret._base.errors import InputError, describe
from regret._base.names import label_of
from regret._base.types import Array, Json
from regret._environments.traits import Env

State = dict[str, float]
StateFunction = Callable[[Env], Mapping[str, Any]]
"""A user's own: from the environment to numbers, or arrays of them, by name."""

LARGEST_ENTRY = 128
"""A larger array in an observation or in `info` is taken for a picture, not for variables."""

_CLASSIC_CONTROL = {
    "CartPoleEnv": "cart_position cart_velocity pole_angle pole_angular_velocity",
    "MountainCarEnv": "position velocity",
    "Continuous_MountainCarEnv": "position velocity",
    "PendulumEnv": "cos_angle sin_angle angular_velocity",
    "AcrobotEnv": "cos_angle1 sin_angle1 cos_angle2 sin_angle2 angular_velocity1 angular_velocity2",
    "LunarLander": "x y x_velocity y_velocity angle angular_velocity left_contact right_contact",
}
# Addresses and names from AtariARI (Anand et al., arXiv 1906.08226).
_RAM = {
    "pong": {"ball_x": 49, "ball_y": 54, "player_y": 51, "enemy_y": 50},
    "breakout": {"ball_x": 99, "ball_y": 101, "player_x": 72, "blocks_hit_count": 77},
    "boxing": {"player_x": 32, "player_y": 34, "enemy_x": 33, "enemy_y": 35},
    "space_invaders": {"player_x": 28, "enemies_x": 26, "invaders_left_count": 17},
    "seaquest": {"player_x": 70, "player_y": 97, "player_direction": 86, "oxygen_meter_value": 102},
    "ms_pacman": {"player_x": 10, "player_y": 16}
    | {
        f"enemy_{ghost}_{axis}": first + n
        for n, ghost in enumerate(["sue", "inky", "pinky", "blinky"])
        for axis, first in (("x", 6), ("y", 12))
    },
}
_SCENERY = ("wall", "floor", "lava")


class Witness(gym.Wrapper[Any, Any, Any, Any]):
    """An environment whose true state can be read after any reset or step.

    Args:
        function: The user's way to read it. Left out, what is known of the environment is read.
    """

    def __init__(self, env: Env, function: StateFunction | None = None) -> None:
        super().__init__(env)
        self._function, self._info, self._seen = function, Json(), np.empty(0)
        self._names: set[str] | None = None
        core = env.unwrapped
        self._known = _reader(core)
        for method in ("reset", "step"):
            setattr(core, method, partial(self._noting_observation, getattr(core, method)))

    @property
    def reads_observation(self) -> bool:
        """Whether the observation and `info` stand in for a state of which nothing is known."""
        return self._function is None and self._known is None

    def reset(self, **options: Any) -> Any:
        observation, self._info = self.env.reset(**options)
        return observation, self._info

    def step(self, action: Any) -> Any:
        *outcome, self._info = self.env.step(action)
        return (*outcome, self._info)

    def read(self) -> State:
        if self._function is not None:
            return self._read_with(self._function)
        if self._known is not None:
            return dict(_numbers(self._known(self._seen)))
        seen = self._seen
        info = {name: value for name, value in self._info.items() if name != "action_mask"}
        entries = seen if isinstance(seen, Mapping) else {"observation": seen}
        return dict(_numbers({**entries, **info}, LARGEST_ENTRY))

    def _noting_observation(self, method: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """The simulator's own, beneath every shift; a copy, since a wrapper may work in place."""
        outcome = method(*args, **options)
        self._seen = copy.copy(outcome[0])
        return outcome

    def _read_with(self, function: StateFunction) -> State:
        who = f"The state function {label_of(function)}"
        try:
            returned = function(self.env)
        except Exception as error:
            raise InputError(
                f"{who} failed ({describe(error)}). It gets the environment with its wrappers, "
                "so the simulator's own attributes are on env.unwrapped."
            ) from error
        if not isinstance(returned, Mapping) or not returned:
            raise InputError(
                f"{who} returned {returned!r:.60}, which holds no named numbers. Return a "
                'dictionary such as {"ball_y": 0.3}.'
            )
        for name, value in returned.items():
            if not any(_numbers({name: value})):
                raise InputError(
                    f"{who} returned {value!r:.60} for {name!r}, which is not a number. Number "
                    "the kinds of a category, and return NaN for what is absent."
                )
        state = dict(_numbers(returned))
        self._names = self._names or set(state)
        if changed := sorted(self._names ^ set(state)):
            raise InputError(
                f"{who} changes its keys: {', '.join(changed)} is not always there. Return the "
                "same keys every time, with NaN for what is absent."
            )
        return state


def as_columns(states: Sequence[State]) -> dict[str, Array]:
    names = dict.fromkeys(name for state in states for name in state)
    return {name: np.array([state.get(name, math.nan) for state in states]) for name in names}


def _numbers(
    entries: Mapping[Any, Any], largest: float = math.inf, prefix: str = ""
) -> Iterator[tuple[str, float]]:
    """Every number in nested dictionaries and arrays. Anything else is passed over."""
    for key, value in entries.items():
        name = f"{prefix}{key}"
        if isinstance(value, int | float | np.integer | np.floating | np.bool_):
            yield name, float(value)
        elif isinstance(value, Mapping):
            yield from _numbers(value, largest, f"{name}.")
        elif isinstance(value, list | tuple) and len(value) <= largest:
            yield from _numbers({f"[{n}]": each for n, each in enumerate(value)}, largest, name)
        elif hasattr(value, "tolist") and math.prod(np.shape(value)) <= largest:
            yield from _numbers({name: value.tolist()})


def _reader(core: Any) -> Callable[[Any], Mapping[str, Any]] | None:
    """From the simulator's own observation to its state, for the families that are known."""
    lineage = {each.__name__ for each in type(core).__mro__}
    if hasattr(core, "regret_state"):
        return lambda _: core.regret_state()
    if "MiniGridEnv" in lineage:
        return lambda _: _minigrid(core)
    if "AtariEnv" in lineage:
        return lambda _: _atari(core)
    if hasattr(getattr(core, "data", None), "qpos"):
        return lambda _: _joints(core.model, core.data)
    if hasattr(getattr(core, "physics", None), "named"):  # DeepMind Control.
        return lambda _: _joints(core.physics.model.ptr, core.physics.data.ptr)
    if type(core).__module__.startswith("gymnasium.") and type(core).__name__ in _CLASSIC_CONTROL:
        names = _CLASSIC_CONTROL[type(core).__name__].split()
        return lambda observation: dict(zip(names, observation.tolist(), strict=True))
    return None


def _minigrid(maze: Any) -> State:
    """Of several objects of one kind, the first in reading order."""
    x, y = maze.agent_pos
    state = {"agent_x": x, "agent_y": y, "agent_direction": maze.agent_dir}
    state["carrying"] = maze.carrying is not None
    for index, cell in enumerate(maze.grid.grid):
        if cell is not None and cell.type not in _SCENERY and f"{cell.type}_x" not in state:
            state[f"{cell.type}_y"], state[f"{cell.type}_x"] = divmod(index, maze.width)
            if cell.type == "door":
                state["door_open"] = cell.is_open
    return state


def _atari(game: Any) -> State:
    ram = game.ale.getRAM().tolist()
    if game._game not in _RAM:
        return {f"ram[{address}]": byte for address, byte in enumerate(ram)}
    state = {name: ram[address] for name, address in _RAM[game._game].items()}
    if state.get("ball_y") == 0:  # Out of play.
        state["ball_x"] = state["ball_y"] = math.nan
    return state


def _joints(model: Any, data: Any) -> Json:
    """MuJoCo's positions and velocities, by joint."""
    state = {}
    for joint in map(data.joint, range(model.njnt)):
        for quantity, values in (("position", joint.qpos), ("velocity", joint.qvel)):
            name = f"{joint.name or f'joint{joint.id}'}_{quantity}"
            state[name] = values if len(values) > 1 else values[0]
    return state
