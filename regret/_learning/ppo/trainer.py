"""skrl's PPO agent, with an update that runs the network on distinct inputs only."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from skrl.agents.torch.ppo import PPO as SkrlPPO
from skrl.resources.schedulers.torch import KLAdaptiveLR
from torch import nn

from regret._agent import Decision, as_batch
from regret._agent.layers import Standardize
from regret._agent.networks import Critic
from regret._base.record import Record
from regret._base.settings import PPO
from regret._learning.ppo.heads import heads
from regret._learning.ppo.loss import (
    Minibatch,
    Samples,
    kl_estimate,
    log_probabilities,
    ppo_gradients,
    summarise,
)
from regret._learning.ppo.objective import ObjectiveTraining
from regret._learning.ppo.patches import Encode, Select, on_rollout
from regret._learning.ppo.rollout import Collector, Rollout, advantages
from regret._learning.ppo.weights import FlatWeights

logging.getLogger("skrl").setLevel(logging.ERROR)

_CHUNK = 1024


@dataclass(frozen=True, kw_only=True)
class Learnable:
    """What one PPO run improves."""

    body: nn.Module
    """From a rollout's inputs to features; the identity when ρ is frozen."""
    decision: Decision
    critic: Critic
    scalers: Sequence[Standardize] = ()
    """Those that follow the statistics of the inputs."""
    objective: ObjectiveTraining | None = None
    select: Select | None = None
    """Where every rollout has the same inputs: a faster way to run `body` on some of them."""

    def parameters(self) -> list[nn.Parameter]:
        parts = nn.ModuleList([self.body, self.decision, self.critic])
        return [parameter for parameter in parts.parameters() if parameter.requires_grad]


class PPOTrainer(SkrlPPO):  # type: ignore[misc]
    """skrl supplies the optimiser and the adaptive rate; tests hold `update` equal to skrl's."""

    rollout: Rollout

    def __init__(
        self,
        network: Learnable,
        collector: Collector,
        settings: PPO,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        weights = FlatWeights(network.parameters())
        super().__init__(
            models={"policy": weights, "value": weights},
            device=weights.device,
            cfg={
                "learning_rate": settings.learning_rate,
                "learning_rate_scheduler": KLAdaptiveLR if settings.schedule == "kl" else None,
                "experiment": {"write_interval": 0, "checkpoint_interval": 0},
            },
        )
        self.optimizer.param_groups[0]["fused"] = True
        self.network, self.collector, self.settings = network, collector, settings
        self.budget, self.rng, self.steps, self.weights = budget, rng, 0, weights
        self.heads = heads(network.decision, network.critic)

    def advance(self) -> None:
        self.rollout = self.collector.collect(self.settings.rollout)
        if not self.steps and self.network.scalers:
            self._update_scalers()  # Before any learning, or raw pixels would all be clipped.
            with torch.no_grad():
                chunks = self.rollout.inputs.split(_CHUNK)
                self.rollout.features = torch.cat([self.network.body(c.float()) for c in chunks])
        self.update(timestep=self.steps, timesteps=self.budget)
        if self.steps:
            self._update_scalers()
        self.steps += self.settings.batch

    def update(self, *, timestep: int, timesteps: int) -> None:
        settings, samples = self.settings, self._samples()
        if settings.schedule == "linear":
            rate = settings.learning_rate * (1 - timestep / timesteps)
            self.optimizer.param_groups[0]["lr"] = rate
        select = self.network.select or on_rollout(self.network.body, self.rollout.inputs)
        fixed = None if settings.shuffle else list(self._minibatches(samples, select))
        for _ in range(settings.epochs):
            batches = fixed or self._minibatches(samples, select)
            divergences = [self._learn(batch, encode) for batch, encode in batches]
            if self.scheduler is not None:
                self.scheduler.step(np.mean(divergences))

    def state(self) -> Record:
        record = self.collector.state()
        record.facts |= {"steps": self.steps, "rng": self.rng.bit_generator.state}
        record.put_optimizer("adam", self.optimizer)
        if self.network.objective is not None:
            record.put("objective", self.network.objective.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        self.steps, self.rng.bit_generator.state = record.facts["steps"], record.facts["rng"]
        record.restore_optimizer("adam", self.optimizer)
        if self.network.objective is not None:
            self.network.objective.load_state_dict(record.group("objective"))
        return self.collector.restore(record)

    @torch.no_grad()
    def _samples(self) -> Samples:
        rollout, critic, settings = self.rollout, self.network.critic, self.settings
        rows, actions = (
            rollout.rows.ravel(),
            rollout.actions.reshape(-1, *rollout.actions.shape[2:]),
        )
        if not critic.scale.count:
            # skrl starts at a deviation of 1, which would drown rewards that are far smaller.
            size = float(np.abs(rollout.rewards).max()) or 1.0
            critic.scale.update(as_batch(np.array([-size, size]), self.device))
        values = critic.scale.inverse(critic(rollout.features)).cpu().numpy()
        estimates = advantages(rollout, values, settings.discount, settings.gae_lambda).ravel()
        returns = as_batch(estimates + values[rows], self.device)
        critic.scale.update(as_batch(values[rows], self.device))
        critic.scale.update(returns)
        decision = self.network.decision
        if decision.log_std is None:
            policy = log_probabilities(decision, rollout.features, None)
            log_prob = policy.cpu().numpy()[rows, actions]
        else:
            policy = log_probabilities(
                decision, rollout.features[rows], as_batch(actions, self.device)
            )
            log_prob = policy.cpu().numpy()[:, 0]
        return Samples(
            rows=rows,
            actions=actions,
            choices=policy.shape[1],
            log_prob=log_prob,
            advantages=(estimates - estimates.mean()) / (estimates.std(ddof=1) + 1e-8),
            returns=critic.scale(returns).cpu().numpy(),
        )

    def _minibatches(self, samples: Samples, select: Select) -> Iterator[tuple[Minibatch, Encode]]:
        count = len(samples.rows)
        order = self.rng.permutation(count) if self.settings.shuffle else np.arange(count)
        for chosen in np.array_split(order, self.settings.minibatches):
            batch = summarise(samples, chosen, self.device)
            yield batch, select(batch.rows)

    def _learn(self, batch: Minibatch, encode: Encode) -> float:
        """One gradient step. Returns the estimate of KL, if the learning rate follows it."""
        network, settings = self.network, self.settings
        log_prob, values = self.heads.forward(encode(), batch.actions)
        self.weights.gradient.zero_()
        self.heads.backward(*ppo_gradients(log_prob, values, batch, settings))
        if (log_std := network.decision.log_std) is not None and log_std.grad is not None:
            log_std.grad.sub_(settings.entropy_scale)  # H = Σ log σ + a constant
        self.weights.clip_gradient(settings.max_grad_norm)
        self.weights.step(self.optimizer)
        if network.objective is not None:
            rate = self.optimizer.param_groups[0]["lr"]
            network.objective.learn(self.rollout, log_prob.shape[1], rate, self.rng)
        return 0.0 if self.scheduler is None else kl_estimate(log_prob, batch)

    def _update_scalers(self) -> None:
        rows = self.rollout.rows.ravel()
        for scaler in self.network.scalers:
            for first in range(0, len(rows), _CHUNK):
                scaler.update(self.rollout.inputs_at(rows[first : first + _CHUNK]))
