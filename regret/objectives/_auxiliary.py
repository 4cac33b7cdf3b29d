"""Attaching an objective to an encoder, as PPO does."""

from typing import Self

import torch
from torch import Tensor, nn

from regret._base.settings import SAC
from regret.objectives._latent_loss import LatentLoss, Latents
from regret.objectives._objective import Objective
from regret.objectives._targets import follow, target_copy


class Auxiliary(nn.Module):
    """An objective's loss on an encoder.

    Its parameters and state are its models and, if the objective reads one, a target copy of the
    encoder that takes no gradient. The encoder itself belongs to the caller.

    Args:
        encoder: From observations to normalised features [B, width].
        hidden: The width of each model's one hidden layer.
    """

    def __init__(
        self,
        objective: Objective,
        encoder: nn.Module,
        width: int,
        action_size: int,
        action_repeat: int = 1,
        hidden: int = 512,
    ) -> None:
        super().__init__()
        self._online = (encoder,)  # In a tuple, torch does not adopt it.
        self.models = LatentLoss(objective, width, action_size, action_repeat, hidden)
        reads_target = self.models.reads_target or self.models.reads_next_target
        self.target = target_copy(encoder) if reads_target else None

    def loss(
        self, observations: Tensor, actions: Tensor, rewards: Tensor, next_observations: Tensor
    ) -> Tensor:
        """The weighted loss on B transitions, with float actions [B, A] and rewards [B].

        Pairs and samples are drawn from torch's global generator.
        """
        loss: Tensor = self.models(self.encode(observations, next_observations), actions, rewards)
        return loss

    def encode(self, observations: Tensor, next_observations: Tensor) -> Latents:
        """Only the latents that the objective reads."""
        (encoder,), models, target = self._online, self.models, self.target
        online = encoder(observations)
        with torch.no_grad():
            return Latents(
                online,
                encoder(next_observations) if models.reads_next_online else None,
                target(observations) if target is not None and models.reads_target else None,
                target(next_observations)
                if target is not None and models.reads_next_target
                else None,
            )

    @torch.no_grad()
    def update_target(self, rate: float = SAC.encoder_polyak) -> None:
        """Move the target towards the encoder, and copy its running statistics."""
        if self.target is None:
            return
        (encoder,) = self._online
        follow(list(self.target.parameters()), list(encoder.parameters()), rate)
        for kept, current in zip(self.target.buffers(), encoder.buffers(), strict=True):
            kept.copy_(current)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.target is not None:
            self.target.eval()
        return self
