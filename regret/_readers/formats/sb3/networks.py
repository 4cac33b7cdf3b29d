"""The acting part of a Stable-Baselines3 policy, as plain layers under SB3's own names."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._readers.layers import gaussian
from regret._readers.policy import Decide

if TYPE_CHECKING:
    from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
    from stable_baselines3.dqn.policies import DQNPolicy
    from stable_baselines3.sac.policies import Actor as SACActor
    from stable_baselines3.sac.policies import SACPolicy

_LOG_STD_RANGE = (-20, 2)
_FLATTEN = "stable_baselines3.common.torch_layers.FlattenExtractor"


@dataclass(frozen=True)
class Actor:
    layers: nn.Sequential
    """From preprocessed observations to the output."""
    decide: Decide
    """What that output means."""


def actor_critic(policy: ActorCriticPolicy) -> Actor:
    output = policy.action_net
    layers = _chain(
        features_extractor=_extractor(policy.pi_features_extractor),
        mlp_extractor=_chain(policy_net=policy.mlp_extractor.policy_net),
        action_net=_MeanAndSpread(output, _Explored(policy)) if policy.use_sde else output,
    )
    if policy.use_sde:
        return Actor(layers, gaussian(_bounds(policy)))
    return Actor(layers, partial(Decision, log_std=getattr(policy, "log_std", None)))


def q_network(policy: DQNPolicy) -> Actor:
    net = policy.q_net
    layers = _chain(features_extractor=_extractor(net.features_extractor), q_net=net.q_net)
    return Actor(_chain(q_net=layers), partial(Decision, q_values=True))


def squashed_gaussian(policy: SACPolicy) -> Actor:
    actor = policy.actor
    layers = _chain(
        features_extractor=_extractor(actor.features_extractor),
        latent_pi=actor.latent_pi,
        output=_MeanAndSpread(actor.mu, _Explored(actor) if actor.use_sde else _clamped(actor)),
    )
    return Actor(_chain(actor=layers), gaussian(_bounds(policy)))


def logits(policy: ActorCriticPolicy, inputs: Tensor) -> Tensor:
    distribution = policy.get_distribution(inputs).distribution
    assert isinstance(distribution, torch.distributions.Categorical)
    return torch.as_tensor(distribution.logits)


def q_values(policy: DQNPolicy, inputs: Tensor) -> Tensor:
    return policy.q_net.forward(inputs)


def _bounds(policy: BasePolicy) -> spaces.Box | None:
    """What the policy stretches its tanh to, if it does."""
    space = policy.action_space
    return space if policy.squash_output and isinstance(space, spaces.Box) else None


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _extractor(extractor: nn.Module) -> nn.Module:
    """Workers then need not import SB3 for an MLP."""
    kind = type(extractor)
    return nn.Flatten() if f"{kind.__module__}.{kind.__name__}" == _FLATTEN else extractor


def _clamped(actor: SACActor) -> nn.Module:
    return nn.Sequential(actor.get_submodule("log_std"), nn.Hardtanh(*_LOG_STD_RANGE))


class _MeanAndSpread(nn.Module):
    def __init__(self, mu: nn.Module, log_std: nn.Module) -> None:
        super().__init__()
        self.mu, self.log_std = mu, log_std

    def forward(self, latent: Tensor) -> Tensor:
        return torch.cat([self.mu(latent), self.log_std(latent)], -1)


class _Explored(nn.Module):
    """The log standard deviation of gSDE, with its noise drawn anew at each step."""

    variance: Tensor

    def __init__(self, owner: ActorCriticPolicy | SACActor) -> None:
        super().__init__()
        noise: Any = owner.action_dist
        self.register_buffer("variance", noise.get_std(owner.log_std).detach() ** 2)
        self.epsilon = noise.epsilon

    def forward(self, latent: Tensor) -> Tensor:
        log_std: Tensor = (latent**2 @ self.variance + self.epsilon).log() / 2
        return log_std
