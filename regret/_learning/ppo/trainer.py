"""regret's own PPO update, which runs the encoder on distinct inputs only."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from regret._agent import as_batch
from regret._agent.chain import numpy_forward, wholly_by_hand
from regret._base.record import Record
from regret._base.settings import PPO
from regret._base.types import Indices
from regret._learning.adam import Group
from regret._learning.by_hand.patches import Select
from regret._learning.by_hand.ppo import PPOByHand
from regret._learning.losses import kl_estimate, ppo_loss
from regret._learning.ppo.on_policy import Learnable, OnPolicy
from regret._learning.ppo.rollout import Collector, Rollout, advantages
from regret._learning.samples import Samples
from regret._learning.weights import FlatWeights

Minibatch = Callable[[], float]
"""Adds the gradient of its loss to the weights' `grad`, and returns its estimate of KL."""


class PPOTrainer(OnPolicy):
    """Tests hold its gradients and its rates equal to those of skrl's PPO."""

    def __init__(
        self, network: Learnable, collector: Collector, settings: PPO, rng: np.random.Generator
    ) -> None:
        super().__init__(network, collector, settings, rng)
        self.weights = FlatWeights(network.parameters())
        self.adam = Group([self.weights.flat], self.rate)
        further = any(weight.requires_grad for weight in network.body.parameters())
        self._head = wholly_by_hand(network.decision, input_gradient=further)
        self._value = wholly_by_hand(network.critic.layers, input_gradient=further)

    def update(self, rollout: Rollout) -> None:
        network, settings = self.network, self.settings
        with numpy_forward(network.decision, network.critic):
            samples = self._samples(rollout)
        body = network.by_hand(rollout)
        by_hand = PPOByHand.of(body, self._head, self._value, network.decision, samples, settings)
        minibatch = (
            by_hand.minibatch if by_hand else partial(self._by_autograd, rollout, samples, body)
        )
        fixed = None if settings.shuffle else [*map(minibatch, self._divided())]
        for _ in range(settings.epochs):
            batches = fixed or map(minibatch, self._divided())
            divergences = [self._step(batch, rollout) for batch in batches]
            if settings.schedule == "kl":
                self.rate = _adapted(self.rate, float(np.mean(divergences)))

    def state(self) -> Record:
        record = super().state()
        record.put("adam", self.adam.state_dict())
        if self.network.objective is not None:
            record.put("objective", self.network.objective.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        self.adam.load_state_dict(record.group("adam"))
        if self.network.objective is not None:
            self.network.objective.load_state_dict(record.group("objective"))
        return super().restore(record)

    @torch.no_grad()
    def _samples(self, rollout: Rollout) -> Samples:
        decision, critic, settings = self.network.decision, self.network.critic, self.settings
        rows, taken = rollout.rows.ravel(), rollout.actions.reshape(-1, *rollout.actions.shape[2:])
        if not critic.scale.count:
            # skrl starts at a deviation of 1, which would drown rewards that are far smaller.
            size = float(np.abs(rollout.rewards).max())
            critic.scale.update(as_batch(np.array([-size, size]), self.device))
        values = critic.scale.inverse(critic(rollout.features)).cpu().numpy()
        estimates = advantages(rollout, values, settings.discount, settings.gae_lambda).ravel()
        returns = as_batch(estimates + values[rows], self.device)
        critic.scale.update(as_batch(values[rows], self.device))
        critic.scale.update(returns)
        actions = self.collector.actions
        if listed := actions.count if rollout.masks is None else None:
            log_prob = decision.log_probabilities(rollout.features).cpu().numpy()[rows, taken]
        else:
            given = rollout.features[rows], as_batch(taken, self.device), rollout.masks
            log_prob = actions.likelihood(decision, *given)[0].cpu().numpy()
        return Samples(
            rows=rows,
            actions=taken,
            masks=rollout.masks,
            listed=listed,
            log_prob=log_prob,
            advantages=(estimates - estimates.mean()) / (estimates.std(ddof=1) + 1e-8),
            returns=critic.scale(returns).cpu().numpy(),
        )

    def _divided(self) -> list[Indices]:
        """The samples of each minibatch of an epoch."""
        count = self.settings.batch
        order = self.rng.permutation(count) if self.settings.shuffle else np.arange(count)
        return np.array_split(order, self.settings.minibatches)

    def _by_autograd(
        self, rollout: Rollout, samples: Samples, body: Select | None, chosen: Indices
    ) -> Minibatch:
        network, masks = self.network, None if samples.masks is None else samples.masks[chosen]
        rows, places = np.unique(samples.rows[chosen], return_inverse=True)
        taken, old_log_prob, estimates, returns = (
            as_batch(each[chosen], self.device)
            for each in (samples.actions, samples.log_prob, samples.advantages, samples.returns)
        )

        def backward() -> float:
            features = network.features(rollout, rows, body)[places]
            given = features.clone(), taken, masks  # A user's head may work in place.
            log_prob, entropy = self.collector.actions.likelihood(network.decision, *given)
            log_ratio, values = log_prob - old_log_prob, network.critic(features)
            loss = ppo_loss(log_ratio, estimates, values, returns, entropy, self.settings)
            torch.autograd.backward(loss)
            return float(kl_estimate(log_ratio.detach()))

        return backward

    def _step(self, backward: Minibatch, rollout: Rollout) -> float:
        self.weights.clear_gradient()
        divergence = backward()
        self.weights.clip_gradient(self.settings.max_grad_norm)
        self.adam.rate = self.rate
        self.adam.step([self.weights.gradient])
        if self.network.objective is not None:
            self.network.objective.learn(rollout, self.collector.actions, self.rate, self.rng)
        return divergence


def _adapted(rate: float, divergence: float) -> float:
    """The rule of skrl's `KLAdaptiveLR`, with its defaults."""
    if divergence > 0.016:
        return max(rate / 1.5, 1e-6)
    return min(rate * 1.5, 1e-2) if divergence < 0.004 else rate
