"""Auxiliary objectives that shape an encoder's latent distances (Luo et al., 2025).

An `Objective` combines the pure distances and losses here; `OBJECTIVES` holds the study's seven.
"""

from regret.objectives._distances import (
    cosine_distance,
    euclidean_distance,
    gaussian_distance,
    gaussian_huber_distance,
    huber_distance,
    l1_distance,
    mico_distance,
    rap_reward_distance,
)
from regret.objectives._losses import (
    gaussian_loss,
    huber_metric_loss,
    rap_metric_loss,
    squared_metric_loss,
)
from regret.objectives._objective import OBJECTIVES, Objective

__all__ = [
    "OBJECTIVES",
    "Objective",
    "cosine_distance",
    "euclidean_distance",
    "gaussian_distance",
    "gaussian_huber_distance",
    "gaussian_loss",
    "huber_distance",
    "huber_metric_loss",
    "l1_distance",
    "mico_distance",
    "rap_metric_loss",
    "rap_reward_distance",
    "squared_metric_loss",
]
