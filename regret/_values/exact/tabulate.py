"""A finite environment's table, found by searching the real environment."""

import dataclasses
import pickle
import random
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from numpy.typing import NDArray

from regret._base.errors import describe
from regret._base.seeding import global_state
from regret._environments.traits import Env, is_memoryless, layers, step_limit, traits_of
from regret._values.exact.chance import Script, outcomes
from regret._values.exact.model import MAX_STATES, FiniteModel, NotFinite, distinct_rows

_MAX_SIMULATED = 300_000
_REPLAYED_STEPS = 2_000


class _State(NamedTuple):
    hidden: Hashable
    observation: bytes
    terminated: bool
    truncated: bool


def tabulate(env: Env) -> FiniteModel:
    """Search an environment that declares itself finite, and check the table against real play.

    Raises:
        NotFinite: The table cannot be known to be complete.
    """
    _check_declaration(env)
    env.reset(seed=0)
    generators = _other_generators(env)
    search = _Search(env)
    try:
        model = search.run()
    except NotFinite:
        raise
    except Exception as error:
        raise NotFinite(f"searching it failed ({describe(error)})") from error
    finally:
        env.unwrapped.np_random = np.random.default_rng(0)
    if generators != _other_generators(env):
        raise NotFinite("it draws from a generator other than np_random")
    search.replay(model)
    return model


def _check_declaration(env: Env) -> None:
    if not traits_of(env).finite or not isinstance(env.action_space, spaces.Discrete):
        raise NotFinite("it does not declare itself finite")
    for layer in layers(env):
        if hasattr(layer, "seed_run"):
            raise NotFinite("it changes with the run's seed")
        if layer is not env.unwrapped and not is_memoryless(layer):
            raise NotFinite(f"the wrapper {type(layer).__name__} may hold state or draw at random")


def _other_generators(env: Env) -> tuple[Any, ...]:
    """Their states. Spaces have generators too, which `action_space.sample()` draws from."""
    own = [
        state
        for layer in layers(env)
        for name, value in vars(layer).items()
        if name != "_np_random"
        for state in _generator_states(value, depth=3)
    ]
    return global_state(), own


def _generator_states(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        yield pickle.dumps(value)
    elif depth and not isinstance(value, gym.Env):
        parts = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _generator_states(part, depth - 1)


class _Search:
    def __init__(self, env: Env) -> None:
        assert isinstance(env.action_space, spaces.Discrete)
        self.env, self.horizon = env, step_limit(env)
        self.core: Any = env.unwrapped
        self.actions = [int(env.action_space.start) + a for a in range(env.action_space.n)]
        self.clocks: list[Any] = [
            layer for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)
        ]
        self.places: dict[_State, int] = {}
        self.states: list[_State] = []
        self.observations: list[NDArray[Any]] = []
        self.simulated = 0

    def run(self) -> FiniteModel:
        starts = list(outcomes(self._reset))
        table = []
        for place, state in enumerate(self.states):  # The list grows as states are found.
            if state.terminated or state.truncated:
                table.append([{(place, 0.0): 1.0}] * len(self.actions))
            else:
                table.append([self._expand(state, action) for action in self.actions])
        shape = (len(table), len(self.actions), max(len(cell) for row in table for cell in row))
        successor, probability, reward = np.zeros(shape, np.intp), np.zeros(shape), np.zeros(shape)
        for s, row in enumerate(table):
            for a, cell in enumerate(row):
                for k, (outcome, chance) in enumerate(cell.items()):
                    (successor[s, a, k], reward[s, a, k]), probability[s, a, k] = outcome, chance
        chances, places = zip(*starts, strict=True)
        observations, shows = distinct_rows(np.stack(self.observations))
        if not (np.isfinite(reward).all() and np.isfinite(observations).all()):
            raise NotFinite("it can return a NaN or infinite number")
        model = FiniteModel(
            start=np.bincount(places, chances, len(table)).astype(np.float64),
            successor=successor,
            probability=probability,
            reward=reward,
            terminated=np.array([state.terminated for state in self.states]),
            truncated=np.array([state.truncated for state in self.states]),
            shows=shows,
            observations=observations,
        )
        return self._with_time(model)

    def replay(self, model: FiniteModel) -> None:
        """Play real episodes, and refuse the table if it cannot explain one of their steps."""
        rng, played = np.random.default_rng(0), 0
        while played < _REPLAYED_STEPS:
            place = self.places.get(self._state(self.env.reset(seed=played)[0], False, False), -1)
            explained, ended, t = place >= 0 and model.start[place] > 0, False, 0
            while explained and not ended and t < (model.horizon or _REPLAYED_STEPS):
                action = int(rng.integers(model.actions))
                seen, reward, terminated, truncated, _ = self.env.step(self.actions[action])
                scale = 1.0 if model.reward_scale is None else model.reward_scale[t]
                t, ended = t + 1, terminated or truncated
                flags = [False, True] if t == model.horizon else [truncated]
                reached = [self.places.get(self._state(seen, terminated, f), -1) for f in flags]
                successors = model.successor[place, action]
                fits = (
                    ((successors == reached[0]) | (successors == reached[-1]))
                    & (abs(model.reward[place, action] * scale - float(reward)) < 1e-6)
                    & (model.probability[place, action] > 0)
                )
                explained = fits.any() and (ended or t != model.horizon)
                place = successors[fits.argmax()]
            if not explained:
                raise NotFinite(
                    "real episodes differ from its table, so get_state misses something"
                )
            played += t

    def _with_time(self, model: FiniteModel) -> FiniteModel:
        horizon = self.horizon or _longest_episode(model)
        scale = traits_of(self.env).reward_scale
        if scale is None or horizon is None:
            return dataclasses.replace(model, horizon=horizon)
        factors = np.array([scale(t) for t in range(horizon)]) / scale(0)
        return dataclasses.replace(model, horizon=horizon, reward_scale=factors)

    def _expand(self, state: _State, action: int) -> dict[tuple[int, float], float]:
        merged: dict[tuple[int, float], float] = defaultdict(float)
        for chance, outcome in outcomes(partial(self._step, state, action)):
            merged[outcome] += chance
        return merged

    def _reset(self, script: Script) -> int:
        self.core.np_random = script
        observation = self.env.reset()[0]
        if self.core.np_random is not script:
            raise NotFinite("its reset replaces np_random even when given no seed")
        return self._place(observation, False, False)

    def _step(self, state: _State, action: int, script: Script) -> tuple[int, float]:
        self.core.set_state(state.hidden)
        self.core.np_random = script
        for clock in self.clocks:
            clock._elapsed_steps = 0
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return self._place(observation, terminated, truncated), float(reward)

    def _state(self, observation: Any, terminated: bool, truncated: bool) -> _State:
        seen = np.asarray(observation, self.env.observation_space.dtype).tobytes()
        ends = bool(terminated), bool(truncated and not terminated)
        return _State(self.core.get_state(), seen, *ends)

    def _place(self, observation: Any, terminated: bool, truncated: bool) -> int:
        state = self._state(observation, terminated, truncated)
        if state not in self.places:
            self.places[state] = len(self.states)
            self.states.append(state)
            self.observations.append(np.array(observation, self.env.observation_space.dtype))
        self.simulated += 1
        if len(self.states) > MAX_STATES or self.simulated > _MAX_SIMULATED:
            raise NotFinite(f"it has over {MAX_STATES:,} states or {_MAX_SIMULATED:,} transitions")
        return self.places[state]


def _longest_episode(model: FiniteModel) -> int | None:
    """For an environment that keeps time in its state; None if episodes can go on for ever."""
    live = np.flatnonzero(model.start)
    for steps in range(1, len(model.start) + 1):
        reached = np.unique(model.successor[live][model.probability[live] > 0])
        reached = reached[~model.final[reached]]
        if not len(reached):
            return steps
        if np.array_equal(reached, live):
            break
        live = reached
    return None
