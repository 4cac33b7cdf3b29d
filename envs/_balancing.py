"""Gymnasium's balancing tasks pay 1 a step, so an agent that never falls cannot be bettered."""

from regret._environments.stock import is_stock
from regret._environments.traits import Env, Traits

_TASKS = (
    "gymnasium.envs.classic_control.cartpole",
    "gymnasium.envs.mujoco.inverted_pendulum_v4",
    "gymnasium.envs.mujoco.inverted_pendulum_v5",
)


def adapt(env: Env) -> None:
    if type(env).__module__ in _TASKS and is_stock(env):
        most = 0.0 if getattr(env, "_sutton_barto_reward", False) else 1.0
        vars(env).setdefault("regret_traits", Traits(max_reward=most))
