"""A control step on MuJoCo's own arrays. The suite's Python costs three times the physics."""

import importlib
import math
from collections.abc import Callable
from typing import Any

from regret._base.types import Array

Reward = Callable[[], float]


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

    if {"before_step", "after_step"} & vars(type(task)).keys():
        return by_the_suite
    return by_runge_kutta if model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else in_halves


def reward_of(env: Any, domain: str, task: str) -> Reward:
    """The latest control step's."""
    data = env.physics.data.ptr
    match domain, task:
        case "cartpole", "balance" | "swingup":
            return _cartpole(data)
        case "cheetah", "run":
            speed = data.sensor("torso_subtreelinvel").data
            return lambda: min(max(speed.item(0) / 10, 0.0), 1.0)
        case "point_mass", _:
            return _point_mass(env.physics.model.ptr, data)
        case "walker", "stand" | "walk" | "run":
            return _walker(data, {"stand": 0, "walk": 1, "run": 8}[task])
    return lambda: float(env.task.get_reward(env.physics))


def _cartpole(data: Any) -> Reward:
    axes, controls, speeds, places = data.xmat, data.ctrl, data.qvel, data.qpos

    def reward() -> float:
        upright = (1 + axes.item(-1)) / 2
        gentle = 1 - min(controls.item(0) ** 2, 1) / 5
        slow, centred = (1 + _bell(speeds.item(1) / 5)) / 2, (1 + _bell(places.item(0) / 2)) / 2
        return float(upright * gentle * slow * centred)

    return reward


def _point_mass(model: Any, data: Any) -> Reward:
    mass, target = data.geom("pointmass").xpos, data.geom("target").xpos
    radius, controls = model.geom("target").size, data.ctrl

    def reward() -> float:
        radii_away = max(math.dist(mass.tolist(), target.tolist()) / radius.item(0) - 1, 0)
        effort = sum(min(each**2, 1) for each in controls.tolist()) / len(controls)
        return float(_bell(radii_away) * (1 - effort / 5))

    return reward


def _walker(data: Any, goal: float) -> Reward:
    torso, speed = data.body("torso"), data.sensor("torso_subtreelinvel").data
    place, axes = torso.xpos, torso.xmat

    def reward() -> float:
        tall, upright = _bell(max(1.2 - place.item(2), 0) / 0.6), (1 + axes.item(-1)) / 2
        moving = min(max(speed.item(0) / goal, 0.0), 1.0) if goal else 1.0
        return float((3 * tall + upright) / 4 * (5 * moving + 1) / 6)

    return reward


def _bell(distance: float) -> float:
    """1 at 0, and a tenth at 1."""
    return float(0.1 ** (distance**2))
