"""The acting part of a Stable-Baselines3 policy, as plain layers under SB3's own names."""

from __future__ import annotations

import math
from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.recurrent import Recurrent
from regret._readers.layers import Stretched, gaussian
from regret._readers.policy import Decide
from regret._spaces.layout import Layout

if TYPE_CHECKING:
    from sb3_contrib.ars.policies import ARSPolicy
    from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
    from sb3_contrib.qrdqn.policies import QRDQNPolicy
    from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
    from stable_baselines3.dqn.policies import DQNPolicy
    from stable_baselines3.sac.policies import Actor as SACActor
    from stable_baselines3.sac.policies import SACPolicy
    from stable_baselines3.td3.policies import TD3Policy

_LOG_STD_RANGE = (-20, 2)
_LAYERS = "stable_baselines3.common.torch_layers"


@dataclass(frozen=True)
class Actor:
    layers: nn.Sequential
    """From preprocessed observations to the output."""
    decide: Decide
    """What that output means."""
    memory: Recurrent | None = None
    """What runs before the layers, and has a state."""


def actor_critic(policy: ActorCriticPolicy) -> Actor:
    return _acting(policy, features_extractor=_extractor(policy.pi_features_extractor))


def recurrent(policy: RecurrentActorCriticPolicy) -> Actor:
    memory = Recurrent(policy.lstm_actor, _extractor(policy.pi_features_extractor))
    return replace(_acting(policy, lstm_actor=nn.Identity()), memory=memory)


def _acting(policy: ActorCriticPolicy, **first: nn.Module) -> Actor:
    output, explores = policy.action_net, getattr(policy, "use_sde", False)
    switches = policy.action_space
    if isinstance(switches, spaces.MultiBinary) and output.out_features != math.prod(
        switches.shape
    ):
        output = nn.Sequential(output, _OnLessOff())
    layers = _chain(
        **first,
        mlp_extractor=_chain(policy_net=policy.mlp_extractor.policy_net),
        action_net=_MeanAndSpread(output, _Explored(policy)) if explores else output,
    )
    if explores:
        return Actor(layers, gaussian(_bounds(policy)))
    return Actor(layers, partial(Decision, log_std=getattr(policy, "log_std", None)))


def q_network(policy: DQNPolicy) -> Actor:
    net = policy.q_net
    layers = _chain(features_extractor=_extractor(net.features_extractor), q_net=net.q_net)
    return Actor(_chain(q_net=layers), partial(Decision, q_values=True))


def quantile_network(policy: QRDQNPolicy) -> Actor:
    net = policy.quantile_net
    layers = _chain(
        features_extractor=_extractor(net.features_extractor),
        quantile_net=net.quantile_net,
        mean=_MeanQuantile(net.n_quantiles),
    )
    return Actor(_chain(quantile_net=layers), partial(Decision, q_values=True))


def deterministic(policy: TD3Policy) -> Actor:
    actor = policy.actor
    layers = _chain(
        features_extractor=_extractor(actor.features_extractor), mu=actor.mu, **_stretch(policy)
    )
    return Actor(_chain(actor=layers), Decision)


def random_search(policy: ARSPolicy) -> Actor:
    layers = _chain(
        features_extractor=_extractor(policy.features_extractor),
        action_net=policy.action_net,
        **_stretch(policy),
    )
    # ARS takes the largest output, and never trains the outputs to be logits.
    discrete = isinstance(policy.action_space, spaces.Discrete)
    return Actor(layers, partial(Decision, q_values=discrete))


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


def logits_in_turn(policy: RecurrentActorCriticPolicy, inputs: Tensor) -> Tensor:
    """With the state of one environment, the policy takes a batch for the steps of an episode."""
    state = torch.zeros(policy.lstm_hidden_state_shape)
    found, _ = policy.get_distribution(inputs, (state, state), torch.zeros(_rows(inputs)))
    assert isinstance(found.distribution, torch.distributions.Categorical)
    return torch.as_tensor(found.distribution.logits)


def _rows(inputs: Tensor | dict[str, Tensor]) -> int:
    return len(next(iter(inputs.values())) if isinstance(inputs, dict) else inputs)


def q_values(policy: DQNPolicy, inputs: Tensor) -> Tensor:
    return policy.q_net.forward(inputs)


def mean_quantiles(policy: QRDQNPolicy, inputs: Tensor) -> Tensor:
    return policy.quantile_net.forward(inputs).mean(1)


def _stretch(policy: BasePolicy) -> dict[str, nn.Module]:
    bounds = _bounds(policy)
    return {} if bounds is None else {"unscale": Stretched(bounds)}


def _bounds(policy: BasePolicy) -> spaces.Box | None:
    """What the policy stretches its tanh to, if it does."""
    space = policy.action_space
    return space if policy.squash_output and isinstance(space, spaces.Box) else None


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _extractor(extractor: nn.Module) -> nn.Module:
    """On one tensor. Workers need not import SB3 for one that only flattens."""
    own = type(extractor).__module__ == _LAYERS
    if own and not any(True for _ in extractor.parameters()):
        return nn.Flatten()
    seen = getattr(extractor, "_observation_space", None)
    return _Keyed(extractor, Layout.of(seen)) if isinstance(seen, spaces.Dict) else extractor


def _clamped(actor: SACActor) -> nn.Module:
    return nn.Sequential(actor.get_submodule("log_std"), nn.Hardtanh(*_LOG_STD_RANGE))


class _Keyed(nn.Module):
    """Gives an extractor its dictionary, in which discrete entries stay one-hot."""

    def __init__(self, inner: nn.Module, layout: Layout) -> None:
        super().__init__()
        self.inner, self.layout = inner, layout

    def forward(self, packed: Tensor) -> object:
        one_hot = spaces.Discrete | spaces.MultiDiscrete
        return self.inner(
            {
                entry.name: packed[:, entry.span]
                if isinstance(entry.space, one_hot)
                else entry.read(packed)
                for entry in self.layout.entries
            }
        )


class _OnLessOff(nn.Module):
    """One logit for each switch, from MaskablePPO's two."""

    def forward(self, logits: Tensor) -> Tensor:
        return logits[:, 1::2] - logits[:, ::2]


class _MeanQuantile(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, quantiles: Tensor) -> Tensor:
        return quantiles.reshape(len(quantiles), self.count, -1).mean(1)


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
