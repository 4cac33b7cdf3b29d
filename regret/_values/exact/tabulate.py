"""A finite environment's table, found by searching the real environment."""

import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from regret._base.errors import describe
from regret._base.seeding import draws_globally, global_state, seeded
from regret._environments.traits import Env, is_memoryless, layers, traits_of
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.search import Search
from regret._values.exact.verify import check_copy, check_play

_COPIES = 4


def tabulate(
    env: Env, make: Callable[[], AbstractContextManager[Env]] | None = None
) -> FiniteModel:
    """Search an environment that declares itself finite, and check the table against real play.

    Args:
        make: Builds further copies, which must all have this table.

    Raises:
        NotFinite: The table cannot be known to be complete.
    """
    _check_declaration(env)
    env.reset(seed=0)
    generators, shared = _other_generators(env), global_state()
    search = Search(env)
    try:
        model = search.run()
    except NotFinite:
        raise
    except Exception as error:
        raise NotFinite(f"searching it failed ({describe(error)})") from error
    finally:
        env.unwrapped.np_random = np.random.default_rng(0)
    # Where a global generator has moved, that may have been another thread's doing.
    if generators != _other_generators(env) or (
        shared != global_state() and draws_globally(lambda: Search(env).run())
    ):
        raise NotFinite("it draws from a generator other than np_random")
    check_play(search, model)
    if make is not None:
        for copy in range(_COPIES):
            with seeded(copy, "copy"), make() as other:
                check_copy(search.continued_in(other), model, copy)
    return model


def _check_declaration(env: Env) -> None:
    if not traits_of(env).finite or not isinstance(env.action_space, spaces.Discrete):
        raise NotFinite("it does not declare itself finite")
    for layer in layers(env):
        if hasattr(layer, "seed_run"):
            raise NotFinite("it changes with the run's seed")
        if layer is not env.unwrapped and not is_memoryless(layer):
            raise NotFinite(f"the wrapper {type(layer).__name__} may hold state or draw at random")


def _other_generators(env: Env) -> list[bytes]:
    """Their states. Spaces have generators too, which `action_space.sample()` draws from."""
    return [
        state
        for layer in layers(env)
        for name, value in vars(layer).items()
        if name != "_np_random"
        for state in _generator_states(value, depth=3)
    ]


def _generator_states(value: object, depth: int) -> Iterator[bytes]:
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        yield pickle.dumps(value)
    elif depth and not isinstance(value, gym.Env):
        parts = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _generator_states(part, depth - 1)
