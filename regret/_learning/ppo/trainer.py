"""The fast PPO, whose update runs the network on distinct inputs only."""

from collections.abc import Iterator

import numpy as np
import torch

from regret._agent import as_batch
from regret._agent.chain import Chain, numpy_forward
from regret._base.record import Record
from regret._base.settings import PPO
from regret._learning.adam import Group
from regret._learning.by_hand.patches import Encoding, Select, on_rollout
from regret._learning.by_hand.ppo import Gaussian, Listing, Policy, Sampling
from regret._learning.by_hand.ppo_loss import (
    Minibatch,
    Samples,
    kl_estimate,
    ppo_gradients,
    summarise,
)
from regret._learning.ppo.on_policy import Learnable, OnPolicy
from regret._learning.ppo.rollout import Collector, Rollout, advantages
from regret._learning.weights import FlatWeights


class PPOTrainer(OnPolicy):
    """Tests hold its gradients and its rates equal to those of skrl's PPO."""

    def __init__(
        self, network: Learnable, collector: Collector, settings: PPO, rng: np.random.Generator
    ) -> None:
        super().__init__(network, collector, settings, rng)
        self.weights = FlatWeights(network.parameters())
        self.adam = Group([self.weights.flat], self.rate)
        decision, actions, bonus = network.decision, collector.actions, settings.entropy_scale
        input_gradient = any(weight.requires_grad for weight in network.body.parameters())
        self._value = Chain(
            network.critic.layers, device=self.device, input_gradient=input_gradient
        )
        self._listing = Listing(decision, self.device, input_gradient=input_gradient)
        self._sampling: Policy = (
            Sampling(decision, actions, self.device, bonus, input_gradient=input_gradient)
            if actions.choices
            else Gaussian(decision, self.device, bonus, input_gradient=input_gradient)
        )

    def update(self, rollout: Rollout) -> None:
        with np.errstate(all="ignore"), numpy_forward(self.network.decision, self.network.critic):
            self._update(rollout)

    def _update(self, rollout: Rollout) -> None:
        settings, samples = self.settings, self._samples(rollout)
        select = self.network.select or on_rollout(self.network.body, rollout.inputs)
        fixed = None if settings.shuffle else list(self._minibatches(samples, select))
        for _ in range(settings.epochs):
            batches = fixed or self._minibatches(samples, select)
            divergences = [self._learn(rollout, batch, body) for batch, body in batches]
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
            size = float(np.abs(rollout.rewards).max()) or 1.0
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

    def _minibatches(
        self, samples: Samples, select: Select
    ) -> Iterator[tuple[Minibatch, Encoding]]:
        count = len(samples.rows)
        order = self.rng.permutation(count) if self.settings.shuffle else np.arange(count)
        for chosen in np.array_split(order, self.settings.minibatches):
            batch = summarise(samples, chosen)
            yield batch, select(batch.rows)

    def _learn(self, rollout: Rollout, batch: Minibatch, body: Encoding) -> float:
        """One gradient step. Returns the estimate of KL, if the learning rate follows it."""
        settings, policy = self.settings, self._listing if batch.actions is None else self._sampling
        features = body.features()
        log_prob, values = policy.forward(features, batch), self._value.forward(features)[:, 0]
        policy_gradient, value_gradient = ppo_gradients(log_prob, values, batch, settings)
        self.weights.clear_gradient()
        gradients = policy.backward(policy_gradient), self._value.propagate(value_gradient[:, None])
        if self._value.input_gradient:
            body.chain.propagate(np.add(*gradients))
        self.weights.clip_gradient(settings.max_grad_norm)
        self.adam.rate = self.rate
        self.adam.step([self.weights.gradient])
        if self.network.objective is not None:
            self.network.objective.learn(rollout, self.collector.actions, self.rate, self.rng)
        return kl_estimate(log_prob, batch) if settings.schedule == "kl" else 0.0


def _adapted(rate: float, divergence: float) -> float:
    """The rule of skrl's `KLAdaptiveLR`, with its defaults."""
    if divergence > 0.016:
        return max(rate / 1.5, 1e-6)
    return min(rate * 1.5, 1e-2) if divergence < 0.004 else rate
