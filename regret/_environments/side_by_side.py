"""Copies of an environment that step together: one by one, or as one batch where that is equal."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import wrappers
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv

from regret._base.types import Array, Flags, Floats, Indices
from regret._environments.shift import InBatch
from regret._environments.stepping import Stepper
from regret._environments.stock import is_stock, is_stock_class
from regret._environments.traits import Env, layers, step_limit

_FEWEST = 4  # Below this, a batch is no faster.
_AHEAD = 64  # Steps for which a shift's random numbers are drawn at once.
_TRIAL_STEPS = 32
_PASSIVE = (wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.TimeLimit)
_PHYSICS = (
    *("gravity", "masspole", "total_mass", "length", "polemass_length", "force_mag", "tau"),
    *("kinematics_integrator", "theta_threshold_radians", "x_threshold", "_sutton_barto_reward"),
)


class Step(NamedTuple):
    """What followed one action in each slot."""

    observations: list[Array] | Array
    """At the end of an episode, its final observation."""
    rewards: Floats
    terminated: Flags
    truncated: Flags

    @property
    def ended(self) -> list[int]:
        """The slots whose episodes are over. Reset or drop them before the next step."""
        slots: list[int] = (self.terminated | self.truncated).nonzero()[0].tolist()
        return slots


class SideBySide(Protocol):
    @property
    def steps(self) -> Indices:
        """Of each slot's episode, so far."""

    def step(self, actions: Array) -> Step: ...

    def take_over(self, slot: int) -> None:
        """Go on from where the slot's own environment stands, after it was reset or played."""

    def keep(self, slots: list[int]) -> None:
        """Go on with these alone, which become slots 0, 1, ..."""


class OneByOne:
    def __init__(self, envs: Sequence[Stepper]) -> None:
        self._envs = list(envs)

    @property
    def steps(self) -> Indices:
        return np.array([env.steps for env in self._envs])

    def step(self, actions: Array) -> Step:
        given = self._envs[0].actions.for_envs(actions)
        outcomes = [env.play(action) for env, action in zip(self._envs, given, strict=True)]
        shown, *rest = zip(*outcomes, strict=True)
        return Step(list(shown), *map(np.array, rest))

    def take_over(self, slot: int) -> None:
        pass

    def keep(self, slots: list[int]) -> None:
        self._envs = [self._envs[slot] for slot in slots]


class Batched:
    """Gymnasium's vectorised CartPole, with each shift applied to the whole batch.

    Episodes start in the plain environments, so seeds mean what they do there.
    """

    def __init__(self, envs: Sequence[Stepper]) -> None:
        self._envs, self._live = list(envs), np.arange(len(envs))
        limit = min(step_limit(envs[0].env) or np.inf, envs[0].limit)
        self._core = CartPoleVectorEnv(len(envs), int(limit))
        self._core.reset(seed=0)
        vars(self._core).update(_physics(envs[0].env), action_space=_Wired())
        by_layer = zip(*(_shifts(env.env) for env in envs), strict=True)
        self._shifts = [_Shifted([each() for each in copies if each]) for copies in by_layer]
        self._wiring = np.arange(2)
        for shift in self._shifts:
            if (table := shift.first.actions) is not None:
                self._wiring = table[self._wiring]

    @property
    def steps(self) -> Indices:
        return np.asarray(self._core.steps[self._live], np.intp)

    def step(self, actions: Array) -> Step:
        everyone = np.zeros(len(self._envs), np.int64)  # Those that were dropped idle along.
        everyone[self._live] = self._wiring[actions.ravel().astype(np.intp, copy=False)]
        shown, rewards, terminated, truncated, _ = self._core.step(everyone)
        for shift in reversed(self._shifts):
            shown = shift.show(shown)
        step = Step(shown, rewards.astype(float), terminated, truncated & ~terminated)
        if len(self._live) < len(everyone):
            step = Step._make(np.take(part, self._live, 0) for part in step)
        if not (finite := np.isfinite(step.observations)).all():
            column = self._live[finite.all(-1).argmin()]
            self._envs[column].steps = int(self._core.steps[column])
            raise self._envs[column].not_finite("observation")
        return step

    def take_over(self, slot: int) -> None:
        column, core = int(self._live[slot]), self._core
        env = self._envs[column]
        assert core.state is not None
        core.state[:, column] = vars(env.env.unwrapped)["state"]
        core.steps[column], core.prev_done[column] = env.steps, False
        for shift in self._shifts:
            shift.draw_for(column)

    def keep(self, slots: list[int]) -> None:
        self._live = self._live[slots]


class _Wired:
    """A batch's actions come from its wiring. Checking them would take a quarter of each step."""

    def contains(self, actions: Array) -> bool:
        return True


class _Shifted:
    """One shift in all the copies. Each copy's random numbers are drawn some steps ahead."""

    def __init__(self, copies: list[InBatch]) -> None:
        self._copies, self.first, self._used = copies, copies[0], 0
        self._chance = np.zeros((_AHEAD, len(copies), 4))

    def draw_for(self, column: int) -> None:
        if (draw := self._copies[column].draw) is not None:
            self._chance[self._used :, column] = draw(_AHEAD - self._used)

    def show(self, clean: Array) -> Array:
        if self.first.show is None:
            return clean
        if self._used == _AHEAD:
            self._used = 0
            for column in range(len(self._copies)):
                self.draw_for(column)
        self._used += 1
        return self.first.show(clean, self._chance[self._used - 1])


def side_by_side(envs: Sequence[Stepper]) -> SideBySide:
    """Ask for it before the environments are reset, since a trial may play them."""
    return Batched(envs) if len(envs) >= _FEWEST and _are_equal_in_batch(envs) else OneByOne(envs)


def can_batch(env: Stepper) -> bool:
    """By its parts alone."""
    ends = step_limit(env.env) is not None or env.limit < np.inf
    cartpole = type(env.env.unwrapped) is CartPoleEnv and is_stock_class(CartPoleVectorEnv)
    return cartpole and ends and all(map(is_stock, layers(env.env))) and all(_shifts(env.env))


@functools.cache
def _rounds_alike() -> bool:
    """CartPole falls chaotically, so the last bit of a vectorised sine could change a return."""
    angles = np.linspace(-0.3, 0.3, 1001)
    return all(each(angles).tolist() == list(map(each, angles)) for each in (np.sin, np.cos))


_TRIED = WeakKeyDictionary[Stepper, tuple[int, bool]]()


def _are_equal_in_batch(envs: Sequence[Stepper]) -> bool:
    """A trial, since Gymnasium does not promise it and a factory's copies may differ."""
    count, equal = _TRIED.get(envs[0], (0, _rounds_alike()))
    if equal and count < len(envs):
        equal = all(map(can_batch, envs)) and len({_outline(env.env) for env in envs}) == 1
        few = envs[:_FEWEST]
        equal = equal and (count > 0 or _trial(Batched, few) == _trial(OneByOne, few))
        _TRIED[envs[0]] = len(envs), equal
    return equal


def _trial(kind: Callable[[Sequence[Stepper]], SideBySide], envs: Sequence[Stepper]) -> bytes:
    copies, rng, ended = kind(envs), np.random.default_rng(0), list(range(len(envs)))
    seen = list[bytes]()
    for _ in range(_TRIAL_STEPS):
        for slot in ended:
            envs[slot].reset(len(seen) + slot)
            copies.take_over(slot)
        ended = (step := copies.step(rng.integers(2, size=len(envs)))).ended
        seen += (np.array(part).tobytes() for part in step)
    return b"".join(seen)


def _outline(env: Env) -> tuple[object, ...]:
    """All that a batch takes from its first copy alone."""
    sample = np.linspace(0.01, 0.99, 256).reshape(-1, 4)
    shifts = (each() for each in _shifts(env) if each)
    effects = (shift.show(sample, sample) if shift.show else shift.actions for shift in shifts)
    return (
        *(each if each is None else each.tobytes() for each in effects),
        *_physics(env).values(),
        step_limit(env),
    )


def _physics(env: Env) -> dict[str, object]:
    return {name: getattr(env.unwrapped, name, None) for name in _PHYSICS}


def _shifts(env: Env) -> list[Callable[[], InBatch] | None]:
    """From the outside in; None for a wrapper that cannot act on a batch, as a subclass cannot."""
    *around, _ = layers(env)
    return [
        getattr(layer, "_in_batch", None) if "_in_batch" in vars(type(layer)) else None
        for layer in around
        if type(layer) not in _PASSIVE
    ]
