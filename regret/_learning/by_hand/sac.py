"""SAC's update on vectors, with its gradients written out. Tests hold it to `MetricSAC`."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.by_hand import Layer, ReLU, column_sums, view
from regret._agent.chain import Chain
from regret._base.types import Floats
from regret._learning.sac.encoding import NextAction
from regret._learning.sac.networks import LOG_STD, Encoder, TwinQ
from regret._learning.sac.replay import Batch
from regret._learning.sac.update import MetricSAC
from regret._learning.weights import FlatWeights
from regret.objectives._latent_loss import Latents

_MIDDLE, _REACH = (LOG_STD[1] + LOG_STD[0]) / 2, (LOG_STD[1] - LOG_STD[0]) / 2


class ByHand:
    """It takes over a learner on the CPU whose actor and critic share the whole encoder."""

    def __init__(self, learner: MetricSAC) -> None:
        value, self._learner, self._value = learner.value, learner, learner.value
        assert isinstance(value.critic, TwinQ)
        assert isinstance(value.target_critic, TwinQ)
        assert isinstance(value.target_encoder, Encoder)
        self._weights = _laid_out(value.encoder, value.critic)
        self._targets = _laid_out(value.target_encoder, value.target_critic)
        self._actor_weights = _laid_out(learner.actor)
        self._in_encoder = size = sum(weight.numel() for weight in value.encoder.parameters())
        value.optimizers["critic"].group(0).lay_on(self._weights.flat)
        learner.policy_optimizer.group(0).lay_on(self._actor_weights.flat)
        if "objective" in value.optimizers:
            value.optimizers["objective"].group(0).lay_on(self._weights.flat[:size])
        self._polyak = np.full(len(self._weights.flat), value.settings.critic_polyak, np.float32)
        self._polyak[:size] = value.settings.encoder_polyak
        self._encoder, self._target_encoder = (
            Chain(each.trunk, each.projection) for each in (value.encoder, value.target_encoder)
        )
        self._critic, self._target_critic = _twin_q(value.critic), _twin_q(value.target_critic)
        self._actor = _SquashedGaussian(Chain(learner.actor.layers))

    def explore(self, observations: Tensor) -> Tensor:
        with np.errstate(all="ignore"):
            features = self._encoder.forward(observations.numpy())
            return torch.from_numpy(self._actor.draw(features)[0])

    def update(self, number: int) -> None:
        learner, batch = self._learner, self._learner.sample()
        temperature = math.exp(learner.log_temperature.item())
        with np.errstate(all="ignore"):
            with torch.no_grad():
                next_features = self._encoder.forward(batch.next_observations.numpy())
            action, log_prob = self._actor.draw(next_features)
            bonus = -temperature * log_prob
            features = self._encoder.forward(batch.observations.numpy())
            losses = self._learn_values(batch, features, next_features, action, bonus)
            losses["actor"] = self._learn_policy(features, temperature)
        ahead = NextAction(torch.from_numpy(action), torch.from_numpy(bonus))
        learner.losses = losses | learner.learn_in_isolation(number, batch, ahead)

    def _learn_values(
        self, batch: Batch, features: Floats, next_features: Floats, action: Floats, bonus: Floats
    ) -> dict[str, float]:
        """The critic and the objective. Both gradients are taken before either step."""
        value, weights = self._value, self._weights
        next_target = self._target_encoder.forward(batch.next_observations.numpy())
        soft_value = np.minimum(*self._target_critic.forward(_beside(next_target, action)))[:, 0]
        ongoing = value.settings.discount * (1 - batch.terminated.numpy())
        td_target = batch.rewards.numpy() + ongoing * (soft_value + bonus)
        errors = self._critic.forward(_beside(features, batch.actions.numpy())) - td_target[:, None]
        losses = {"critic": float(np.vdot(errors, errors)) / len(td_target)}
        if objective := value.optimizers.get("objective"):
            losses["objective"], of_objective = self._objective(
                batch, features, next_features, next_target
            )
        weights.clear_gradient()
        gradients = self._critic.propagate(errors * (2 / len(td_target)))
        self._encoder.propagate(np.add(*gradients[..., : features.shape[1]]))
        value.optimizers["critic"].step([weights.gradient])
        if objective:
            objective.step(of_objective)
        targets = view(self._targets.flat)
        targets += self._polyak * (view(weights.flat) - targets)
        return losses

    def _objective(
        self, batch: Batch, features: Floats, next_features: Floats, next_target: Floats
    ) -> tuple[float, list[Tensor]]:
        """Its loss, and its gradient in the encoder and the models. Users write their own."""
        models, online = self._value.models, torch.from_numpy(features).requires_grad_()
        target = None
        if models.reads_target:
            target = torch.from_numpy(self._target_encoder.forward(batch.observations.numpy()))
        ahead = torch.from_numpy(next_features), torch.from_numpy(next_target)
        loss = models(Latents(online, ahead[0], target, ahead[1]), batch.actions, batch.rewards)
        wanted = [online, *self._value.model_weights]
        gradient, *of_models = torch.autograd.grad(loss, wanted, materialize_grads=True)
        self._weights.clear_gradient()
        self._encoder.propagate(gradient.numpy().copy())
        return loss.item(), [self._weights.gradient[: self._in_encoder].clone(), *of_models]

    def _learn_policy(self, features: Floats, temperature: float) -> float:
        """The actor's loss is mean (α ln π(a | z) − min Q(z, a))."""
        action, log_prob = self._actor.draw(features)
        values = self._critic.forward(_beside(features, action))
        first_is_lower = values[:1] <= values[1:]
        lower = np.concatenate([first_is_lower, ~first_is_lower]) * np.float32(-1 / len(action))
        in_action = np.add(*self._critic.backward(lower)[..., features.shape[1] :])
        self._actor_weights.clear_gradient()
        self._actor.propagate(in_action, temperature / len(action))
        mean_log_prob = float(log_prob.sum()) / len(action)
        excess = torch.tensor([temperature * (action.shape[1] - mean_log_prob)])
        self._learner.policy_optimizer.step([self._actor_weights.gradient, excess])
        return temperature * mean_log_prob - float(np.minimum(*values).sum()) / len(action)


class _SquashedGaussian:
    """a = tanh u, where u = μ + σ ε."""

    def __init__(self, layers: Chain) -> None:
        self._layers = layers

    def draw(self, features: Floats) -> tuple[Floats, Floats]:
        """As `Actor.draw`."""
        outputs = self._layers.forward(features)
        size = outputs.shape[1] // 2
        self._squashed, noise = np.tanh(outputs[:, size:]), torch.randn(len(outputs), size).numpy()
        log_std = self._squashed * _REACH + _MIDDLE
        self._offset = np.exp(log_std) * noise
        raw = outputs[:, :size] + self._offset
        self._action: Floats = np.tanh(raw)
        # ln(1 − tanh²u) = 2 ln(1 + |tanh u|) − 2 |u|, which stays finite as tanh saturates.
        surprise = log_std + noise * noise / 2 + 2 * (np.log1p(abs(self._action)) - abs(raw))
        return self._action, -column_sums(surprise.T) - size * math.log(2 * math.pi) / 2

    def propagate(self, in_action: Floats, in_log_prob: float) -> None:
        """∂ ln π / ∂u = 2a, and with u held, ∂ ln π / ∂ ln σ = −1."""
        in_raw = in_action * (1 - np.square(self._action)) + 2 * in_log_prob * self._action
        in_spread = (in_raw * self._offset - in_log_prob) * (1 - np.square(self._squashed)) * _REACH
        self._layers.propagate(_beside(in_raw, in_spread))


class _TwoLinears(Layer):
    """One layer of both Q heads, from [B, X] or [2, B, X] to [2, B, Y]."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        assert weight.grad is not None
        assert bias.grad is not None
        self._weight, self._bias, self.trains = view(weight), view(bias), weight.requires_grad
        self._of_weight, self._of_bias = view(weight.grad), view(bias.grad)[:, 0]

    def forward(self, inputs: Floats) -> Floats:
        self._inputs, outputs = inputs, inputs @ self._weight
        outputs += self._bias
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        if gradient.shape[-1] == 1:
            return gradient * self._weight.swapaxes(1, 2)
        return gradient @ self._weight.swapaxes(1, 2)

    def learn(self, gradient: Floats) -> None:
        self._of_weight += self._inputs.swapaxes(-1, -2) @ gradient
        self._of_bias += column_sums(gradient)


def _twin_q(critic: TwinQ) -> Chain:
    first, *rest = map(_TwoLinears, critic.weights, critic.biases)
    return Chain(first, *(part for layer in rest for part in (ReLU(), layer)), input_gradient=True)


def _laid_out(*modules: nn.Module) -> FlatWeights:
    return FlatWeights(list(nn.ModuleList(modules).parameters()))


def _beside(left: Floats, right: Floats) -> Floats:
    return np.concatenate([left, right], -1)
