"""Isolated evaluation: encoders that learn from an agent's batches but never act."""

from dataclasses import replace

import torch
from torch import Tensor

from regret._learning.sac.encoding import EncoderTraining, NextAction
from regret._learning.sac.replay import Batch
from regret.objectives import OBJECTIVES, Objective
from regret.objectives._resolve import resolve

ISOLATED = {
    "critic-loss": Objective(),
    "self-prediction": Objective(self_prediction=1.0),
    "reward-prediction": Objective(reward_prediction=1.0),
    "deepmdp": OBJECTIVES["deepmdp"],
    **{
        name: replace(
            objective, self_prediction=0.0, reward_prediction=0.0, width_factor=1.0, rate_factor=1.0
        )
        for name, objective in OBJECTIVES.items()
        if objective.has_metric
    },
}
"""Here a metric's name means its metric loss alone; `dbc:self_prediction=1` adds ZP back.

An objective with no loss of its own stands for the critic loss, on Q heads of its own.
"""


def isolated_objective(given: object) -> Objective:
    return resolve(given, ISOLATED)


def learn_in_isolation(training: EncoderTraining, batch: Batch, ahead: NextAction) -> Tensor:
    """One update. Returns the total loss."""
    next_features = None
    if training.models.reads_next_online:
        with torch.no_grad():
            next_features = training.encoder(batch.next_observations)
    losses = training.losses(batch, training.encoder(batch.observations), next_features, ahead)
    training.learn(losses)
    return torch.stack(list(losses.values())).detach().sum()
