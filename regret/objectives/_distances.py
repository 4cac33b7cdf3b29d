"""Distances between matching rows. Gradients reach every argument, and are finite at x = y.

h is the Huber function: u²/2 for |u| < 1, otherwise |u| − ½. Rewards are rows of width 1.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_FLOOR = 1e-9


def l1_distance(x: Tensor, y: Tensor) -> Tensor:
    """Σ_k |x_k − y_k|, from [B, F] to [B]. Gradients reach x and y."""
    return (x - y).abs().sum(-1)


def euclidean_distance(x: Tensor, y: Tensor) -> Tensor:
    """‖x − y‖₂, from [B, F] to [B]. Gradients reach x and y."""
    distance: Tensor = torch.linalg.vector_norm(x - y, dim=-1)
    return distance


def huber_distance(x: Tensor, y: Tensor) -> Tensor:
    """H = mean_k h(x_k − y_k), from [B, F] to [B]. Gradients reach x and y.

    DBC's distance. It breaks the triangle inequality, so it is not a metric.
    """
    return F.huber_loss(x, y, reduction="none").mean(-1)


def cosine_distance(x: Tensor, y: Tensor) -> Tensor:
    """C = 1 − cos(x, y), from [B, F] to [B]. Gradients reach x and y. SimSR's distance."""
    return 1 - _cosine(x, y)


def mico_distance(x: Tensor, y: Tensor, beta: float = 0.1) -> Tensor:
    """U = ‖x‖² + ‖y‖² + beta · angle(x, y), from [B, F] to [B]. Gradients reach x and y.

    MICo's diffuse distance: a row's distance to itself is not zero. As in the study, the squared
    norms are not halved.
    """
    cosine = _cosine(x, y)
    # Unlike arccos, this form of the angle has a finite slope between parallel rows.
    angle = torch.atan2((1 - cosine.square()).clamp(min=_FLOOR).sqrt(), cosine)
    return x.square().sum(-1) + y.square().sum(-1) + beta * angle


def gaussian_distance(mean_x: Tensor, std_x: Tensor, mean_y: Tensor, std_y: Tensor) -> Tensor:
    """W = mean_k √(Δmean_k² + Δstd_k²), from [B, F] to [B]. Gradients reach all four.

    The 2-Wasserstein distance of each coordinate of two diagonal Gaussians, averaged.
    """
    squared = (mean_x - mean_y).square() + (std_x - std_y).square()
    # The root's slope is infinite at 0.
    return squared.clamp(min=torch.finfo(squared.dtype).tiny).sqrt().mean(-1)


def gaussian_huber_distance(mean_x: Tensor, std_x: Tensor, mean_y: Tensor, std_y: Tensor) -> Tensor:
    """W_H = H(mean_x, mean_y) + H(std_x, std_y), from [B, F] to [B]. Gradients reach all four."""
    return huber_distance(mean_x, mean_y) + huber_distance(std_x, std_y)


def rap_reward_distance(reward_x: Tensor, std_x: Tensor, reward_y: Tensor, std_y: Tensor) -> Tensor:
    """(r_x − r_y)² − std_x² − std_y², from [B, 1] to [B]. Gradients reach all four.

    RAP's estimate of the squared gap between expected rewards. It can be negative.
    """
    return ((reward_x - reward_y).square() - std_x.square() - std_y.square()).sum(-1)


def _cosine(x: Tensor, y: Tensor) -> Tensor:
    """0 where either row is zero."""
    return (F.normalize(x, dim=-1, eps=_FLOOR) * F.normalize(y, dim=-1, eps=_FLOOR)).sum(-1)
