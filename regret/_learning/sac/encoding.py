"""Training one encoder by SAC's critic loss, by an objective, or by both."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from regret._base.settings import SAC
from regret._learning.adam import Adam, Group
from regret._learning.sac.networks import Encoder, TwinQ
from regret._learning.sac.replay import Batch
from regret.objectives import Objective
from regret.objectives._latent_loss import LatentLoss, Latents
from regret.objectives._targets import follow, target_copy

_MODEL_WEIGHT_DECAY = 1e-7


class NextAction(NamedTuple):
    """a' ~ π(· | x'), [B, A], and its entropy bonus −α ln π(a' | x'), [B]."""

    action: Tensor
    bonus: Tensor


class EncoderTraining(nn.Module):
    """An encoder, its target copy, and the Q heads and models that train it.

    The critic loss and the objective each have their own Adam state for the encoder.

    Args:
        critic_hidden: The width of the Q heads, or None for no critic.
    """

    def __init__(
        self,
        encoder: Encoder,
        objective: Objective,
        settings: SAC,
        *,
        actions: int,
        action_repeat: int,
        critic_hidden: int | None,
        device: str,
    ) -> None:
        super().__init__()
        self.encoder, self.settings = encoder, settings
        self.target_encoder = target_copy(encoder)
        width, rate = encoder.width, settings.learning_rate * objective.rate_factor
        self.models = LatentLoss(objective, width, actions, action_repeat, settings.model_hidden)
        self.critic = None if critic_hidden is None else TwinQ(width, actions, critic_hidden)
        self.target_critic = None if self.critic is None else target_copy(self.critic)
        self.to(device)

        self.model_weights = list(self.models.parameters())
        self.optimizers: dict[str, Adam] = {}
        pairs: list[tuple[nn.Module, nn.Module, float]] = [
            (self.target_encoder, encoder, settings.encoder_polyak)
        ]
        if self.critic is not None and self.target_critic is not None:
            trained = [*encoder.parameters(), *self.critic.parameters()]
            self.optimizers["critic"] = Adam(Group(trained, rate))
            pairs.append((self.target_critic, self.critic, settings.critic_polyak))
        if objective.has_loss:
            groups = [Group(encoder.parameters(), rate)]
            if models := self.model_weights:
                groups.append(Group(models, settings.learning_rate, decay=_MODEL_WEIGHT_DECAY))
            self.optimizers["objective"] = Adam(*groups)
        self._saved_optimizers = nn.ModuleDict(self.optimizers)
        self._followers: list[tuple[list[Tensor], list[Tensor], float]] = [
            (list(target.parameters()), list(source.parameters()), polyak)
            for target, source, polyak in pairs
        ]

    def losses(
        self, batch: Batch, features: Tensor, next_features: Tensor | None, ahead: NextAction
    ) -> dict[str, Tensor]:
        """The loss of each optimizer, given φ(x) with its gradient and φ(x') without."""
        target = next_target = None
        with torch.no_grad():
            if self.models.reads_target:
                target = self.target_encoder(batch.observations)
            if self.models.reads_next_target or self.critic is not None:
                next_target = self.target_encoder(batch.next_observations)
        losses = {}
        if self.critic is not None and self.target_critic is not None:
            soft_value = self.target_critic(next_target, ahead.action).amin(0) + ahead.bonus
            ongoing = batch.terminated.logical_not()
            td_target = batch.rewards.addcmul(ongoing, soft_value, value=self.settings.discount)
            values = self.critic(features, batch.actions)
            losses["critic"] = 2 * F.mse_loss(
                values, td_target.expand_as(values)
            )  # Both heads' sum.
        if "objective" in self.optimizers:
            latents = Latents(features, next_features, target, next_target)
            losses["objective"] = self.models(latents, batch.actions, batch.rewards)
        return losses

    def learn(self, losses: dict[str, Tensor]) -> None:
        """One step of each optimizer, and of the targets.

        All gradients are taken before any step, so that one forward pass serves them all.
        """
        gradients = {name: self.optimizers[name].gradients(loss) for name, loss in losses.items()}
        for name, gradient in gradients.items():
            self.optimizers[name].step(gradient)
        for targets, sources, rate in self._followers:
            follow(targets, sources, rate)
