"""The gradient of `ppo_loss`, summed over samples that share an input and an action."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from regret._agent import Decision
from regret._agent.by_hand import column_sums, gradient_of, view
from regret._agent.chain import Chain
from regret._base.settings import PPO
from regret._base.types import Floats, Indices
from regret._learning.by_hand.patches import Encoding, Select
from regret._learning.samples import Samples


class _Minibatch(NamedTuple):
    """U distinct inputs by A actions. For real actions, A = 1 and U counts samples.

    All sums are divided by the number of samples.
    """

    encoding: Encoding
    actions: Floats | None
    """The real actions that were taken."""
    visits: Floats
    """[U], the samples at each input."""
    returns: Floats
    """[U], their mean target for the value head."""
    share: Floats
    """[U, A], the samples that took each action."""
    gains: Floats
    """[U, A], the sum of their positive advantages."""
    losses: Floats
    """[U, A], the sum of their negative advantages."""
    log_prob: Floats
    """[U, A], under the policy that took them."""


class PPOByHand:
    """For one rollout, of `Discrete` actions without masks or of real actions."""

    def __init__(
        self,
        policy: "_Categorical | _Gaussian",
        value: Chain,
        select: Select,
        samples: Samples,
        settings: PPO,
    ) -> None:
        self._policy, self._value, self._select = policy, value, select
        self._samples, self._settings = samples, settings
        self._grouped = bool(samples.listed and np.bincount(samples.rows).max() > 1)

    @classmethod
    def of(
        cls,
        select: Select | None,
        head: Chain | None,
        value: Chain | None,
        decision: Decision,
        samples: Samples,
        settings: PPO,
    ) -> Self | None:
        """None where any part needs torch."""
        if not (select and head and value) or decision.random_actions:
            return None
        if samples.listed:
            return cls(_Categorical(head, settings.entropy_scale), value, select, samples, settings)
        if decision.log_std is None:
            return None
        spread = view(decision.log_std).ravel(), gradient_of(decision.log_std)
        return cls(
            _Gaussian(head, settings.entropy_scale, *spread), value, select, samples, settings
        )

    def minibatch(self, chosen: Indices) -> Callable[[], float]:
        """Each call adds the gradient on these samples to `grad`, and returns `kl_estimate`."""
        samples, listed = self._samples, self._samples.listed or 1
        rows, returns = samples.rows[chosen], samples.returns[chosen]
        if self._grouped:
            rows, place = np.unique(rows, return_inverse=True)
            cell, cells = samples.actions[chosen] * len(rows) + place, listed * len(rows)
            advantages, sums = samples.advantages[chosen], np.zeros((4, cells), np.float32)
            for term, weights in enumerate((None, advantages.clip(min=0), advantages.clip(max=0))):
                sums[term] = np.bincount(cell, weights, cells)
            sums[3, cell] = samples.log_prob[chosen]
            terms: Floats = sums.reshape(4, listed, -1)
            returns = (np.bincount(place, returns) / np.bincount(place)).astype(np.float32)
        else:
            terms = self._terms.take(chosen, -1)
        terms[:3] /= len(chosen)
        actions = None if samples.listed else samples.actions[chosen].astype(np.float32)
        terms = terms.transpose(0, 2, 1)
        batch = _Minibatch(self._select(rows), actions, terms[0].sum(-1), returns, *terms)
        return partial(self._backward, batch)

    @cached_property
    def _terms(self) -> Floats:
        """[4, A, B]: 1, the gain, the loss and log π of each, at its action, and 0 elsewhere."""
        samples, count = self._samples, len(self._samples.rows)
        terms = np.zeros((4, samples.listed or 1, count), np.float32)
        own = np.ones(count), samples.advantages.clip(min=0), samples.advantages.clip(max=0)
        terms[:, samples.actions if samples.listed else 0, np.arange(count)] = (
            *own,
            samples.log_prob,
        )
        return terms

    def _backward(self, batch: _Minibatch) -> float:
        """The surrogate moves with r where Â > 0 and r < 1 + ε, and where Â < 0 and r > 1 − ε.

        There its derivative in log π is r Â.
        """
        settings, features = self._settings, batch.encoding.features()
        log_ratio = self._policy.forward(features, batch) - batch.log_prob
        ratio, clip = np.exp(log_ratio), settings.clip
        unclipped = batch.gains * (ratio <= 1 + clip) + batch.losses * (ratio >= 1 - clip)
        errors = self._value.forward(features)[:, 0] - batch.returns
        of_policy = self._policy.backward(-unclipped * ratio, batch)
        of_value = self._value.propagate(
            (errors * batch.visits * (2 * settings.value_scale))[:, None]
        )
        if self._value.input_gradient:
            batch.encoding.chain.propagate(of_policy + of_value)
        return (
            float((batch.share * (ratio - 1 - log_ratio)).sum())
            if settings.schedule == "kl"
            else 0.0
        )


class _Categorical:
    """Forwards to log π [U, A], and backwards from the gradient in that, adding the entropy's."""

    def __init__(self, logits: Chain, entropy_scale: float) -> None:
        self._logits, self._entropy_scale = logits, entropy_scale

    def forward(self, features: Floats, batch: _Minibatch) -> Floats:
        # Sums over a few actions are many times faster with each action's column in one piece.
        logits = np.asfortranarray(self._logits.forward(features))
        shifted = logits - logits.max(-1, keepdims=True)
        self._policy = np.exp(shifted)
        total = self._policy.sum(-1, keepdims=True)
        self._policy /= total
        log_policy: Floats = shifted - np.log(total)
        self._log_policy = log_policy
        return log_policy

    def backward(self, gradient: Floats, batch: _Minibatch) -> Floats:
        # −∂H / ∂ log π = π log π, plus a term that cancels as Σ π = 1
        weight = self._entropy_scale * batch.visits[:, None]
        gradient += np.exp(self._log_policy) * self._log_policy * weight
        # ∂ log π_a / ∂ logit_b = [a = b] − π_b
        return self._logits.propagate(gradient - self._policy * gradient.sum(-1, keepdims=True))


class _Gaussian:
    """The same, for log π [U, 1] of the actions taken."""

    def __init__(
        self, mean: Chain, entropy_scale: float, log_std: Floats, of_log_std: Floats | None
    ) -> None:
        self._mean, self._entropy_scale = mean, entropy_scale
        self._log_std, self._of_log_std = log_std, of_log_std

    def forward(self, features: Floats, batch: _Minibatch) -> Floats:
        assert batch.actions is not None
        log_std = self._log_std
        self._precision = np.exp(-log_std)
        self._distance = (batch.actions - self._mean.forward(features)) * self._precision
        constant = log_std.sum() + len(log_std) * math.log(2 * math.pi) / 2
        log_prob: Floats = np.square(self._distance) @ np.full_like(log_std, -0.5) - constant
        return log_prob[:, None]

    def backward(self, gradient: Floats, batch: _Minibatch) -> Floats:
        # With d = (a − μ) / σ: ∂ log π / ∂μ = d / σ, ∂ log π / ∂ log σ = d² − 1, ∂H / ∂ log σ = 1
        if self._of_log_std is not None:
            own = column_sums(gradient * (np.square(self._distance) - 1)) - self._entropy_scale
            self._of_log_std += own.reshape(self._of_log_std.shape)
        return self._mean.propagate(gradient * self._distance * self._precision)
