"""Losses: tensors in, a scalar out. sg stops the gradient and h is the Huber function.

The metric losses take three tensors [B], one entry for each pair of transitions: the distance D
between the latents, the reward term c_R·d_R and the transition term c_T·d_T.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def squared_metric_loss(distance: Tensor, reward_term: Tensor, transition_term: Tensor) -> Tensor:
    """mean (D − sg(c_R·d_R + c_T·d_T))², over [B]. DBC's loss."""
    return F.mse_loss(distance, (reward_term + transition_term).detach())


def huber_metric_loss(distance: Tensor, reward_term: Tensor, transition_term: Tensor) -> Tensor:
    """mean h(D − sg(c_R·d_R + c_T·d_T)), over [B]. MICo's and SimSR's loss."""
    return F.huber_loss(distance, (reward_term + transition_term).detach())


def rap_metric_loss(distance: Tensor, reward_term: Tensor, transition_term: Tensor) -> Tensor:
    """mean h((D − sg(c_T·d_T))² − sg(c_R·d_R)), over [B], where d_R is a squared distance."""
    return F.huber_loss((distance - transition_term.detach()).square(), reward_term.detach())


def gaussian_loss(mean: Tensor, std: Tensor, target: Tensor) -> Tensor:
    """mean (½((mean − sg target) / std)² + ln std), over [B, F].

    The negative log-likelihood, less a constant. With the next latent as the target, this is the
    self-prediction loss.
    """
    return torch.mean(0.5 * ((mean - target.detach()) / std).square() + std.log())
