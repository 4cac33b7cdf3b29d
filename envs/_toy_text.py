"""Gymnasium's toy-text environments are finite: their whole state is the integer `s`."""

from functools import partial
from typing import Any

from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from regret._environments.traits import Traits


def adapt(env: Any) -> None:
    stock = type(env) in (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
    if stock and not getattr(env, "fickle_passenger", False):
        env.regret_traits = Traits(finite=True)
        env.get_state, env.set_state = partial(getattr, env, "s"), partial(setattr, env, "s")
