"""What can be set in a simulator, by name."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from gymnasium.envs.classic_control import CartPoleEnv

from regret._environments.traits import Env

_MUJOCO_ARRAYS = {
    "gravity": lambda model: [model.opt.gravity],
    "mass": lambda model: [model.body_mass, model.body_inertia],
    "friction": lambda model: [model.geom_friction, model.pair_friction],
    "damping": lambda model: [model.dof_damping, model.tendon_damping],
}
_STANDARD_FACTORS: Mapping[str, Mapping[str, float]] = {
    "CartPoleEnv": {"length": 4},
    "AcrobotEnv": {"LINK_MASS_1": 2, "LINK_MASS_2": 2},
    "MountainCarEnv": {"force": 0.5},
    "Continuous_MountainCarEnv": {"power": 0.5},
    "PendulumEnv": {"m": 2},
    "LunarLander": {"gravity": 1.5},
    "BipedalWalker": {"gravity": 2},
}


class Knob(NamedTuple):
    own: object
    """Its value before the shift."""
    turn: Callable[[Any], None]
    least: float = -float("inf")
    derived: bool = False
    """Whether turning another knob sets this one too."""


def knobs_of(core: Env) -> dict[str, Knob]:
    """The attributes that hold a number, a flag or text, and what its physics engine offers."""
    knobs = {}
    for name in dir(core):
        value = inspect.getattr_static(core, name, None)  # A property may do anything when read.
        if isinstance(value, property) and value.fset and not hasattr(Env, name):
            value = getattr(core, name, None)
        if isinstance(value, Real | str) and not name.startswith("__"):
            knobs[name] = Knob(value, partial(setattr, core, name))
    if isinstance(core, CartPoleEnv):
        for name in ("masscart", "masspole", "length"):
            knobs[name] = knobs[name]._replace(turn=partial(_set_in_cartpole, core, name))
        for name in ("total_mass", "polemass_length"):
            knobs[name] = knobs[name]._replace(derived=True)
    world: Any = getattr(core, "world", None)
    if type(world).__name__ == "b2World" and "gravity" not in knobs:
        knobs["gravity"] = Knob(world.gravity[1], lambda g: setattr(world, "gravity", (0, g)))
    if (model := _mujoco_model(core)) is not None:
        knobs |= {name: Knob(1, _Scaling(model, name), 0) for name in _MUJOCO_ARRAYS}
    return knobs


def standard_factors(core: Env) -> Mapping[str, float]:
    """What a severity of 1 multiplies, when the user names nothing."""
    if _mujoco_model(core) is not None:
        return {"mass": 2}
    ours = [
        kind.__name__ for kind in type(core).__mro__ if kind.__module__.startswith("gymnasium.")
    ]
    return next((_STANDARD_FACTORS[name] for name in ours if name in _STANDARD_FACTORS), {})


def _set_in_cartpole(core: CartPoleEnv, name: str, value: float) -> None:
    """CartPole works these two out once, and would else follow no consistent physics."""
    setattr(core, name, value)
    if name != "length":
        core.total_mass = core.masspole + core.masscart
    if name != "masscart":
        core.polemass_length = core.masspole * core.length


def _mujoco_model(core: Env) -> object:
    """That of a Gymnasium task, or of a DeepMind Control task inside its adapter."""
    if (mujoco := sys.modules.get("mujoco")) is None:
        return None
    holder = getattr(getattr(core, "_env", core), "physics", core)
    model = getattr(holder, "model", None)
    model = getattr(model, "ptr", model)
    return model if isinstance(model, mujoco.MjModel) else None


class _Scaling:
    """Sets a quantity throughout a MuJoCo model to a multiple of what it was."""

    def __init__(self, model: Any, name: str) -> None:
        self._model, self._name = model, name
        self._arrays = [(array, array.copy()) for array in _MUJOCO_ARRAYS[name](model)]

    def __call__(self, factor: float) -> None:
        for array, own in self._arrays:
            array[:] = factor * own
        if self._name == "mass":
            mujoco, model = sys.modules["mujoco"], self._model
            # The solver's constants follow the masses. The same call would also move the cameras.
            view = model.stat.extent, model.stat.meansize, model.stat.center.copy()
            mujoco.mj_setConst(model, mujoco.MjData(model))
            model.stat.extent, model.stat.meansize, model.stat.center = view
