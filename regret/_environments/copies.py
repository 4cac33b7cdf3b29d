"""Do copies of an environment play separate episodes, each fixed by its reset seed?"""

import hashlib
import math
import pickle
import random
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Self

import gymnasium as gym
import numpy as np

from regret._base.errors import InputError, describe
from regret._base.seeding import seeded
from regret._base.types import Array
from regret._environments.shift import Shift
from regret._environments.stepping import Stepper
from regret._environments.traits import Env, layers

STEPS = 32
_KEPT_NUMBERS, _FEWEST_KEPT = 2**24, 4
_OTHER_SEED = 1_000


class Play:
    """Random play from a reset seed, the same for every copy that behaves alike."""

    def __init__(self, env: Env, label: str, seed: int = 0) -> None:
        self.stepper, self._rng = Stepper(env, label, limit=math.inf), np.random.default_rng(0)
        self.observations: list[Array] = []
        """The first `STEPS`, or fewer where they are large."""
        self.rewards: list[float] = []
        self.ended, self.masked, self._hash = False, False, hashlib.sha256()
        self._seed = seed
        self._record(self.stepper.reset(seed), 0.0)

    def step(self, *, record: bool = False) -> bool:
        """Take one random action, and say whether it ended the episode."""
        action = self.stepper.actions.random(self._rng, self.stepper.mask)
        observation, reward, *ends = self.stepper.step(action)
        if any(ends):
            observation, self.ended = self.stepper.reset(self._seed + len(self.rewards)), True
        if record:
            self._record(observation, reward)
        return any(ends)

    def until(self, steps: int) -> Self:
        while len(self.rewards) < steps:
            self.step(record=True)
        return self

    @property
    def behaviour(self) -> str:
        return self._hash.hexdigest()

    def resembles(self, other: "Play") -> bool:
        """At first, and up to the rounding that physics engines carry between episodes."""
        ours, theirs = (
            [*play.observations, np.array(play.rewards[:STEPS])] for play in (self, other)
        )
        return all(
            np.array_equal(a, b) or np.allclose(a, b, rtol=1e-2, atol=1e-3)
            for a, b in zip(ours, theirs, strict=True)
        )

    def _record(self, observation: Array, reward: float) -> None:
        self._hash.update(observation.tobytes() + np.float64(reward).tobytes())
        self.rewards.append(reward)
        self.masked |= self.stepper.mask is not None
        affordable = max(_FEWEST_KEPT, _KEPT_NUMBERS // max(observation.size, 1))
        if len(self.observations) < min(STEPS, affordable):
            self.observations.append(observation)


class NotSideBySide(InputError):
    """Copies of an environment cannot play at once, though one copy can play episodes in turn."""


class Agreement(Enum):
    """How a second play compares with the first. Each value is the warning that it earns."""

    SAME = ""
    UNREPEATABLE = (
        "{} gives different episodes for the same reset seed, so these numbers will not repeat, "
        "and copies that share a simulator cannot be told. Draw its random numbers from "
        "self.np_random."
    )
    CARRIED_OVER = (
        "An episode of {} depends on those before it as well as on its reset seed, so these "
        "numbers may differ with the number of copies. Carry nothing from one episode to the next."
    )


def compare(play: Play, build: Callable[[], Env]) -> Agreement:
    """Play a new copy, and halfway through it the used one again, which shows what they share.

    `play` must have run under `seeded(0, "play")`.
    """
    env, label = play.stepper.env, play.stepper.label
    try:
        second = build()
    except Exception as error:
        raise NotSideBySide(
            f"A second copy of {label} cannot be built ({describe(error)}), and training needs "
            "several at once. Give each instance a simulator that it shares with no other."
        ) from error
    if second.unwrapped is env.unwrapped:
        raise NotSideBySide(
            f"{label} returns the same environment each time, so copies would share it and step "
            "one another's episodes. Build a new one in every call, as in "
            'lambda: gym.make("CartPole-v1").'
        )

    def replayed(copy: Env, steps: int, seed: int = 0) -> Play:
        with seeded(seed, "play"):
            return Play(copy, label, seed).until(steps)

    with seeded(0, "play"):
        interrupted = Play(second, label).until(STEPS // 2)
        again = replayed(env, STEPS + 1)  # A prime number of steps on, so that no cycle hides it.
        interrupted.until(len(play.rewards))
    if interrupted.behaviour != play.behaviour:
        alone = replayed(build(), len(play.rewards)).behaviour == play.behaviour
        if not (alone or _simulators(env) & _simulators(second)):
            return Agreement.UNREPEATABLE
        raise NotSideBySide(
            f"Copies of {label} share their state: playing one changed the episode of another, "
            "and training needs several at once. Give each instance a simulator of its own, and "
            "keep nothing that changes in a class attribute, a default argument or a global."
        )
    if again.resembles(play):
        return Agreement.SAME
    if replayed(build(), len(play.rewards), seed=_OTHER_SEED).behaviour != play.behaviour:
        return Agreement.CARRIED_OVER
    raise NotSideBySide(
        f"The reset seed has no effect in {label}: every new copy plays the same series of "
        "episodes, so copies side by side would play identical episodes. Call "
        "super().reset(seed=seed) and draw from self.np_random, not from a generator seeded in "
        "__init__ or from a counter of levels."
    )


def _simulators(env: Env) -> set[int]:
    """The identities of the environments that it holds as attributes."""
    held = (*vars(env.unwrapped).values(), *vars(type(env.unwrapped)).values())
    return {id(each.unwrapped) for each in held if isinstance(each, gym.Env)}


def seed_warnings(env: Env, label: str) -> Iterator[str]:
    """For an environment that has been played: whether `reset` puts in a seed of its own."""
    drawn = {key for key, generator in _generators(env).items() if _was_drawn_from(generator)}
    first = _restarted(env, 1, drawn)
    if first and first & _restarted(env, 2, drawn):
        yield (
            f"{label} ignores the seed given to reset and uses a fixed one, so all its episodes "
            "draw identical random numbers. Unless one fixed episode is the task, call "
            "super().reset(seed=seed) and draw from self.np_random."
        )


def _restarted(env: Env, seed: int, drawn: set[tuple[int, str]]) -> set[bytes]:
    """The states of the global generators that a reset moves, and of the own ones it replaces."""
    with seeded(seed, "restart"):
        old, old_global = _generators(env), _global_states()
        env.reset(seed=seed)
        new = _generators(env)
        replaced = [new[key] for key in drawn & new.keys() if new[key] is not old[key]]
        states = {pickle.dumps(generator.bit_generator.state) for generator in replaced}
        return states | (_global_states() - old_global)


def _global_states() -> set[bytes]:
    return {pickle.dumps(np.random.get_state()), pickle.dumps(random.getstate())}


def _generators(env: Env) -> dict[tuple[int, str], np.random.Generator]:
    return {
        (depth, name): value
        for depth, layer in enumerate(layers(env))
        for name, value in vars(layer).items()
        if isinstance(value, np.random.Generator) and not isinstance(layer, Shift)
    }


def _was_drawn_from(generator: np.random.Generator) -> bool:
    bits = generator.bit_generator
    seed = bits.seed_seq
    fresh = type(bits)(seed) if isinstance(seed, np.random.SeedSequence) else None
    return fresh is None or pickle.dumps(fresh.state) != pickle.dumps(bits.state)
