"""What is known about Minigrid: its state, its clock, how to draw it, and how to step it faster."""

import itertools
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj
from minigrid.envs.babyai.core.roomgrid_level import RoomGridLevel
from minigrid.envs.distshift import DistShiftEnv
from minigrid.envs.doorkey import DoorKeyEnv
from minigrid.envs.empty import EmptyEnv
from minigrid.envs.lavagap import LavaGapEnv
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray

from regret._base.settings import PPO, Network, Preset
from regret._base.types import Array, Json
from regret._environments.traits import Traits

Cell = tuple[int, int, int] | None
State = tuple[tuple[Cell, ...], tuple[int, int], int, Cell]

CHANNEL_MAXIMA = (10, 5, 2)
"""The largest object, colour and state index. The space claims 255."""

# These keep Minigrid's own `step`, and hold nothing that a cell's three numbers leave out.
_FINITE = (DistShiftEnv, DoorKeyEnv, EmptyEnv, LavaGapEnv)

_PAPER = Preset(
    network=Network(encoder="grid", divisor=CHANNEL_MAXIMA),
    learner=PPO(),
    steps=6_400_000,
    head_steps=6_400_000,
    episodes=1024,
)
# Lava and the goal differ by one index, so views need the scaler to look unlike. With less entropy,
# an agent that lava has stopped a few times gives up walking.
_STANDARD = Preset(
    network=_PAPER.network,
    learner=PPO(envs=32, epochs=4, minibatches=4, shuffle=True, entropy_scale=0.05),
    steps=400_000,
    head_steps=300_000,
    episodes=128,
)
_QUICK = replace(_STANDARD, steps=8_192, head_steps=8_192, episodes=16)

_VIEWS: dict[tuple[object, ...], NDArray[np.uint8]] = {}
_MAX_VIEWS = 50_000


def traits(
    env: MiniGridEnv,
    *,
    presets: Mapping[str, Preset],
    finite: bool = False,
    optimal: float | None = None,
    worst: float | None = None,
) -> Traits:
    return Traits(
        max_steps=env.max_steps,
        reward_scale=partial(_reward_scale, env.max_steps),
        observation_key="image",
        draw=draw,
        presets=presets,
        finite=finite,
        optimal=optimal,
        worst=worst,
    )


def adapt(env: Any) -> None:
    if not issubclass(type(env), MiniGridEnv):
        return
    own_sight = ("gen_obs", "gen_obs_grid", "get_view_exts")
    unchanged = all(getattr(type(env), name) is getattr(MiniGridEnv, name) for name in own_sight)
    if unchanged and type(env).__module__.startswith(("minigrid.", "regret.")):
        env.gen_obs = partial(_remembered_observation, env)
    if type(env).__module__.startswith("minigrid.") and isinstance(env, RoomGridLevel):
        vars(env)["_gen_grid"] = partial(_generate_quietly, env)
    if hasattr(env, "regret_traits"):
        return
    finite = type(env) in _FINITE
    presets = {"quick": _QUICK, "standard": _STANDARD, "paper": _PAPER}
    env.regret_traits = traits(env, finite=finite, worst=0.0 if finite else None, presets=presets)
    if finite:
        env.get_state, env.set_state = partial(get_state, env), partial(set_state, env)
        env.place_obj = partial(_place_in_one_draw, env)


def get_state(env: Any) -> State:
    """The grid, the agent and its inventory. Minigrid's own `hash` leaves out the inventory."""
    cells = tuple([cell and cell.encode() for cell in env.grid.grid])
    x, y = env.agent_pos
    return cells, (int(x), int(y)), int(env.agent_dir), env.carrying and env.carrying.encode()


def set_state(env: Any, state: State) -> None:
    cells, env.agent_pos, env.agent_dir, carried = state
    env.grid.grid = [cell and WorldObj.decode(*cell) for cell in cells]
    env.carrying, env.step_count = carried and WorldObj.decode(*carried), 0


def draw(view: Array) -> NDArray[np.uint8] | None:
    """The agent's view in Minigrid's own tiles, if it still is one."""
    limits = (len(OBJECT_TO_IDX), len(COLOR_TO_IDX), 3)
    if view.shape[2:] != (3,) or (view % 1).any() or view.min() < 0 or (view >= limits).any():
        return None
    grid, visible = Grid.decode(view.astype(np.uint8))
    agent = (grid.width // 2, grid.height - 1)
    return np.asarray(grid.render(32, agent, agent_dir=3, highlight_mask=visible), np.uint8)


def _reward_scale(max_steps: int, step: int) -> float:
    return 1 - 0.9 * (step + 1) / max_steps


def _remembered_observation(env: MiniGridEnv) -> Json:
    """`gen_obs`, which is nine tenths of a step's cost, computed once for each state."""
    cells, *agent = get_state(env)
    grid = bytes(itertools.chain.from_iterable([cell or (0, 0, 0) for cell in cells]))
    key = (grid, *agent, env.width, env.agent_view_size, env.see_through_walls)
    if key not in _VIEWS:
        if len(_VIEWS) >= _MAX_VIEWS:
            _VIEWS.clear()
        _VIEWS[key] = MiniGridEnv.gen_obs(env)["image"]
    return {"image": _VIEWS[key].copy(), "direction": env.agent_dir, "mission": env.mission}


def _generate_quietly(env: RoomGridLevel, width: int, height: int) -> None:
    """BabyAI prints a line for each layout that it rejects, which is thousands in a training."""
    with redirect_stdout(StringIO()):
        type(env)._gen_grid(env, width, height)


def _place_in_one_draw(
    env: MiniGridEnv,
    obj: WorldObj | None,
    top: Any = None,
    size: Any = None,
    **rest: Any,
) -> object:
    """`place_obj` retries until it hits a free cell, which a search cannot enumerate.

    One uniform draw among the free cells is distributed alike. Real episodes keep the original.
    """
    if isinstance(env.np_random, np.random.Generator) or rest.get("reject_fn"):
        return MiniGridEnv.place_obj(env, obj, top, size, **rest)
    (left, upper), (width, height) = top or (0, 0), size or (env.width, env.height)
    free = [
        (x, y)
        for x in range(left, min(left + width, env.width))
        for y in range(upper, min(upper + height, env.height))
        if env.grid.get(x, y) is None and (x, y) != tuple(env.agent_pos)
    ]
    return MiniGridEnv.place_obj(env, obj, env._rand_elem(free), (1, 1))
