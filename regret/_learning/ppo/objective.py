"""An objective's steps beside PPO's, on samples of the same rollout."""

import numpy as np
from torch import nn

from regret._agent import as_batch
from regret._learning.adam import Adam, Group
from regret._learning.ppo.rollout import Rollout
from regret._spaces.actions import Actions
from regret.objectives._auxiliary import Auxiliary

_BATCH = 128


class ObjectiveTraining(nn.Module):
    """As in SAC, the objective has its own Adam state for the encoder.

    A likelihood's gradient grows without bound as its model becomes sure. Added to PPO's and
    clipped with it, that gradient would leave nothing of the policy's.
    """

    def __init__(self, auxiliary: Auxiliary, encoder: nn.Module) -> None:
        super().__init__()
        self.auxiliary = auxiliary
        trained = [*encoder.parameters(), *auxiliary.models.parameters()]
        self.optimizer = Adam(Group(trained, rate=0.0))

    def learn(
        self, rollout: Rollout, actions: Actions, rate: float, rng: np.random.Generator
    ) -> None:
        """One step."""
        t, env = (rng.integers(size, size=_BATCH) for size in rollout.rows.shape)
        device = rollout.inputs.device
        loss = self.auxiliary.loss(
            rollout.inputs_at(rollout.rows[t, env]),
            as_batch(actions.as_vectors(rollout.actions[t, env]), device),
            as_batch(rollout.rewards[t, env], device),
            rollout.inputs_at(rollout.next_rows[t, env]),
        )
        if not loss.isfinite():
            raise FloatingPointError("The objective's loss was NaN or infinite")
        self.optimizer.set_rate(rate)
        self.optimizer.step(self.optimizer.gradients(loss))
        self.auxiliary.update_target()
