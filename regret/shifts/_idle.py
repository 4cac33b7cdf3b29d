"""Which action does nothing, as seen through the wrappers around a simulator."""

from contextlib import ExitStack

import numpy as np
from gymnasium import spaces

from regret._base.types import Array, Floats
from regret._environments.traits import Env, layers
from regret.shifts._actions import ActionShift, middle_and_reach
from regret.shifts._choices import Choices
from regret.shifts._trial import undisturbed

# By the class that defines `step`, since a subclass with its own may number the actions anew.
_IDLE = {
    "AcrobotEnv": 1,
    "CarRacing": 0,
    "FullPong": 0,
    "LunarLander": 0,
    "MiniGridEnv": 6,
    "MountainCarEnv": 1,
    "OnePointPong": 0,
    "Procgen": 4,
}


def idle_option(env: Env, choices: Choices) -> int | None:
    """The option that does nothing when every entry of an action picks it; None if unknown."""
    if (idle := _simulator_idle(env.unwrapped)) is None:
        return None
    options = range(choices.counts.min())
    actions = (choices.action(np.full_like(choices.counts, option)) for option in options)
    fits = [_is_near(_arriving(env, action), idle) for action in actions]
    return fits.index(True) if any(fits) and not all(fits) else None


def idle_motors(env: Env, space: spaces.Box) -> Floats | None:
    """The action that reaches the simulator as zeros, solved for as if the wrappers were affine."""
    if not isinstance(env.unwrapped.action_space, spaces.Box):
        return None
    if (idle := _simulator_idle(env.unwrapped)) is None:
        return None

    def arriving(action: Array) -> Floats:
        legal = action.reshape(space.shape).clip(space.low, space.high).astype(space.dtype)
        return _arriving(env, legal)

    action = np.zeros(space.low.size)
    if not _is_near(arriving(action), idle):
        middle, reach = map(np.ravel, middle_and_reach(space))
        origin, moves = arriving(middle), np.diag(reach / 2)
        effects = np.nan_to_num([arriving(middle + move) - origin for move in moves])
        action = middle - np.linalg.lstsq(effects.T, origin, rcond=None)[0] @ moves
    found: Floats = action.reshape(space.shape).clip(space.low, space.high)
    return found if _is_near(arriving(found), idle) else None


def _simulator_idle(core: Env) -> Array | None:
    space = core.action_space
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return np.zeros(np.prod(space.shape, dtype=int))
    meanings: list[str] = getattr(core, "get_action_meanings", list)()
    if "NOOP" in meanings:
        return np.array([meanings.index("NOOP")])
    idle = _IDLE.get(type(core).step.__qualname__.partition(".")[0])
    return None if idle is None else np.array([idle])


class _Arrived(BaseException):
    pass


def _arriving(env: Env, action: object) -> Floats:
    """What the simulator is asked to do, without the shifts that act late or at random."""
    core = env.unwrapped

    def stop(action: object) -> None:
        raise _Arrived(action)

    with undisturbed(env), ExitStack() as undo:
        for layer in layers(env):
            if isinstance(layer, ActionShift) and not layer.memoryless:
                undo.callback(setattr, layer, "changes", layer.changes)
                layer.changes = frozenset()
        env.reset(seed=0)
        undo.callback(vars(core).update, {k: v for k, v in vars(core).items() if k == "step"})
        undo.callback(vars(core).pop, "step")
        vars(core)["step"] = stop
        try:
            env.step(action)
        except _Arrived as arrived:
            return np.ravel(arrived.args[0]).astype(float)
    return np.array([np.nan])


def _is_near(action: Floats, idle: Array) -> bool:
    return action.shape == idle.shape and np.allclose(action, idle, atol=1e-5)
