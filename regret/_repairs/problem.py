"""What every repair is given, and how its result is scored without playing."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from regret._agent import Agent, Recognition, as_batch
from regret._agent.networks import suited_encoder
from regret._base.seeding import generator, seeded
from regret._base.types import Indices, Shape
from regret._pairs import Pairs, Side
from regret._pairs.agreement import agreement, policy_outputs
from regret._repairs.adapter import Part
from regret._repairs.examples import Examples
from regret._repairs.fitting import evenly
from regret._spaces.actions import Actions
from regret._spaces.layout import Layout

LARGEST_VECTOR = 1024
_FITTED_NUMBERS = 10**8  # Of each side: a thousand Atari screens.
_BATCH_NUMBERS = 10**6
_SCORED_NUMBERS, _MOST_SCORED = 3 * 10**7, 4096


@dataclass(frozen=True, kw_only=True)
class RepairProblem:
    agent: Agent
    """Frozen, with a head, and on `device`. It is the teacher, and is never changed."""
    pairs: Pairs
    actions: Actions
    layout: Layout | None = None
    """Of a `Dict` or `Tuple` observation. The two environments have the same entries."""
    device: str = "cpu"
    seed: int = 0
    effort: float = 1.0
    """A factor on the number of gradient updates."""

    @cached_property
    def fitted(self) -> Indices:
        """Which of the kept observations to learn from."""
        return np.flatnonzero(~self.pairs.held_out[self.pairs.kept])

    @cached_property
    def scored(self) -> Indices:
        """Which to measure agreement on. They are from other episodes."""
        rows = np.flatnonzero(self.pairs.held_out[self.pairs.kept])
        most = min(max(_SCORED_NUMBERS // self.size, 128), _MOST_SCORED)
        return np.sort(generator(self.seed, "scored").permutation(rows)[:most])

    @property
    def has_data(self) -> bool:
        return min(len(self.fitted), len(self.scored)) > 1

    @property
    def size(self) -> int:
        """The numbers in one observation."""
        return math.prod(self.pairs.shown.observations.shape[1:])

    @cached_property
    def changed(self) -> dict[Part, Examples]:
        """The entries that differ between the sides, or the whole observation if it has none."""
        shape = self.pairs.clean.observations.shape[1:]
        if not self.has_data or not shape or shape != self.pairs.shown.observations.shape[1:]:
            return {}
        parts = [_part(0, shape)]
        if self.layout is not None and shape == (self.layout.size,):
            parts = [
                _part(entry.start, entry.space.shape)
                if isinstance(entry.space, spaces.Box)
                else Part(entry.start, (entry.stop - entry.start,))
                for entry in self.layout.entries
            ]
        found = {part: self.examples(part) for part in parts}
        return {part: each for part, each in found.items() if (each.shown != each.clean).any()}

    def examples(self, part: Part) -> Examples:
        shown, clean = map(part.read, self._observations)
        return Examples(shown, clean, self.effort, self.device)

    @cached_property
    def _observations(self) -> list[Tensor]:
        rows = self.fitted[evenly(len(self.fitted), _FITTED_NUMBERS // self.size)]
        both = (side.observations[rows] for side in (self.pairs.shown, self.pairs.clean))
        return [torch.from_numpy(x) if x.dtype == np.uint8 else as_batch(x) for x in both]

    def features(self, recognition: Recognition, side: Side, rows: Indices) -> Tensor:
        """One step on from the teacher's memory, so that each moment stands alone."""
        observations = as_batch(side.observations[rows], self.device)
        return recognition.step(observations, self.pairs.clean.memory[rows].to(self.device))[0]

    def taught(self, rows: Indices) -> Tensor:
        """The teacher's features at these kept observations."""
        return self.pairs.clean.features[self.pairs.kept[rows]].to(self.device)

    def outputs(self, features: Tensor) -> Tensor:
        """What the old head makes of these."""
        assert self.agent.decision is not None
        return policy_outputs(self.agent.decision, self.actions, features)

    @torch.no_grad()
    def agreement(self, recognition: Recognition, rows: Indices) -> float:
        """Of the old head behind this encoder with the teacher."""
        batches = np.array_split(rows, -(-len(rows) // max(_BATCH_NUMBERS // self.size, 1)))
        features = [self.features(recognition, self.pairs.shown, each) for each in batches]
        student, teacher = self.outputs(torch.cat(features)), self.outputs(self.taught(rows))
        return agreement(student, teacher, self.actions)

    @cached_property
    def unrepaired(self) -> float:
        """The held-out agreement of the agent as it is."""
        with seeded(self.seed, "unrepaired"):
            return self.agreement(self.agent.recognition, self.scored)


def _part(start: int, shape: Shape) -> Part:
    is_picture = len(shape) > 1 and suited_encoder(shape) != "mlp"
    return Part(start, shape if is_picture else (math.prod(shape),))
