"""An objective's loss on transitions that are already encoded."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from regret.objectives._losses import gaussian_loss
from regret.objectives._models import GaussianPredictor, MaxNorm, predictor
from regret.objectives._objective import Objective

_REWARD_SPREAD_WEIGHT = 0.5


@dataclass(frozen=True)
class Latents:
    """Encodings [B, F] of x and its successor x' by the encoder φ and its target copy φ̄."""

    online: Tensor
    """φ(x), the only one with a gradient."""
    next_online: Tensor | None = None
    target: Tensor | None = None
    next_target: Tensor | None = None


class LatentLoss(nn.Module):
    """The models that an objective needs, and its loss. The `reads_` flags say which latents."""

    def __init__(
        self, objective: Objective, width: int, action_size: int, action_repeat: int, hidden: int
    ) -> None:
        super().__init__()
        self.objective, self.cap = objective, objective.cap(action_repeat)
        metric, paid = objective.has_metric, objective.reward_prediction > 0
        self.reads_target = metric and objective.partner == "target"
        self.reads_next_target = metric and objective.successor == "observed"
        self._samples_reward = paid and objective.reward_from == "sample"
        self._samples_successor = metric and objective.successor == "sample"
        self.reads_next_online = (
            objective.self_prediction > 0
            or self._samples_reward
            or (metric and objective.successor != "observed")
        )
        self.transition = self.reward = self.reward_spread = None
        if self.reads_next_online:
            self.transition = GaussianPredictor(width + action_size, hidden, width, most_std=10.0)
        if paid:
            inputs = width if self._samples_reward else width + action_size
            self.reward = predictor(inputs, hidden, 1)
        if metric and objective.reward_spread:
            self.reward_spread = GaussianPredictor(width, hidden, 1, most_std=1.0)
        self.bound = bound(objective, action_repeat)

    def forward(self, latents: Latents, actions: Tensor, rewards: Tensor) -> Tensor:
        """The sum of the terms; 0 where there are none."""
        return sum(self.terms(latents, actions, rewards).values(), latents.online.new_zeros(()))

    def terms(self, latents: Latents, actions: Tensor, rewards: Tensor) -> dict[str, Tensor]:
        """Each weighted loss by name, for actions [B, A] and rewards [B]."""
        objective, z, terms = self.objective, latents.online, {}
        rewards = rewards.reshape(-1, 1).to(z.dtype)
        state_action = reward_input = torch.cat([z, actions], -1)
        successor: tuple[Tensor, ...] = ()
        if self.transition is not None:
            assert latents.next_online is not None
            mean, std = self.transition(state_action)
            successor = (self.bound(mean), std)
            if objective.self_prediction:
                error = gaussian_loss(*successor, latents.next_online)
                terms["self_prediction"] = objective.self_prediction * error
            else:
                # Others read this model, so it must still learn, but not through the encoder.
                alone, spread = self.transition(state_action.detach())
                terms["transition"] = gaussian_loss(self.bound(alone), spread, latents.next_online)
            if self._samples_reward:
                reward_input = self._draw(mean, std)
            if self._samples_successor:
                successor = (self._draw(mean, std),)
        if self.reward is not None:
            error = F.mse_loss(self.reward(reward_input), rewards)
            terms["reward_prediction"] = objective.reward_prediction * error
        reward: tuple[Tensor, ...] = (rewards,)
        if self.reward_spread is not None:
            mean, std = self.reward_spread(z)
            # The study halves this likelihood before weighting it.
            terms["reward_spread"] = _REWARD_SPREAD_WEIGHT * gaussian_loss(mean, std, rewards) / 2
            reward = (rewards, std)
        if objective.has_metric:
            if self.reads_next_target:
                assert latents.next_target is not None
                successor = (latents.next_target,)
            partner = torch.randperm(len(z), device=z.device)
            error = metric_loss(objective, latents, reward, successor, partner, self.cap)
            terms["metric"] = objective.metric * error
        return terms

    def _draw(self, mean: Tensor, std: Tensor) -> Tensor:
        sample: Tensor = self.bound(mean + std * torch.randn_like(std))
        return sample


def bound(objective: Objective, action_repeat: int) -> nn.Module:
    """Max-norm of radius M/2 where the objective asks for it, on latents and their predictions."""
    bounded = objective.normalisation.endswith("max-norm")
    return MaxNorm(objective.cap(action_repeat) / 2) if bounded else nn.Identity()


def metric_loss(
    objective: Objective,
    latents: Latents,
    reward: tuple[Tensor, ...],
    successor: tuple[Tensor, ...],
    partner: Tensor,
    cap: float,
) -> Tensor:
    """J_M, with row i paired with row `partner[i]`. Gradients flow only through D.

    Args:
        reward: Each row's arguments to d_R.
        successor: Each row's arguments to d_T.
        cap: The most that a distance between Gaussians may be.
    """
    others = latents.target if objective.partner == "target" else latents.online
    assert objective.distance is not None
    assert others is not None
    between_successors = objective.transition_distance or objective.distance
    with torch.no_grad():
        d_r = objective.reward_distance(*reward, *(part[partner] for part in reward))
        d_t = between_successors(*successor, *(part[partner] for part in successor))
        if objective.successor == "gaussian":
            d_t = d_t.clamp(max=cap)
    return objective.loss(
        objective.distance(latents.online, others.index_select(0, partner)),
        objective.reward_weight * d_r,
        objective.transition_weight * d_t,
    )
