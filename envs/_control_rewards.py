"""Cartpole's smooth reward on plain numbers. The suite's own costs twice as much as the physics."""

from collections.abc import Callable
from typing import Any


def _cartpole(physics: Any) -> float:
    data = physics.data
    upright = (1 + data.xmat.item(-1)) / 2
    gentle = 1 - min(data.ctrl.item(0) ** 2, 1) / 5
    slow, centred = _near_zero(data.qvel.item(1), 5), _near_zero(data.qpos.item(0), 2)
    return float(upright * gentle * slow * centred)


def _near_zero(value: float, margin: float) -> float:
    """Between ½ and 1, by a bell curve that falls to a tenth at `margin`."""
    return float(1 + 0.1 ** ((value / margin) ** 2)) / 2


FAST_REWARDS: dict[tuple[str, str], Callable[..., float]] = {
    ("cartpole", "balance"): _cartpole,
    ("cartpole", "swingup"): _cartpole,
}
