"""skrl's PPO agent, with an update that runs the network on distinct inputs only."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from skrl.agents.torch.ppo import PPO as SkrlPPO
from skrl.resources.schedulers.torch import KLAdaptiveLR
from torch import Tensor, nn

from regret._agent import Decision
from regret._layers import Standardize
from regret._learning.ppo_loss import (
    Minibatch,
    Samples,
    kl_estimate,
    log_prob_and_entropy,
    ppo_loss,
    summarise,
)
from regret._learning.rollout import Collector, Indices, Rollout, advantages
from regret._networks import Critic
from regret._record import Record
from regret._settings import PPO
from regret.objectives._auxiliary import Auxiliary

logging.getLogger("skrl").setLevel(logging.ERROR)

_AUXILIARY_BATCH = 128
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
    auxiliary: Auxiliary | None = None
    encode_all: Callable[[], Tensor] | None = None
    """Where every rollout has the same inputs: `body` on all of them."""

    def parameters(self) -> list[nn.Parameter]:
        parts = nn.ModuleList([self.body, self.decision, self.critic])
        if self.auxiliary is not None:
            parts.append(self.auxiliary)
        return [parameter for parameter in parts.parameters() if parameter.requires_grad]


class _Weights(nn.Module):
    """All weights as views of one vector, so that clipping and Adam take one call each."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        super().__init__()
        self.device = parameters[0].device
        self.flat = nn.Parameter(torch.cat([part.detach().reshape(-1) for part in parameters]))
        self.flat.grad = self.gradient = torch.zeros_like(self.flat)
        sizes = [part.numel() for part in parameters]
        views = zip(self.flat.detach().split(sizes), self.gradient.split(sizes), strict=True)
        for part, (weights, gradient) in zip(parameters, views, strict=True):
            part.data, part.grad = weights.view(part.shape), gradient.view(part.shape)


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
        weights = _Weights(network.parameters())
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
        self.budget, self.rng, self.steps, self.gradient = budget, rng, 0, weights.gradient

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
        fixed = None if settings.shuffle else list(self._minibatches(samples))
        for _ in range(settings.epochs):
            steps = [(self._learn(b), b) for b in fixed or self._minibatches(samples)]
            if self.scheduler is not None:
                self.scheduler.step(np.mean([kl_estimate(*step) for step in steps]))

    def state(self) -> Record:
        record = self.collector.state()
        record.facts |= {"steps": self.steps, "rng": self.rng.bit_generator.state}
        record.put_optimizer("adam", self.optimizer)
        if self.network.auxiliary is not None:
            record.put("auxiliary", self.network.auxiliary.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        self.steps, self.rng.bit_generator.state = record.facts["steps"], record.facts["rng"]
        record.restore_optimizer("adam", self.optimizer)
        if self.network.auxiliary is not None:
            self.network.auxiliary.load_state_dict(record.group("auxiliary"))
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
            critic.scale.update(self._tensor(np.array([-size, size])))
        values = critic.scale.inverse(critic(rollout.features)).cpu().numpy()
        estimates = advantages(rollout, values, settings.discount, settings.gae_lambda).ravel()
        returns = self._tensor(estimates + values[rows])
        critic.scale.update(self._tensor(values[rows]))
        critic.scale.update(returns)
        decision = self.network.decision
        if decision.log_std is None:
            log_prob = decision.log_probabilities(rollout.features)[rows, actions]
        else:
            taken = self._tensor(actions)
            log_prob = log_prob_and_entropy(decision, rollout.features[rows], taken)[0][:, 0]
        return Samples(
            rows=rows,
            actions=actions,
            log_prob=log_prob.cpu().numpy(),
            advantages=(estimates - estimates.mean()) / (estimates.std(ddof=1) + 1e-8),
            returns=critic.scale(returns).cpu().numpy(),
        )

    def _minibatches(self, samples: Samples) -> Iterator[Minibatch]:
        count = len(samples.rows)
        order = self.rng.permutation(count) if self.settings.shuffle else np.arange(count)
        every = len(self.rollout.inputs) if self.network.encode_all else None
        with torch.no_grad():
            actions = self.network.decision(self.rollout.features[:1]).shape[1]
        for chosen in np.array_split(order, self.settings.minibatches):
            yield summarise(samples, chosen, actions, self.device, every)

    def _learn(self, batch: Minibatch) -> Tensor:
        """One gradient step. Returns log r."""
        network = self.network
        if network.encode_all is None:
            features = network.body(self._inputs(batch.rows))
        else:
            features = network.encode_all()
        log_prob, entropy = log_prob_and_entropy(network.decision, features, batch.actions)
        log_ratio = log_prob - batch.log_prob
        loss = ppo_loss(log_ratio, entropy, network.critic(features), batch, self.settings)
        if network.auxiliary is not None:
            loss = loss + self._auxiliary_loss(network.auxiliary, log_prob.shape[1])
        gradient = self.gradient.zero_()
        loss.backward()
        norm = float(gradient.norm())
        if not np.isfinite(norm):
            raise FloatingPointError("PPO's loss was NaN or infinite")
        if 0 < self.settings.max_grad_norm < norm:
            gradient *= self.settings.max_grad_norm / (norm + 1e-6)
        self.optimizer.step()
        if network.auxiliary is not None:
            network.auxiliary.update_target()
        return log_ratio.detach()

    def _auxiliary_loss(self, auxiliary: Auxiliary, choices: int) -> Tensor:
        rollout = self.rollout
        t, env = (self.rng.integers(size, size=_AUXILIARY_BATCH) for size in rollout.rows.shape)
        actions = rollout.actions[t, env]
        return auxiliary.loss(
            self._inputs(rollout.rows[t, env]),
            self._tensor(actions if actions.ndim == 2 else np.eye(choices)[actions]),
            self._tensor(rollout.rewards[t, env]),
            self._inputs(rollout.next_rows[t, env]),
        )

    def _update_scalers(self) -> None:
        rows = self.rollout.rows.ravel()
        for scaler in self.network.scalers:
            for first in range(0, len(rows), _CHUNK):
                scaler.update(self._inputs(rows[first : first + _CHUNK]))

    def _inputs(self, rows: Indices) -> Tensor:
        return self.rollout.inputs.index_select(0, torch.from_numpy(rows).to(self.device)).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)
