"""SAC's update, as in Luo et al. (2025)."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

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


class _Explorer(nn.Module):
    """An actor with a linear layer and a normalisation of its own, after the convolutions."""

    def __init__(self, encoder: Encoder, actor: Actor) -> None:
        super().__init__()
        self.projection, self.actor = copy.deepcopy((encoder.projection, actor))

    def draw(self, convolved: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor.draw(self.projection(convolved.detach()))


class MetricSAC:
    """SAC whose critic and objective train the encoder, and whose actor never does.

    From pixels, Luo et al.'s actor shares only the convolutions. Such an actor explores and sets
    the critic's TD targets. The agent's own head learns beside it, by the same loss, on the
    critic's features, so that the encoder which is measured is the one that the critic trains.

    Args:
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
        self.sample, self._seed = partial(sample, settings.batch), seed
        self._device = torch.device(device)
        start = torch.ones(1, device=device) * settings.temperature
        self.log_temperature = start.log().requires_grad_()
        self.encoder, self.actor = encoder, actor
        self.explorer = _Explorer(encoder, actor) if encoder.convolutional else None
        self._actor_weights = list(nn.ModuleList(filter(None, [actor, self.explorer])).parameters())
        self.value = EncoderTraining(
            encoder,
            objective,
            settings,
            actions=actor.actions,
            action_repeat=action_repeat,
            critic_hidden=actor.hidden,
            device=device,
        )
        self.policy_optimizer = Adam(
            Group(self._actor_weights, settings.learning_rate * objective.rate_factor),
            Group([self.log_temperature], settings.temperature_rate, beta1=0.5),
        )
        self.isolated: dict[str, EncoderTraining] = {}
        self.losses: dict[str, float] = {}
        """Those of the last update, by name."""

    def explore(self, observations: Tensor) -> Tensor:
        """Actions from −1 to 1."""
        return self._draw(*self._encode(observations))[0]

    def update(self, number: int) -> None:
        """Critic, objective, actor and temperature on one batch."""
        batch = self.sample()
        with torch.no_grad():
            temperature = self.log_temperature.exp()
            next_shared, next_features = self._encode(batch.next_observations)
            next_action, log_prob = self._draw(next_shared, next_features)
            ahead = NextAction(next_action, -temperature * log_prob)
        shared, features = self._encode(batch.observations)
        losses = self.value.losses(batch, features, next_features, ahead)
        self.value.learn(losses)

        def actor_loss(action: Tensor, log_prob: Tensor) -> Tensor:
            assert self.value.critic is not None
            value: Tensor = self.value.critic(features.detach(), action).amin(0)
            return (temperature * log_prob - value).mean()

        action, log_prob = self._draw(shared, features)
        losses["actor"] = actor_loss(action, log_prob)
        if self.explorer is not None:
            losses["actor"] = losses["actor"] + actor_loss(*self.actor.draw(features.detach()))
        # The temperature's loss, α · excess entropy, is its own gradient in ln α. The target
        # entropy is −1 for each of the action's numbers.
        excess_entropy = self.actor.actions - log_prob.detach().mean()
        gradients = torch.autograd.grad(losses["actor"], self._actor_weights)
        self.policy_optimizer.step([*gradients, temperature * excess_entropy])
        self.losses = {name: loss.item() for name, loss in losses.items()}
        self.losses |= self.learn_in_isolation(number, batch, ahead)

    def learn_in_isolation(self, number: int, batch: Batch, ahead: NextAction) -> dict[str, float]:
        losses = {}
        for name, training in self.isolated.items():
            with _own_stream(derive(self._seed, "isolated", name, number), self._device):
                losses[f"isolated {name!r}"] = learn_in_isolation(training, batch, ahead).item()
        return losses

    def _encode(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The trunk's output, and the features."""
        shared = self.encoder.trunk(observations)
        return shared, self.encoder.projection(shared)

    def _draw(self, shared: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.explorer.draw(shared) if self.explorer else self.actor.draw(features.detach())
