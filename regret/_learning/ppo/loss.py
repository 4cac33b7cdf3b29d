"""PPO's loss (Schulman et al., 2017), summed over samples that share an input and an action."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regret._base.settings import PPO
from regret._base.types import Array, Flags, Floats, Indices


@dataclass(frozen=True)
class Samples:
    """The B transitions of a rollout, with their targets."""

    rows: Indices
    actions: Array
    masks: Flags | None
    listed: int | None
    """A, where the head scores every action and an input alone says which are allowed."""
    log_prob: Floats
    advantages: Floats
    returns: Floats


@dataclass(frozen=True)
class Minibatch:
    """U inputs by A actions. Where actions are not listed, A = 1 and U counts samples.

    All sums are divided by the number of samples.
    """

    rows: Indices
    actions: Tensor | None
    """Those taken, where actions are not listed."""
    masks: Flags | None
    share: Tensor
    """[U, A], the samples that took each action."""
    visits: Tensor
    """[U], the same for all actions together."""
    gains: Tensor
    """[U, A], the sum of their positive advantages."""
    losses: Tensor
    """[U, A], the sum of their negative advantages."""
    log_prob: Tensor
    """[U, A], under the policy that took them."""
    returns: Tensor
    """[U], the mean target of the value head."""


def summarise(samples: Samples, chosen: Indices, device: torch.device) -> Minibatch:
    """The minibatch of the `chosen` samples."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(device)

    rows, taken = samples.rows[chosen], samples.actions[chosen]
    advantages, choices = samples.advantages[chosen], samples.listed or 1
    if samples.listed is None:
        cell = np.arange(len(chosen))
    else:
        rows, place = np.unique(rows, return_inverse=True)
        cell = place * choices + taken

    def total(weights: Floats | None) -> Floats:
        return np.bincount(cell, weights, len(rows) * choices).reshape(-1, choices) / len(chosen)

    share, log_prob = total(None), np.zeros(len(rows) * choices)
    visits, log_prob[cell] = share.sum(-1), samples.log_prob[chosen]
    return Minibatch(
        rows=rows,
        actions=None if samples.listed else tensor(taken),
        masks=None if samples.masks is None else samples.masks[chosen],
        share=tensor(share),
        visits=tensor(visits),
        gains=tensor(total(advantages.clip(min=0))),
        losses=tensor(total(advantages.clip(max=0))),
        log_prob=tensor(log_prob.reshape(-1, choices)),
        returns=tensor(total(samples.returns[chosen]).sum(-1) / visits),
    )


def ppo_gradients(
    log_prob: Tensor, values: Tensor, batch: Minibatch, settings: PPO
) -> tuple[Tensor, Tensor]:
    """∂L/∂log π [U, A] and ∂L/∂V [U], where r = π / π_old and

        L = −mean min(r Â, clip(r, 1 − ε, 1 + ε) Â) + c_V mean (V − R)² − c_H mean H

    The minimum moves with r where Â > 0 and r < 1 + ε, and where Â < 0 and r > 1 − ε; there its
    slope in log π is r Â. The slope of −H is π log π, plus a term that cancels as Σ π = 1.
    Where actions are not listed, the entropy is left to the heads.
    """
    ratio = (log_prob - batch.log_prob).exp_()
    pull = batch.gains * (ratio <= 1 + settings.clip)
    policy = pull.addcmul_(batch.losses, ratio >= 1 - settings.clip).mul_(ratio).neg_()
    if batch.actions is None:
        slope = log_prob.exp().mul_(log_prob)
        policy.addcmul_(slope, batch.visits[:, None], value=settings.entropy_scale)
    return policy, (values - batch.returns).mul_(batch.visits).mul_(2 * settings.value_scale)


def kl_estimate(log_prob: Tensor, batch: Minibatch) -> float:
    """mean (r − 1 − log r), which drives skrl's adaptive learning rate."""
    log_ratio = log_prob - batch.log_prob
    return float((batch.share * (log_ratio.exp() - 1 - log_ratio)).sum())
