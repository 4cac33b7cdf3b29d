"""A control step on MuJoCo's own arrays, without the suite's Python around it."""

import importlib
from collections.abc import Callable
from typing import Any

from regret._base.types import Array
from regret._environments.stock import is_stock


def advance_of(env: Any) -> Callable[[Array], None]:
    """One control step, after which all that derives from positions and speeds is up to date."""
    mujoco, task, physics = importlib.import_module("mujoco"), env.task, env.physics
    model, data, controls = physics.model.ptr, physics.data.ptr, physics.data.ctrl
    substeps = round(env.control_timestep() / physics.timestep())

    def by_the_suite(action: Array) -> None:
        task.before_step(action, physics)
        physics.step(substeps)
        task.after_step(physics)

    def in_halves(action: Array) -> None:
        controls[:] = action
        mujoco.mj_step2(model, data)  # The first half of this step ended the last.
        if substeps > 1:
            mujoco.mj_step(model, data, substeps - 1)
        mujoco.mj_step1(model, data)

    def by_runge_kutta(action: Array) -> None:
        controls[:] = action
        mujoco.mj_step(model, data, substeps)
        mujoco.mj_step1(model, data)

    own_steps = {"before_step", "after_step"} & vars(type(task)).keys()
    if own_steps or not (is_stock(task) and is_stock(physics)):
        return by_the_suite
    return by_runge_kutta if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else in_halves
