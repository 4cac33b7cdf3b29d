"""PPO's loss (Schulman et al., 2017), summed over samples that share an input and an action."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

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

    @cached_property
    def repeat(self) -> bool:
        """Whether any two share an input."""
        return bool(np.bincount(self.rows).max() > 1)

    @cached_property
    def terms(self) -> Floats:
        """[4, A, B]: 1, the gain, the loss and log π of each, at its action, and 0 elsewhere."""
        terms = np.zeros((4, self.listed or 1, len(self.rows)), np.float32)
        own = np.ones(len(self.rows)), self.advantages.clip(min=0), self.advantages.clip(max=0)
        taken = self.actions if self.listed else 0
        terms[:, taken, np.arange(len(self.rows))] = *own, self.log_prob
        return terms


@dataclass(frozen=True)
class Minibatch:
    """U inputs by A actions. Where actions are not listed, A = 1 and U counts samples.

    All sums are divided by the number of samples.
    """

    rows: Indices
    actions: Floats | None
    """Those taken, where actions are not listed."""
    masks: Flags | None
    share: Floats
    """[U, A], the samples that took each action."""
    visits: Floats
    """[U], the same for all actions together."""
    gains: Floats
    """[U, A], the sum of their positive advantages."""
    losses: Floats
    """[U, A], the sum of their negative advantages."""
    log_prob: Floats
    """[U, A], under the policy that took them."""
    returns: Floats
    """[U], the mean target of the value head."""


def summarise(samples: Samples, chosen: Indices) -> Minibatch:
    """The minibatch of the `chosen` samples."""
    rows, returns = samples.rows[chosen], samples.returns[chosen]
    if samples.listed and samples.repeat:
        rows, place = np.unique(rows, return_inverse=True)
        cell, cells = samples.actions[chosen] * len(rows) + place, samples.listed * len(rows)
        advantages, sums = samples.advantages[chosen], np.zeros((4, cells), np.float32)
        for term, weights in enumerate((None, advantages.clip(min=0), advantages.clip(max=0))):
            sums[term] = np.bincount(cell, weights, cells)
        sums[3, cell] = samples.log_prob[chosen]
        terms: Floats = sums.reshape(4, samples.listed, -1)
        returns = np.bincount(place, returns) / np.bincount(place)
    else:
        terms = samples.terms.take(chosen, -1)
    terms[:3] /= len(chosen)
    share, gains, losses, log_prob = terms.transpose(0, 2, 1)
    return Minibatch(
        rows=rows,
        actions=None if samples.listed else samples.actions[chosen].astype(np.float32),
        masks=None if samples.masks is None else samples.masks[chosen],
        share=share,
        visits=share.sum(-1),
        gains=gains,
        losses=losses,
        log_prob=log_prob,
        returns=returns.astype(np.float32),
    )


def ppo_gradients(
    log_prob: Floats, values: Floats, batch: Minibatch, settings: PPO
) -> tuple[Floats, Floats]:
    """∂L/∂log π [U, A] and ∂L/∂V [U], where r = π / π_old and

        L = −mean min(r Â, clip(r, 1 − ε, 1 + ε) Â) + c_V mean (V − R)² − c_H mean H

    The minimum moves with r where Â > 0 and r < 1 + ε, and where Â < 0 and r > 1 − ε; there its
    gradient in log π is r Â. The gradient of −H is π log π, plus a term that cancels as Σ π = 1.
    Where actions are not listed, the entropy is left to the heads.
    """
    ratio = np.exp(log_prob - batch.log_prob)
    pull = batch.gains * (ratio <= 1 + settings.clip) + batch.losses * (ratio >= 1 - settings.clip)
    policy = -pull * ratio
    if batch.actions is None:
        policy += np.exp(log_prob) * log_prob * (settings.entropy_scale * batch.visits[:, None])
    return policy, (values - batch.returns) * batch.visits * (2 * settings.value_scale)


def kl_estimate(log_prob: Floats, batch: Minibatch) -> float:
    """mean (r − 1 − log r), which drives skrl's adaptive learning rate."""
    log_ratio = log_prob - batch.log_prob
    return float((batch.share * (np.exp(log_ratio) - 1 - log_ratio)).sum())
