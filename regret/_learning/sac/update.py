"""skrl's SAC agent with the update of Luo et al. (2025)."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from gymnasium import spaces
from skrl.agents.torch.sac import SAC as SkrlSAC
from skrl.models.torch import Model
from torch import Tensor

from regret._base.seeding import derive
from regret._base.settings import SAC
from regret._learning.adam import Adam, Group
from regret._learning.sac.encoding import EncoderTraining, NextAction
from regret._learning.sac.isolated import learn_in_isolation
from regret._learning.sac.networks import Actor, Encoder
from regret._learning.sac.replay import Batch
from regret.objectives import Objective


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Adam's averages for inactive units decay into denormal numbers, which CPUs are slow at."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


@contextmanager
def _own_stream(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for a moment. `seeded` would cost as much as an update."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or 0])
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


class _Policy(Model):  # type: ignore[misc]
    """The encoder and the actor as a skrl model, with actions from −1 to 1."""

    def __init__(self, encoder: Encoder, actor: Actor, device: str) -> None:
        super().__init__(action_space=spaces.Box(-1.0, 1.0, (actor.actions,)), device=device)
        self.encoder, self.actor = encoder, actor

    def compute(self, inputs: dict[str, Any], *, role: str = "") -> tuple[Tensor, dict[str, Any]]:
        return self.encoder(inputs["observations"]), {}

    def act(self, inputs: dict[str, Any], *, role: str = "") -> tuple[Tensor, dict[str, Any]]:
        actions, log_prob = self.actor.draw(self.compute(inputs)[0])
        return actions, {"log_prob": log_prob}

    def random_act(
        self, inputs: dict[str, Any], *, role: str = ""
    ) -> tuple[Tensor, dict[str, Any]]:
        # skrl's own draws from the space's generator, which is neither seeded nor saved.
        size = (len(inputs["observations"]), self.actor.actions)
        return 2 * torch.rand(size, device=self.device) - 1, {}


class MetricSAC(SkrlSAC):  # type: ignore[misc]
    """SAC whose critic and objective train the encoder, and whose actor never does.

    The critics are not skrl models: they share an encoder, which skrl would freeze along with
    the target networks.

    Args:
        encoder: The one that the actor acts on. From pixels its last layer is the actor's own,
            and the critic gets another on the same convolutions.
        sample: Draws a batch of the given size.
    """

    def __init__(
        self,
        encoder: Encoder,
        actor: Actor,
        settings: SAC,
        objective: Objective,
        sample: Callable[[int], Batch],
        *,
        seed: int,
        device: str,
        action_repeat: int,
    ) -> None:
        policy = _Policy(encoder, actor, device)
        super().__init__(
            models={"policy": policy},
            action_space=policy.action_space,
            device=device,
            cfg={
                "batch_size": settings.batch,
                "random_timesteps": settings.warm_up,
                "initial_entropy_value": settings.temperature,
                "experiment": {"write_interval": 0, "checkpoint_interval": 0},
            },
        )
        self._sample, self._seed = sample, seed
        self.encoder, self.actor = encoder, actor
        self._actor_weights, critic_encoder = list(actor.parameters()), encoder
        if encoder.convolutional:
            self._actor_weights += encoder.projection.parameters()
            critic_encoder = Encoder(
                encoder.trunk, copy.deepcopy(encoder.projection), encoder.width
            )
        self.value = EncoderTraining(
            critic_encoder,
            objective,
            settings,
            actions=actor.actions,
            action_repeat=action_repeat,
            critic_hidden=actor.hidden,
            device=device,
        )
        self.policy_optimizer = Adam(
            Group(self._actor_weights, settings.learning_rate * objective.rate_factor),
            Group([self.log_entropy_coefficient], settings.temperature_rate, beta1=0.5),
        )
        self.isolated: dict[str, EncoderTraining] = {}
        self.losses: dict[str, Tensor] = {}
        """Those of the last update, by name."""

    def update(self, *, timestep: int, timesteps: int) -> None:
        """Update number `timestep`: critic, objective, actor and temperature on one batch."""
        batch = self._sample(self.cfg.batch_size)
        with torch.no_grad():
            temperature = self.log_entropy_coefficient.exp()
            next_features, next_seen = self._encode(batch.next_observations)
            next_action, log_prob = self.actor.draw(next_seen)
            ahead = NextAction(next_action, -temperature * log_prob)
        features, seen = self._encode(batch.observations)
        losses = self.value.losses(batch, features, next_features, ahead)
        self.value.learn(losses)

        action, log_prob = self.actor.draw(seen)
        assert self.value.critic is not None
        value = self.value.critic(features.detach(), action).amin(0)
        losses["actor"] = (temperature * log_prob - value).mean()
        # The temperature's loss, α · excess entropy, is its own gradient in ln α.
        excess_entropy = -float(self._target_entropy) - log_prob.detach().mean()
        gradients = torch.autograd.grad(losses["actor"], self._actor_weights)
        self.policy_optimizer.step([*gradients, temperature * excess_entropy])

        for name, training in self.isolated.items():
            with _own_stream(derive(self._seed, "isolated", name, timestep), self.device):
                losses[f"isolated {name!r}"] = learn_in_isolation(training, batch, ahead)
        self.losses = {name: loss.detach() for name, loss in losses.items()}

    def _encode(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's features and the actor's, from one pass through the trunk."""
        shared = self.encoder.trunk(observations)
        features = self.value.encoder.projection(shared)
        if self.value.encoder is self.encoder:
            return features, features.detach()
        return features, self.encoder.projection(shared.detach())
