"""Gymnasium's toy-text environments are finite: their whole state is the integer `s`."""

from functools import partial

from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from regret._environments.traits import Env, Traits


def adapt(env: Env) -> None:
    stock = type(env) in (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
    if stock and not getattr(env, "fickle_passenger", False):
        vars(env).update(
            regret_traits=Traits(finite=True),
            get_state=partial(getattr, env, "s"),
            set_state=partial(setattr, env, "s"),
        )
