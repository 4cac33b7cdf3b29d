"""The policy in one step of PPO: forwards to log π, then backwards from a given gradient."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.by_hand import column_sums
from regret._agent.chain import ByAutograd, Chain
from regret._base.types import Floats
from regret._learning.by_hand.ppo_loss import Minibatch
from regret._spaces.actions import Actions


class Policy(Protocol):
    def forward(self, features: Floats, batch: Minibatch) -> Floats:
        """log π, [U, A]."""

    def backward(self, gradient: Floats) -> Floats:
        """Add to the gradient of each of its weights, and give the gradient in the features."""


class Listing:
    """For minibatches that list the actions."""

    def __init__(self, decision: Decision, device: torch.device, *, input_gradient: bool) -> None:
        self._logits = Chain(decision.head, input_gradient=input_gradient)
        if decision.random_actions or not self._logits.by_hand:
            general = ByAutograd(decision.log_probabilities, device, input_gradient=input_gradient)
            self._logits = Chain(general, input_gradient=input_gradient)

    def forward(self, features: Floats, batch: Minibatch) -> Floats:
        # Sums over a few actions are many times faster with each action's column in one piece.
        logits = np.asfortranarray(self._logits.forward(features))
        shifted = logits - logits.max(-1, keepdims=True)
        self._policy = np.exp(shifted)
        total = self._policy.sum(-1, keepdims=True)
        self._policy /= total
        log_policy: Floats = shifted - np.log(total)
        return log_policy

    def backward(self, gradient: Floats) -> Floats:
        # ∂ log π_a / ∂ logit_b = [a = b] − π_b
        return self._logits.propagate(gradient - self._policy * gradient.sum(-1, keepdims=True))


class Gaussian:
    """For single samples of real actions. It adds the gradient of the entropy itself."""

    def __init__(
        self,
        decision: Decision,
        device: torch.device,
        entropy_scale: float,
        *,
        input_gradient: bool,
    ) -> None:
        assert decision.log_std is not None
        self._log_std: nn.Parameter = decision.log_std
        self._entropy_scale, self._mean = (
            entropy_scale,
            Chain(decision.head, input_gradient=input_gradient),
        )
        if not self._mean.by_hand:
            self._mean = Chain(
                ByAutograd(decision, device, input_gradient=input_gradient),
                input_gradient=input_gradient,
            )

    def forward(self, features: Floats, batch: Minibatch) -> Floats:
        assert batch.actions is not None
        log_std = self._log_std.numpy(force=True).ravel()
        self._precision = np.exp(-log_std)
        self._distance = (batch.actions - self._mean.forward(features)) * self._precision
        constant = log_std.sum() + len(log_std) * math.log(2 * math.pi) / 2
        log_prob: Floats = np.square(self._distance) @ np.full_like(log_std, -0.5) - constant
        return log_prob[:, None]

    def backward(self, gradient: Floats) -> Floats:
        # With d = (a − μ) / σ: ∂ log π / ∂μ = d / σ, ∂ log π / ∂ log σ = d² − 1, ∂H / ∂ log σ = 1
        if (stored := self._log_std.grad) is not None:
            own = column_sums(gradient * (np.square(self._distance) - 1)) - self._entropy_scale
            stored += torch.from_numpy(own).to(stored).view_as(stored)
        return self._mean.propagate(gradient * self._distance * self._precision)


class Sampling:
    """For single samples of any kind of action. It adds the gradient of the entropy itself."""

    def __init__(
        self,
        decision: Decision,
        actions: Actions,
        device: torch.device,
        entropy_scale: float,
        *,
        input_gradient: bool,
    ) -> None:
        self._decision, self._actions, self._entropy_scale = decision, actions, entropy_scale
        self._both = ByAutograd(self._likelihood_and_entropy, device, input_gradient=input_gradient)

    def forward(self, features: Floats, batch: Minibatch) -> Floats:
        self._batch = batch
        return self._both.forward(features)[:-1]

    def backward(self, gradient: Floats) -> Floats:
        return self._both.propagate(np.vstack([gradient, np.float32(-self._entropy_scale)]))

    def _likelihood_and_entropy(self, features: Tensor) -> Tensor:
        taken = torch.as_tensor(self._batch.actions, device=features.device)
        log_prob, entropy = self._actions.likelihood(
            self._decision, features, taken, self._batch.masks
        )
        return torch.cat([log_prob, entropy[None]])[:, None]
