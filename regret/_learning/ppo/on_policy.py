"""What the two PPOs share: the networks, the rollouts, the scalers and the linear schedule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.layers import Standardize
from regret._agent.networks import Critic
from regret._base.record import Record
from regret._base.settings import PPO
from regret._base.types import Indices
from regret._learning.by_hand.patches import Select, on_rollout
from regret._learning.ppo.objective import ObjectiveTraining
from regret._learning.ppo.rollout import Collector, Rollout

_CHUNK = 1024


@dataclass(frozen=True, kw_only=True)
class Learnable:
    """What one PPO run improves."""

    body: nn.Module
    """From a rollout's inputs to features; the identity when ρ is frozen."""
    decision: Decision
    critic: Critic
    scalers: Sequence[Standardize] = ()
    """Those that follow the statistics of the inputs."""
    feature_scalers: Sequence[Standardize] = ()
    """Those that follow what a `body` that learns makes of them."""
    objective: ObjectiveTraining | None = None
    select: Select | None = None
    """Where every rollout has the same inputs: a faster way to run `body` on some of them."""

    def parameters(self) -> list[nn.Parameter]:
        parts = nn.ModuleList([self.body, self.decision, self.critic])
        return [parameter for parameter in parts.parameters() if parameter.requires_grad]

    def by_hand(self, rollout: Rollout) -> Select | None:
        """`body` in NumPy on this rollout's inputs, where it can be."""
        return self.select or on_rollout(self.body, rollout.inputs)

    def features(self, rollout: Rollout, rows: Indices, by_hand: Select | None) -> Tensor:
        """`body` at these rows, with gradients."""
        if by_hand is not None:
            return by_hand(rows).differentiable()
        features: Tensor = self.body(rollout.inputs_at(rows))
        return features


class OnPolicy(ABC):
    """A `Trainer` that collects one rollout, and leaves the update to its subclass."""

    def __init__(
        self, network: Learnable, collector: Collector, settings: PPO, rng: np.random.Generator
    ) -> None:
        self.network, self.collector, self.settings, self.rng = network, collector, settings, rng
        self.steps, self.rate = 0, settings.learning_rate
        self.device = network.parameters()[0].device

    @abstractmethod
    def update(self, rollout: Rollout) -> None:
        """Learn at `self.rate`, and move that if the schedule is `kl`."""

    def advance(self, budget: int) -> None:
        rollout = self.collector.collect(self.settings.rollout)
        if not self.steps:
            self._update_scalers(rollout)  # Before any learning, or raw pixels would be clipped.
            if self.network.scalers:
                with torch.no_grad():
                    chunks = rollout.inputs.split(_CHUNK)
                    rollout.features = torch.cat([self.network.body(c.float()) for c in chunks])
        if self.settings.schedule == "linear":
            self.rate = self.settings.learning_rate * (1 - self.steps / budget)
        # Until a new critic has met a reward, its advantages are noise. Normalised, they would
        # outweigh the entropy bonus, and the policy could stop exploring before it found one.
        if self.network.critic.scale.count or rollout.rewards.any():
            with np.errstate(all="ignore"):  # The update refuses a gradient that is not finite.
                self.update(rollout)
        if self.steps:
            self._update_scalers(rollout)
        self.steps += self.settings.batch

    def state(self) -> Record:
        record = self.collector.state()
        record.facts |= {"steps": self.steps, "rate": self.rate}
        record.facts["rng"] = self.rng.bit_generator.state
        return record

    def restore(self, record: Record) -> bool:
        self.steps, self.rate = record.facts["steps"], record.facts["rate"]
        self.rng.bit_generator.state = record.facts["rng"]
        return self.collector.restore(record)

    def _update_scalers(self, rollout: Rollout) -> None:
        rows = rollout.rows.ravel()
        for scaler in self.network.scalers:
            for first in range(0, len(rows), _CHUNK):
                scaler.update(rollout.inputs_at(rows[first : first + _CHUNK]))
        for scaler in self.network.feature_scalers:
            scaler.update(rollout.features[rows])
