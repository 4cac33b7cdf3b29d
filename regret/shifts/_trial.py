"""Random play while a shift is built, which is the same in every process and every copy."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from regret._base.seeding import seeded
from regret._base.types import Array
from regret._environments.traits import Env, layers
from regret.shifts._choices import Choices, mask_of

_LONGEST_EPISODE = 128  # Some entries, such as a goal, vary only between episodes.
_GENERATORS = ("_np_random", "_np_random_seed", "_rng")


@contextmanager
def undisturbed(env: Env) -> Iterator[None]:
    """Seed the global generators, and afterwards put back those and the environment's own."""
    kept = [
        (layer, name, getattr(layer, name))
        for layer in layers(env)
        for name in _GENERATORS
        if hasattr(layer, name)
    ]
    try:
        with seeded(0, "shift"):
            yield
    finally:
        for layer, name, value in kept:
            setattr(layer, name, value)


def random_play(
    env: Env, steps: int, hold: float = 0, longest: int = _LONGEST_EPISODE
) -> Iterator[tuple[Array, float, bool]]:
    """Each observation, with its reward and whether the episode ended.

    Args:
        hold: The chance of repeating an action, which reaches states further from the start.
        longest: The steps after which a new episode starts anyway.
    """
    space, rng = copy.deepcopy(env.action_space), np.random.default_rng(0)
    space.seed(0)
    choices, episodes, left, action = Choices.of(space), 0, 0, space.sample()
    for _ in range(steps):
        if not left:
            observation, info = env.reset(seed=episodes)
            episodes, left = episodes + 1, longest
            yield observation, 0.0, False
        if choices is not None and (mask := mask_of(env, info)) is not None:
            action = choices.action(choices.random(rng, choices.flags(mask)))
        elif rng.random() >= hold:
            action = space.sample()
        observation, reward, terminated, truncated, info = env.step(action)
        left = 0 if terminated or truncated else left - 1
        yield observation, np.asarray(reward).item(), bool(terminated or truncated)
