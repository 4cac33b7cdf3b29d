"""The losses of PPO, Q-learning and supervised fits. SAC's are in `sac/`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from regret._base.settings import PPO


def ppo_loss(
    log_ratio: Tensor,
    advantages: Tensor,
    values: Tensor,
    returns: Tensor,
    entropy: Tensor,
    settings: PPO,
) -> Tensor:
    """Schulman et al. (2017), equations 7 and 9, where r = π(a | z) / π_old(a | z):

        L = −mean min(r Â, clip(r, 1 − ε, 1 + ε) Â) + c_V mean (V − R)² − c_H H

    All are [B] but H, the mean entropy. Â and R carry no gradient.
    """
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    surrogate = torch.minimum(ratio * advantages, clipped * advantages).mean()
    value_error = (values - returns).square().mean()
    return -surrogate + settings.value_scale * value_error - settings.entropy_scale * entropy


def kl_estimate(log_ratio: Tensor) -> Tensor:
    """KL(π_old ‖ π) ≈ mean (r − 1 − log r), from log r [B] at actions that π_old drew."""
    return (log_ratio.exp() - 1 - log_ratio).mean()


def double_q_target(
    returns: Tensor, discounts: Tensor, online: Tensor, target: Tensor, allowed: Tensor
) -> Tensor:
    """The n-step TD target [B] of van Hasselt et al. (2016):

        y = Σ γᵏ r + γⁿ Q_target(z', argmax Q_online(z', ·))

    `online` and `target` are the two networks' values at z', and `allowed` its mask, all [B, A].
    `discounts` is γⁿ, or 0 where the episode terminated.
    """
    best = online.where(allowed, -torch.inf).argmax(-1, keepdim=True)
    return returns + discounts * target.gather(-1, best)[:, 0]


def td_loss(values: Tensor, actions: Tensor, td_targets: Tensor) -> Tensor:
    """L = ½ mean (Q(z, a) − y)², for Q [B, A], and a and y [B]. y carries no gradient."""
    return (values.gather(-1, actions[:, None])[:, 0] - td_targets).square().mean() / 2


def squared_error(outputs: Tensor, targets: Tensor, spread: Tensor) -> Tensor:
    """L = mean ((ŷ − y) / σ)², for ŷ and y [B, Y], and each entry's spread σ [Y]."""
    return ((outputs - targets) / spread).square().mean()


def imitation_loss(logits: Tensor, teacher: Tensor, choices: Sequence[int]) -> Tensor:
    """The cross-entropy L = −mean Σ_a π_teacher(a) log π(a), summed over an action's parts.

    The student's logits and the teacher's probabilities are [B, sum(choices)].
    """
    return -(teacher * log_policy(logits, choices)).sum(-1).mean()


def log_policy(logits: Tensor, choices: Sequence[int]) -> Tensor:
    """log π [B, sum(choices)], normalised within each part of the action."""
    return torch.cat([part.log_softmax(-1) for part in logits.split(list(choices), -1)], -1)
