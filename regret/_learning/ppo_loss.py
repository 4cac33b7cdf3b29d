"""PPO's loss (Schulman et al., 2017), summed over the samples that share an input and an action."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regret._agent import Decision
from regret._learning.rollout import Floats, Indices
from regret._settings import PPO


@dataclass(frozen=True)
class Samples:
    """The B transitions of a rollout, with their targets."""

    rows: Indices
    actions: NDArray[Any]
    log_prob: Floats
    advantages: Floats
    returns: Floats


@dataclass(frozen=True)
class Minibatch:
    """U inputs by A actions. `Box` actions never repeat, so there A = 1 and U counts samples.

    All sums are divided by the number of samples.
    """

    rows: Indices
    actions: Tensor | None
    """[U, action size], for `Box` actions."""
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


def summarise(
    samples: Samples, chosen: Indices, actions: int, device: torch.device, every: int | None = None
) -> Minibatch:
    """The minibatch of the `chosen` samples. With `every`, it keeps that many rows, used or not."""

    def tensor(array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(device)

    rows, taken = samples.rows[chosen], samples.actions[chosen]
    advantages = samples.advantages[chosen]
    if continuous := taken.ndim == 2:
        actions, place = 1, np.arange(len(chosen))
    elif every is None:
        rows, place = np.unique(rows, return_inverse=True)
    else:
        rows, place = np.arange(every), rows
    cell = place if continuous else place * actions + taken

    def total(weights: Floats | None) -> Floats:
        return np.bincount(cell, weights, len(rows) * actions).reshape(-1, actions) / len(chosen)

    share, log_prob = total(None), np.zeros(len(rows) * actions)
    visits, log_prob[cell] = share.sum(-1), samples.log_prob[chosen]
    return Minibatch(
        rows=rows,
        actions=tensor(taken) if continuous else None,
        share=tensor(share),
        visits=tensor(visits),
        gains=tensor(total(advantages.clip(min=0))),
        losses=tensor(total(advantages.clip(max=0))),
        log_prob=tensor(log_prob.reshape(-1, actions)),
        returns=tensor(total(samples.returns[chosen]).sum(-1) / visits.clip(min=1e-30)),
    )


def log_prob_and_entropy(
    decision: Decision, features: Tensor, actions: Tensor | None
) -> tuple[Tensor, Tensor]:
    """log π for all `Discrete` actions [U, A] or the given `Box` actions [U, 1], and entropy."""
    if decision.log_std is None or actions is None:
        log_prob = decision.log_probabilities(features)
        return log_prob, -(log_prob.exp() * log_prob).sum(-1)
    constant = decision.log_std.sum() + len(decision.log_std) * math.log(2 * math.pi) / 2
    distance = ((actions - decision(features)) / decision.log_std.exp()).square().sum(-1, True)
    return -distance / 2 - constant, constant + len(decision.log_std) / 2


def ppo_loss(
    log_ratio: Tensor, entropy: Tensor, values: Tensor, batch: Minibatch, settings: PPO
) -> Tensor:
    """L = −mean min(r Â, clip(r, 1 − ε, 1 + ε) Â) + c_V mean (V − R)² − c_H mean H

    The minimum is Â min(r, 1 + ε) where Â > 0 and Â max(r, 1 − ε) where Â < 0, so it is linear in
    each of the two sums. Using the mean of R changes the value term by a constant only.
    """
    ratio = log_ratio.exp()
    surrogate = batch.gains * ratio.clamp(max=1 + settings.clip)
    surrogate = surrogate.addcmul(batch.losses, ratio.clamp(min=1 - settings.clip))
    penalty = settings.value_scale * (values - batch.returns).square()
    return batch.visits.dot(penalty.sub(entropy, alpha=settings.entropy_scale)) - surrogate.sum()


def kl_estimate(log_ratio: Tensor, batch: Minibatch) -> float:
    """mean (r − 1 − log r), which drives skrl's adaptive learning rate."""
    log_ratio = log_ratio.detach()
    return float((batch.share * (log_ratio.exp() - 1 - log_ratio)).sum())
