"""The acting part of a Stable-Baselines3 policy, as plain layers under SB3's own names."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._readers.formats.sb3.archive import library, unsupported
from regret._readers.layers import gaussian

_LOG_STD_RANGE = (-20, 2)


def actor_of(policy: Any, name: object) -> tuple[nn.Module, Callable[[nn.Module], Decision]]:
    """The layers from preprocessed observations to the output, and what that output means."""
    space = policy.action_space
    if not all(
        isinstance(s, spaces.Box | spaces.Discrete) for s in (policy.observation_space, space)
    ):
        raise unsupported(
            name, f"{type(policy).__name__} for {policy.observation_space} and {space}"
        )
    if isinstance(policy, library("dqn.policies").DQNPolicy):
        net = policy.q_net
        layers = _chain(features_extractor=_extractor(net.features_extractor), q_net=net.q_net)
        return _chain(q_net=layers), partial(Decision, q_values=True)
    if isinstance(policy, library("sac.policies").SACPolicy):
        actor = policy.actor
        layers = _chain(
            features_extractor=_extractor(actor.features_extractor),
            latent_pi=actor.latent_pi,
            output=_MeanAndSpread(actor.mu, _Explored(actor) if actor.use_sde else _clamped(actor)),
        )
        return _chain(actor=layers), gaussian(space)
    actor_critic = isinstance(policy, library("common.policies").ActorCriticPolicy)
    if (
        not actor_critic
        or hasattr(policy, "lstm_actor")
        or not hasattr(policy.mlp_extractor, "policy_net")
    ):
        raise unsupported(name, type(policy).__name__)
    output = policy.action_net
    model = _chain(
        features_extractor=_extractor(policy.pi_features_extractor),
        mlp_extractor=_chain(policy_net=policy.mlp_extractor.policy_net),
        action_net=_MeanAndSpread(output, _Explored(policy)) if policy.use_sde else output,
    )
    if policy.use_sde:
        return model, gaussian(space if policy.squash_output else None)
    return model, partial(Decision, log_std=getattr(policy, "log_std", None))


def own_output(policy: Any, observations: Tensor) -> Tensor:
    """Logits, Q-values or greedy actions, by SB3's own code and with its own preprocessing."""
    if isinstance(policy.action_space, spaces.Box):
        return torch.as_tensor(policy.predict(observations.numpy(), deterministic=True)[0])
    inputs, _ = policy.obs_to_tensor(observations.numpy())
    output: Tensor = (
        policy.q_net(inputs)
        if hasattr(policy, "q_net")
        else policy.get_distribution(inputs).distribution.logits
    )
    return output


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _extractor(extractor: nn.Module) -> nn.Module:
    """Workers then need not import SB3 for an MLP."""
    plain = type(extractor) is library("common.torch_layers").FlattenExtractor
    return nn.Flatten() if plain else extractor


def _clamped(actor: Any) -> nn.Module:
    return nn.Sequential(actor.log_std, nn.Hardtanh(*_LOG_STD_RANGE))


class _MeanAndSpread(nn.Module):
    def __init__(self, mu: nn.Module, log_std: nn.Module) -> None:
        super().__init__()
        self.mu, self.log_std = mu, log_std

    def forward(self, latent: Tensor) -> Tensor:
        return torch.cat([self.mu(latent), self.log_std(latent)], -1)


class _Explored(nn.Module):
    """The log standard deviation of gSDE, with its noise drawn anew at each step."""

    variance: Tensor

    def __init__(self, owner: Any) -> None:
        super().__init__()
        self.register_buffer("variance", owner.action_dist.get_std(owner.log_std).detach() ** 2)
        self.epsilon = owner.action_dist.epsilon

    def forward(self, latent: Tensor) -> Tensor:
        log_std: Tensor = (latent**2 @ self.variance + self.epsilon).log() / 2
        return log_std
