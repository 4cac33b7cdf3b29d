"""Experience from a finite environment's table, by array look-ups alone."""

from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from regret._agent import Decision
from regret._base.record import Record
from regret._base.types import Indices
from regret._learning.ppo.rollout import Rollout
from regret._spaces.actions import actions_of
from regret._values.exact.model import FiniteModel


class TableCollector:
    """
    Args:
        inputs: `model.observations` as a tensor.
        encode_all: Returns the features of all of them.
    """

    def __init__(
        self,
        model: FiniteModel,
        horizon: int,
        inputs: Tensor,
        encode_all: Callable[[], Tensor],
        decision: Decision,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.horizon, self.rng = model, horizon, rng
        self.inputs, self.encode_all, self.decision = inputs, encode_all, decision
        self.actions = actions_of(spaces.Discrete(model.successor.shape[1]))
        self.states, self.clocks = self._starts(count), np.zeros(count, np.intp)

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        model, shape = self.model, (steps, len(self.states))
        features = self.encode_all()
        policy = self.decision.probabilities(features, greedy=False).numpy()
        # State s owns the stretch from s to s + 1 of one line, split among its (action, outcome)
        # pairs by their chances. One search on that line then makes a whole step.
        chances = (policy[model.shows][..., None] * model.probability).reshape(len(model.start), -1)
        bounds = chances.cumsum(-1)
        line = (bounds / bounds[:, -1:] + np.arange(len(bounds))[:, None]).ravel()
        successor, final = model.successor.ravel(), model.final
        draws, starts = self.rng.uniform(0, 1 - 1e-9, shape), self._starts(shape)
        moves, clocks = np.empty(shape, np.intp), np.empty(shape, np.intp)
        ended = np.empty(shape, np.bool_)
        for t in range(steps):
            moves[t], clocks[t] = line.searchsorted(self.states + draws[t], "right"), self.clocks
            self.states, self.clocks = successor[moves[t]], self.clocks + 1
            over = ended[t] = final[self.states] | (self.clocks == self.horizon)
            self.states[over], self.clocks[over] = starts[t][over], 0
        states, actions, _ = np.unravel_index(moves, model.successor.shape)
        scale = 1.0 if model.reward_scale is None else model.reward_scale[clocks]
        return Rollout(
            inputs=self.inputs,
            features=features,
            rows=model.shows[states],
            next_rows=model.shows[successor[moves]],
            actions=actions,
            rewards=model.reward.ravel()[moves] * scale,
            terminated=model.terminated[successor[moves]],
            ended=ended,
        )

    def state(self) -> Record:
        return Record({"states": self.states.tolist(), "clocks": self.clocks.tolist()})

    def restore(self, record: Record) -> bool:
        self.states, self.clocks = (np.array(record.facts[key]) for key in ("states", "clocks"))
        return True

    def _starts(self, shape: int | tuple[int, int]) -> Indices:
        bounds = self.model.start.cumsum()
        return np.asarray(bounds.searchsorted(self.rng.random(shape) * bounds[-1], "right"))
