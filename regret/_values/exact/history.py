"""The best policy that remembers all it has seen.

On raw observations its value is V*. On ρ's outputs it gives the floor on recognition regret.
"""

import dataclasses
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import scipy

from regret._values.exact.model import FiniteModel, Floats
from regret._values.exact.planning import expected_next, optimal_state_values

MAX_BELIEFS = 20_000
TOLERANCE = 1e-5
"""Outputs count as equal when no feature differs by more than this share of its largest size."""

Belief = tuple[tuple[int, float], ...]


class Bound(NamedTuple):
    value: float
    attained: bool
    """False where the search was cut short: then no policy does better, but none may reach it."""


def best_with_memory(model: FiniteModel, discount: float) -> Bound:
    """Plan over beliefs. Past `MAX_BELIEFS` the policy is told the state, which can only help."""
    seeing = optimal_state_values(model, discount)
    live = model.shows[~model.final]
    if len(np.unique(live)) == len(live):
        return Bound(float(seeing[0] @ model.start), True)
    weights, reward = model.weights(discount), model.expected_reward
    graph = _Beliefs(model, len(weights))
    searched = graph.searched
    belief_reward, frontier = graph.states[:searched] @ reward, graph.states[searched:]
    values = np.zeros(len(graph.beliefs))
    for t in reversed(range(len(weights))):
        ahead = (graph.moves @ values).reshape(searched, model.actions)
        values[:searched] = (weights[t] * belief_reward + ahead).max(-1)
        if searched < len(values):
            told = weights[t] * reward + expected_next(model, seeing[t + 1])
            values[searched:] = (frontier @ told).max(-1)
    value = sum(chance * values[belief] for belief, chance in graph.first)
    return Bound(float(value), graph.complete)


def merge_close(model: FiniteModel) -> FiniteModel:
    """Treat outputs within `TOLERANCE` of each other as one."""
    features = model.observations.reshape(len(model.observations), -1).astype(np.float64)
    scaled = features / np.maximum(np.abs(features).max(0), 1e-30)
    pairs = scipy.spatial.KDTree(scaled).query_pairs(TOLERANCE, p=np.inf, output_type="ndarray")
    links = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(scaled),) * 2)
    groups = scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)
    first = np.unique(groups, return_index=True)[1]
    return dataclasses.replace(
        model, observations=model.observations[first], shows=groups[model.shows]
    )


class _Beliefs:
    """The beliefs that can arise in `steps`, breadth first, and the chances of moving between."""

    def __init__(self, model: FiniteModel, steps: int) -> None:
        self.beliefs: list[Belief] = []
        self._places: dict[Belief, int] = {}
        self._shows, self._final = model.shows.tolist(), model.final.tolist()
        self.first = self._split(dict(enumerate(model.start.tolist())))
        successor, probability = model.successor.tolist(), model.probability.tolist()
        moves, self.searched, level_end = [], 0, len(self.beliefs)
        while self.searched < level_end and len(self.beliefs) < MAX_BELIEFS:
            for action in range(model.actions):
                mass: dict[int, float] = defaultdict(float)
                for s, weight in self.beliefs[self.searched]:
                    for to, chance in zip(
                        successor[s][action], probability[s][action], strict=True
                    ):
                        mass[to] += weight * chance
                moves.append(self._split(mass))
            self.searched += 1
            if self.searched == level_end and (steps := steps - 1):
                level_end = len(self.beliefs)
        self.complete = self.searched == level_end
        self.moves = _matrix(moves, len(self.beliefs))
        self.states = _matrix(self.beliefs, len(model.start))

    def _split(self, mass: dict[int, float]) -> Belief:
        """Condition on each observation that can follow: its belief and its chance."""
        by_observation = defaultdict(list)
        for state, weight in sorted(mass.items()):
            if weight > 0 and not self._final[state]:
                by_observation[self._shows[state]].append((state, weight))
        found = []
        for states in by_observation.values():
            chance = sum(weight for _, weight in states)
            belief = tuple((state, round(weight / chance, 12)) for state, weight in states)
            if belief not in self._places:
                self._places[belief] = len(self.beliefs)
                self.beliefs.append(belief)
            found.append((self._places[belief], chance))
        return tuple(found)


def _matrix(rows: list[Belief], width: int) -> "scipy.sparse.csr_array":
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([column for row in rows for column, _ in row], dtype=np.intp)
    entries: Floats = np.array([entry for row in rows for _, entry in row], dtype=np.float64)
    return scipy.sparse.csr_array((entries, columns, starts), shape=(len(rows), width))
