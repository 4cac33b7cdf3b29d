"""skrl's PPO agent, unmodified: its memory, advantages, loss, scaler of values and optimiser.

regret plays each rollout, and then shows it to the agent step by step. The weights stand still
during a rollout, so the agent records just what it would have if it had played itself.

As an observation, skrl is given its number in the rollout, and the networks look it up. So its
memory holds no pictures, and the networks run once on each distinct input.
"""

import logging
from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from skrl.agents.torch.ppo import PPO as Agent
from skrl.memories.torch import RandomMemory
from skrl.models.torch import GaussianMixin, Model, MultiCategoricalMixin
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.resources.schedulers.torch import KLAdaptiveLR
from torch import Tensor, nn

from regret._agent import as_batch
from regret._base.record import Record
from regret._base.settings import PPO
from regret._base.types import Flags, Indices
from regret._learning.ppo.on_policy import Learnable, OnPolicy
from regret._learning.ppo.rollout import Collector, Rollout
from regret._spaces.actions import Actions

logging.getLogger("skrl").setLevel(logging.ERROR)

Inputs = dict[str, Tensor]
Outputs = tuple[Tensor, dict[str, Tensor | None]]


class _Networks(Model):  # type: ignore[misc]
    """The policy and the value on one encoder."""

    _features: Tensor
    _places: Indices

    def __init__(self, network: Learnable, actions: Actions, space: spaces.Space[object]) -> None:
        Model.__init__(self, action_space=space, device=network.parameters()[0].device)
        self.parts = nn.ModuleList([network.body, network.decision, network.critic])
        self.network, self.actions = network, actions
        self.played = torch.empty(0)
        """The actions of the step that is being shown to the agent."""

    @torch.no_grad()
    def look_up_in(self, rollout: Rollout) -> None:
        """Its T × N observations are numbered first, and then those that followed them."""
        self._rollout, self._by_hand = rollout, self.network.by_hand(rollout)
        self._rows = np.concatenate([rollout.rows, rollout.next_rows], axis=None)
        self._played_policy = self._policy(rollout.features, rollout.rows.ravel(), rollout.masks)
        self._played_values = self.network.critic(rollout.features)[self._rows, None]

    def train(self, mode: bool = True) -> Self:
        """skrl asks for training mode, in which dropout would change the policy that played."""
        return self

    def compute(self, inputs: Inputs, role: str = "") -> Outputs:
        rollout, network, numbers = self._rollout, self.network, inputs["observations"][:, 0].long()
        others: dict[str, Tensor | None] = {"log_std": network.decision.log_std}
        if not torch.is_grad_enabled():  # No weight has moved since the rollout.
            return (self._played_values if role == "value" else self._played_policy)[
                numbers
            ], others
        if role == "value":  # In an update, skrl asks for the policy and then for its value.
            return network.critic(self._features)[self._places, None], {}
        chosen = numbers.cpu().numpy()
        rows, self._places = np.unique(self._rows[chosen], return_inverse=True)
        self._features = network.features(rollout, rows, self._by_hand)
        masks = None if rollout.masks is None else rollout.masks[chosen]
        return self._policy(self._features, self._places, masks), others

    def _policy(self, features: Tensor, places: Indices, masks: Flags | None) -> Tensor:
        """Logits, or means of real actions. The head gets a copy, since it may work in place."""
        if masks is None:
            return self.actions.parameters(self.network.decision, features.clone())[places]
        return self.actions.parameters(self.network.decision, features[places], masks)

    def act(self, inputs: Inputs, *, role: str = "") -> Outputs:
        if role == "value":
            return self.compute(inputs, role)
        inputs = {"taken_actions": self.played} | inputs
        return inputs["taken_actions"], self.mixin.act(self, inputs, role=role)[1]


class _Choosing(_Networks, MultiCategoricalMixin):  # type: ignore[misc]
    mixin = MultiCategoricalMixin

    def __init__(self, network: Learnable, actions: Actions) -> None:
        _Networks.__init__(self, network, actions, spaces.MultiDiscrete(list(actions.choices)))
        MultiCategoricalMixin.__init__(self)


class _Gaussian(_Networks, GaussianMixin):  # type: ignore[misc]
    mixin = GaussianMixin

    def __init__(self, network: Learnable, actions: Actions) -> None:
        _Networks.__init__(self, network, actions, spaces.Box(-np.inf, np.inf, (actions.outputs,)))
        GaussianMixin.__init__(self, clip_log_std=False)


class StockTrainer(OnPolicy):
    def __init__(
        self, network: Learnable, collector: Collector, settings: PPO, rng: np.random.Generator
    ) -> None:
        super().__init__(network, collector, settings, rng)
        actions = collector.actions
        self.model = (_Choosing if actions.choices else _Gaussian)(network, actions)
        self.values = RunningStandardScaler(1, device=self.device)
        if (scale := network.critic.scale).count:  # The critic has learned on this scale.
            self.values.running_mean[:], self.values.running_variance[:] = (
                scale.mean,
                scale.variance,
            )
            self.values.current_count.fill_(scale.count)
        self.agent = Agent(
            models={"policy": self.model, "value": self.model},
            memory=RandomMemory(
                memory_size=settings.rollout, num_envs=settings.envs, device=self.device
            ),
            observation_space=1,
            action_space=self.model.action_space,
            device=self.device,
            cfg={
                "rollouts": settings.rollout,
                "learning_epochs": settings.epochs,
                "mini_batches": settings.minibatches,
                "learning_rate": settings.learning_rate,
                "learning_rate_scheduler": KLAdaptiveLR if settings.schedule == "kl" else None,
                "discount_factor": settings.discount,
                "gae_lambda": settings.gae_lambda,
                "ratio_clip": settings.clip,
                "entropy_loss_scale": settings.entropy_scale,
                "value_loss_scale": settings.value_scale,
                "grad_norm_clip": settings.max_grad_norm,
                "value_clip": 0,
                "value_preprocessor": lambda: self.values,
                "time_limit_bootstrap": True,
                "experiment": {"write_interval": 0, "checkpoint_interval": 0},
            },
        )
        self.agent.init()
        self.agent.enable_training_mode(True)

    def update(self, rollout: Rollout) -> None:
        agent, (rates,) = self.agent, self.agent.optimizer.param_groups
        rates["lr"] = self.rate
        self.model.look_up_in(rollout)
        ends = rollout.terminated, rollout.ended & ~rollout.terminated
        numbers = np.arange(self.settings.batch)
        columns = (
            as_batch(part, self.device).reshape(*rollout.rows.shape, -1)
            for part in (numbers, rollout.actions, rollout.rewards, *ends)
        )
        for t, step in enumerate(zip(*columns, strict=True)):
            self._show(t, *step)
            agent.post_interaction(timestep=t, timesteps=0)  # The last of these updates.
        self.rate = rates["lr"]
        agent.tracking_data.clear()
        if not all(weight.isfinite().all() for weight in self.network.parameters()):
            raise FloatingPointError("The loss was NaN or infinite")
        self._keep_scale()

    def state(self) -> Record:
        record = super().state()
        record.put_optimizer("adam", self.agent.optimizer)
        record.put("values", self.values.state_dict())
        return record

    def restore(self, record: Record) -> bool:
        record.restore_optimizer("adam", self.agent.optimizer)
        self.values.load_state_dict(record.group("values"))
        return super().restore(record)

    @torch.no_grad()
    def _show(
        self, t: int, seen: Tensor, actions: Tensor, rewards: Tensor, ended: Tensor, cut: Tensor
    ) -> None:
        self.model.played = actions
        self.agent.record_transition(
            observations=seen,
            states=None,
            actions=self.agent.act(seen, None, timestep=t, timesteps=0)[0],
            rewards=rewards,
            next_observations=seen + self.settings.batch,
            next_states=None,
            terminated=ended.bool(),
            truncated=cut.bool(),
            infos={},
            timestep=t,
            timesteps=0,
        )

    def _keep_scale(self) -> None:
        """Store skrl's statistics of values with the critic, for a later training to go on from."""
        scale, values = self.network.critic.scale, self.values
        scale.mean.copy_(values.running_mean[0])
        scale.variance.copy_(values.running_variance[0])
        scale.count.copy_(values.current_count)
        scale.spread.copy_(scale.variance.sqrt() + values.epsilon)
