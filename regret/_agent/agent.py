"""An agent is a recognition policy ρ followed by a decision policy π. Freezing lives here."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.by_hand import Reshape
from regret._agent.chain import Chain, wholly_by_hand
from regret._agent.prefilters import resolve_prefilters
from regret._base.modules import Movable, as_module, named_tensors
from regret._base.types import Array, Flags
from regret._spaces.actions import Actions


class Recognition(Movable):
    """ρ: prefilters, then a scaler, then an encoder. Observations in, features [B, F] out.

    An encoder with a method `initial_state(batch_size) -> [B, ...]` is recurrent, and is called
    as `encoder(observations, state) -> (features, state)`.
    """

    def __init__(
        self,
        encoder: Callable[..., Any],
        prefilters: Iterable[Callable[..., Any]] = (),
        scaler: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.prefilters = nn.Sequential(*map(as_module, prefilters))
        self.scaler = nn.Identity() if scaler is None else scaler
        self.encoder = as_module(encoder)
        self.frozen = False

    def wrap(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        """Apply the prefilters that need the environment itself, not only its observation."""
        for prefilter in self.prefilters:
            if callable(wrap := getattr(prefilter, "wrap", None)):
                env = wrap(env)
        return env

    @property
    def recurrent(self) -> bool:
        return hasattr(self.encoder, "initial_state")

    def initial_state(self, batch_size: int) -> Tensor:
        """z_0 for a batch of new episodes; zero wide when ρ has no memory."""
        if callable(initial := getattr(self.encoder, "initial_state", None)):
            return torch.as_tensor(initial(batch_size)).detach().clone()
        return torch.zeros(batch_size, 0)

    @property
    def takes_feedback(self) -> bool:
        """Whether the state ends with the previous action and reward, which `remember` writes."""
        return "takes_feedback" in vars(self.encoder)

    def remember(self, state: Tensor, kind: Actions, actions: Array, rewards: Array) -> Tensor:
        """The state once these actions have earned these rewards."""
        if not self.takes_feedback:
            return state
        taken = kind.as_vectors(actions if kind.choices else np.array(kind.for_envs(actions)))
        feedback = as_batch(np.column_stack([taken.reshape(len(state), -1), rewards]), state.device)
        return torch.cat([state[:, : -feedback.shape[1]], feedback], -1)

    def encode(self, filtered: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Everything after the prefilters."""
        scaled = self.scaler(filtered)
        if self.recurrent:
            features, state = self.encoder(scaled, state.to(scaled.device))
        else:
            features = self.encoder(scaled)
        if isinstance(features, torch.distributions.Distribution):
            features = features.sample()
        features = torch.as_tensor(features, dtype=torch.float32, device=filtered.device)
        return features.reshape(len(features), -1), state

    def encode_first(self, filtered: Tensor) -> Tensor:
        """The same with no history."""
        return self.encode(filtered, self.initial_state(len(filtered)))[0]

    def step(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """z_t ~ ρ(z_{t-1}, x_t): the features, and the state to pass next time."""
        return self.encode(self.prefilters(observations), state)

    def forward(self, observations: Tensor) -> Tensor:
        """The features of observations that each begin an episode."""
        return self.encode_first(self.prefilters(observations))

    def _by_hand(self) -> Chain | None:
        parts = self.prefilters, self.scaler, self.encoder, Reshape()
        return None if self.recurrent else wholly_by_hand(*parts)

    def freeze(self) -> Self:
        """Stop gradients, dropout and batch statistics for good."""
        for parameter in self.parameters():
            parameter.requires_grad_(False)
        self.frozen = True
        return self.eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def digests(self) -> dict[str, str]:
        """A hash of each parameter and buffer, to prove that freezing held."""
        return {
            name: hashlib.sha256(
                tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data
            ).hexdigest()
            for name, tensor in named_tensors(self)
        }


class Decision(Movable):
    """π: a memoryless head on the features.

    Args:
        head: Returns the action itself for `Box` actions, and logits for the other kinds.
            A `Box` head may also define `sample(features, noise)` for standard normal noise.
        log_std: For `Box` actions, the spread of a Gaussian around the head's output.
        q_values: The outputs are action values, which must not be sampled as logits.
        random_actions: p of equation 6, the chance of a uniformly random `Discrete` action.
    """

    def __init__(
        self,
        head: Callable[..., Any],
        *,
        log_std: Tensor | None = None,
        q_values: bool = False,
        random_actions: float = 0.0,
    ) -> None:
        super().__init__()
        self.head = as_module(head)
        self.log_std = None if log_std is None else nn.Parameter(log_std.detach().clone())
        self.q_values = q_values
        self.random_actions = random_actions

    def forward(self, features: Tensor) -> Tensor:
        """The head's output, [B, A]."""
        output = self.head(features)
        if isinstance(output, torch.distributions.Categorical):
            output = output.logits
        output = torch.as_tensor(output, dtype=torch.float32, device=features.device)
        return output if output.ndim == 2 else output.reshape(len(features), -1)

    def _by_hand(self) -> Chain | None:
        return wholly_by_hand(self.head, Reshape())

    def log_probabilities(self, features: Tensor, mask: Flags | None = None) -> Tensor:
        """log π(a | z) for every `Discrete` action, [B, A]. The mask says which are allowed."""
        log_policy = _masked(self(features), mask).log_softmax(-1)
        if not self.random_actions:
            # Masked actions have logit -inf, which would make the entropy NaN.
            return log_policy.clamp(min=-1e4)
        return self._with_random_actions(log_policy.exp(), mask).clamp(min=1e-30).log()

    def probabilities(self, features: Tensor, *, greedy: bool, mask: Flags | None = None) -> Tensor:
        """π(a | z) for every `Discrete` action, [B, A], in double precision."""
        logits = _masked(self(features).cpu().double(), mask)
        policy = logits.softmax(-1)
        if greedy:
            best = torch.zeros_like(policy).scatter_(-1, logits.argmax(-1, keepdim=True), 1.0)
            policy = best.where(~policy.isnan(), math.nan)
        return self._with_random_actions(policy, mask)

    def _with_random_actions(self, policy: Tensor, mask: Flags | None) -> Tensor:
        """Equation 6, over the allowed actions."""
        if not (p := self.random_actions):
            return policy
        if mask is None:
            return (1 - p) * policy + p / policy.shape[-1]
        return (1 - p) * policy + p * _masked(torch.zeros_like(policy), mask).softmax(-1)

    @property
    def has_spread(self) -> bool:
        """Whether `Box` actions can be sampled."""
        return self.log_std is not None or hasattr(self.head, "sample")

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        """A `Box` action [B, A] for standard normal noise [B, A]."""
        if self.log_std is not None:
            return self.forward(features) + self.log_std.exp() * noise
        if callable(sample := getattr(self.head, "sample", None)):
            return torch.as_tensor(sample(features, noise))
        return self.forward(features)


class Agent(nn.Module):
    """An encoder and the head that acts on its features.

    The modules are used as given and never changed: every measurement works on a copy.

    Args:
        encoder: A module or callable. It receives a batch of observations in the environment's
            own shape, as unscaled float32.
        head: A module or callable from features to logits (`Discrete` actions) or to the action
            itself (`Box` actions). Leave it out to measure the encoder alone.
        prefilter: Names, modules or callables applied before the encoder, in order.
        q_values: The head returns action values, so actions are always greedy.
    """

    def __init__(
        self,
        encoder: Callable[..., Any],
        head: Callable[..., Any] | None = None,
        *,
        prefilter: Any | Sequence[Any] = (),
        q_values: bool = False,
    ) -> None:
        super().__init__()
        prefilters = resolve_prefilters(prefilter)
        if isinstance(encoder, Recognition) and not prefilters:
            self.recognition = encoder
        elif isinstance(encoder, Recognition):
            prefilters += encoder.prefilters
            self.recognition = Recognition(encoder.encoder, prefilters, encoder.scaler)
        else:
            self.recognition = Recognition(encoder, prefilters)
        self.decision: Decision | None = (
            head
            if head is None or isinstance(head, Decision)
            else Decision(head, q_values=q_values)
        )
        # The value head of an agent trained here, which the paper's protocol keeps.
        self._critic: nn.Module | None = None
        # Set by loaders: raises InputError unless this agent acts as its source does.
        self._prove: Callable[[Agent, gym.Env[Any, Any]], None] | None = None
        # Set by loaders: plain facts about the source, recorded in the result.
        self._origin: dict[str, Any] = {}

    def forward(self, observations: Tensor) -> Tensor:
        """The head's output, or the features where there is no head."""
        features: Tensor = self.recognition(observations)
        return features if self.decision is None else self.decision(features)


def _masked(logits: Tensor, mask: Flags | None) -> Tensor:
    if mask is None:
        return logits
    return logits.where(torch.from_numpy(mask).to(logits.device), -math.inf)


def as_batch(observations: Any, device: str | torch.device = "cpu") -> Tensor:
    """Observations as unscaled float32; always a copy, since encoders may work in place."""
    return torch.from_numpy(np.array(observations, dtype=np.float32)).to(device)
