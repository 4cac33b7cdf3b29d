"""The table of a finite environment."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regret._base.types import Array
from regret._environments.stepping import effective_horizon

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_STATES = 10_000
MAX_WORK = 50_000_000
"""The most table entries that one policy evaluation may visit: steps × S × A × K."""


class NotFinite(Exception):
    """Why an environment cannot be solved exactly."""


@dataclass(frozen=True)
class FiniteModel:
    """S states, A actions, and up to K outcomes of each action.

    A state fixes its observation: where the observation is random, each draw is a state of its
    own. States that end an episode lead to themselves and pay nothing.
    """

    start: Floats
    """[S], the chance of starting in each state."""
    successor: Indices
    """[S, A, K]"""
    probability: Floats
    """[S, A, K]; unused outcomes have 0."""
    reward: Floats
    """[S, A, K]"""
    terminated: NDArray[np.bool_]
    """[S]"""
    truncated: NDArray[np.bool_]
    """[S]; by the environment's own rule, not by the horizon."""
    shows: Indices
    """[S], the row of `observations` that each state shows."""
    observations: Array
    """[O, ...], all distinct."""
    horizon: int | None = None
    """The step limit, if there is one."""
    reward_scale: Floats | None = None
    """[horizon], a factor on the rewards of each step."""

    @property
    def actions(self) -> int:
        return int(self.successor.shape[1])

    @property
    def final(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated

    @property
    def expected_reward(self) -> Floats:
        """[S, A]"""
        return np.asarray(np.vecdot(self.probability, self.reward))

    def weights(self, discount: float) -> Floats:
        """What the reward of each step counts for in equation 1; the first counts in full."""
        steps = min(self.horizon or math.inf, effective_horizon(discount))
        if math.isinf(steps):
            raise NotFinite("it has no step limit and the returns are undiscounted")
        if steps * self.successor.size > MAX_WORK:
            raise NotFinite(f"steps × transitions exceeds {MAX_WORK:,}")
        weights = discount ** np.arange(int(steps), dtype=np.float64)
        return weights if self.reward_scale is None else weights * self.reward_scale[: len(weights)]

    def seen_as(self, outputs: Array) -> "FiniteModel":
        """The same process behind a deterministic ρ that maps observation o to `outputs[o]`."""
        distinct, index = distinct_rows(outputs)
        return dataclasses.replace(self, observations=distinct, shows=index[self.shows])

    def seen_at_random(self, outputs: Array, chances: Floats) -> "FiniteModel":
        """The same behind a stochastic ρ that maps o to `outputs[z]` with `chances[o, z]`."""
        chances = chances[self.shows]
        state, output = np.nonzero(chances)
        if len(state) > MAX_STATES:
            raise NotFinite(f"states × outputs of the encoder exceeds {MAX_STATES:,}")
        # Each state becomes a run of new states, one for each output it can give.
        counts = np.count_nonzero(chances, axis=1)
        offsets = np.arange(counts.max())
        runs = (np.cumsum(counts) - counts)[:, None] + np.minimum(offsets, counts[:, None] - 1)
        weight = chances[state, output]
        run_weight = weight[runs] * (offsets < counts[:, None])
        successor, shape = self.successor[state], (len(state), self.actions, -1)
        return dataclasses.replace(
            self,
            start=self.start[state] * weight,
            successor=runs[successor].reshape(shape),
            probability=(self.probability[state][..., None] * run_weight[successor]).reshape(shape),
            reward=np.repeat(self.reward[state], len(offsets), axis=-1),
            terminated=self.terminated[state],
            truncated=self.truncated[state],
            shows=output,
        ).seen_as(outputs)


def distinct_rows(rows: Array) -> tuple[Array, Indices]:
    """The distinct rows in order of first appearance, and each row's place among them."""
    places: dict[bytes, int] = {}
    index = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows])
    return rows[np.unique(index, return_index=True)[1]], index
