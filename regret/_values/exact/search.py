"""The breadth-first search that finds a finite environment's states and transitions."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces, wrappers

from regret._base.types import Array
from regret._environments.traits import Env, layers, step_limit, traits_of
from regret._values.exact.chance import Script, outcomes
from regret._values.exact.model import MAX_STATES, FiniteModel, NotFinite, distinct_rows

_MAX_SIMULATED = 300_000


class State(NamedTuple):
    hidden: Hashable
    observation: bytes
    terminated: bool
    truncated: bool


class Search:
    def __init__(self, env: Env) -> None:
        assert isinstance(env.action_space, spaces.Discrete)
        self.env, self.horizon = env, step_limit(env)
        self.core: Any = env.unwrapped
        self.actions = [int(env.action_space.start) + a for a in range(env.action_space.n)]
        self.clocks = [layer for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)]
        self.places: dict[State, int] = {}
        self.states: list[State] = []
        self.observations: list[Array] = []
        self.simulated = 0

    def run(self) -> FiniteModel:
        starts = self.starts()
        table = []
        for place, state in enumerate(self.states):  # The list grows as states are found.
            if state.terminated or state.truncated:
                table.append([{(place, 0.0): 1.0}] * len(self.actions))
            else:
                table.append([self.expand(state, action) for action in self.actions])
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

    def _with_time(self, model: FiniteModel) -> FiniteModel:
        horizon = self.horizon or _longest_episode(model)
        scale = traits_of(self.env).reward_scale
        if scale is None or horizon is None:
            return dataclasses.replace(model, horizon=horizon)
        factors = np.array([scale(t) for t in range(horizon)]) / scale(0)
        return dataclasses.replace(model, horizon=horizon, reward_scale=factors)

    def starts(self) -> list[tuple[float, int]]:
        """The chance and the place of each way to begin."""
        return list(outcomes(self._reset))

    def continued_in(self, env: Env) -> "Search":
        """A search of another copy, which numbers the known states as this one does."""
        other = Search(env)
        other.places, other.states = dict(self.places), list(self.states)
        return other

    def expand(self, state: State, action: int) -> dict[tuple[int, float], float]:
        """The chance of each successor's place and reward."""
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

    def _step(self, state: State, action: int, script: Script) -> tuple[int, float]:
        self.core.set_state(state.hidden)
        self.core.np_random = script
        for clock in self.clocks:
            vars(clock)["_elapsed_steps"] = 0
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return self._place(observation, terminated, truncated), float(reward)

    def state(self, observation: object, terminated: bool, truncated: bool) -> State:
        seen = np.asarray(observation, self.env.observation_space.dtype).tobytes()
        ends = bool(terminated), bool(truncated and not terminated)
        return State(self.core.get_state(), seen, *ends)

    def _place(self, observation: object, terminated: bool, truncated: bool) -> int:
        state = self.state(observation, terminated, truncated)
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
