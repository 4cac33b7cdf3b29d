"""The policy and value heads in one step of PPO: forwards, then backwards from given slopes."""

from typing import Protocol

from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.layers import Standardize
from regret._agent.networks import Critic
from regret._learning.ppo.loss import Minibatch
from regret._spaces.actions import Actions


class Heads(Protocol):
    def forward(self, features: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor]:
        """log π [U, A] and V [U]."""

    def backward(self, policy_slope: Tensor, value_slope: Tensor) -> None:
        """Add to the gradient of every weight behind the last `forward`, the encoder's too."""


def listing_heads(decision: Decision, critic: Critic, *, frozen: bool) -> Heads:
    """For minibatches that list the actions. `frozen` says that no slope need reach ρ."""
    stacks = (_is_tanh_stack(head, frozen) for head in (decision.head, critic.layers))
    by_hand = not decision.random_actions and all(stacks)
    return TanhHeads(decision, critic) if by_hand else AnyHeads(decision, critic)


class SampleHeads:
    """For minibatches of single samples. It adds the slope of the entropy itself."""

    def __init__(
        self, decision: Decision, critic: Critic, actions: Actions, entropy_scale: float
    ) -> None:
        self._decision, self._critic = decision, critic
        self._actions, self._entropy_scale = actions, entropy_scale

    def forward(self, features: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor]:
        assert batch.actions is not None
        log_prob, entropy = self._actions.likelihood(
            self._decision, features, batch.actions, batch.masks
        )
        self._outputs = log_prob[:, None], self._critic(features), entropy
        return self._outputs[0].detach(), self._outputs[1].detach()

    def backward(self, policy_slope: Tensor, value_slope: Tensor) -> None:
        log_prob, values, entropy = self._outputs
        bonus = self._entropy_scale * entropy
        (_sloped(log_prob, policy_slope) + _sloped(values, value_slope) - bonus).backward()


class AnyHeads:
    def __init__(self, decision: Decision, critic: Critic) -> None:
        self._decision, self._critic = decision, critic

    def forward(self, features: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor]:
        self._outputs = self._decision.log_probabilities(features), self._critic(features)
        return self._outputs[0].detach(), self._outputs[1].detach()

    def backward(self, policy_slope: Tensor, value_slope: Tensor) -> None:
        log_prob, values = self._outputs
        (_sloped(log_prob, policy_slope) + _sloped(values, value_slope)).backward()


class TanhHeads:
    """The default heads without autograd, whose bookkeeping costs as much as their arithmetic."""

    def __init__(self, decision: Decision, critic: Critic) -> None:
        self._policy, self._value = _Stack(decision.head), _Stack(critic.layers)

    def forward(self, features: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor]:
        self._features, inputs = features, features.detach()
        self._log_policy = self._policy.forward(inputs).log_softmax(-1)
        return self._log_policy, self._value.forward(inputs).squeeze(-1)

    def backward(self, policy_slope: Tensor, value_slope: Tensor) -> None:
        # ∂ log π_a / ∂ logit_b = [a = b] − π_b
        total, policy = policy_slope.sum(-1, keepdim=True), self._log_policy.exp()
        from_policy = self._policy.backward(policy_slope.addcmul(policy, total, value=-1))
        from_value = self._value.backward(value_slope[:, None])
        if self._features.requires_grad:
            slope = from_policy.mm(self._policy.first).addmm_(from_value, self._value.first)
            _sloped(self._features, slope).backward()


class _Stack:
    """Linear layers with tanh between. Only frozen features have a scaler before them."""

    def __init__(self, head: nn.Module) -> None:
        self._scalers = [layer for layer in head.children() if isinstance(layer, Standardize)]
        linear = [layer for layer in head.children() if isinstance(layer, nn.Linear)]
        self._layers = [(each.weight.detach(), each.bias.detach()) for each in linear]
        self._gradients = [(_gradient(each.weight), _gradient(each.bias)) for each in linear]
        self.first = self._layers[0][0]

    def forward(self, values: Tensor) -> Tensor:
        for scaler in self._scalers:
            values = scaler(values)
        self._inputs = list[Tensor]()
        for weight, bias in self._layers:
            self._inputs.append(values.tanh_() if self._inputs else values)
            values = nn.functional.linear(values, weight, bias)
        return values

    def backward(self, slope: Tensor) -> Tensor:
        """Returns the slope in the first linear layer's output."""
        for depth in reversed(range(len(self._layers))):
            (of_weight, of_bias), inputs = self._gradients[depth], self._inputs[depth]
            of_weight.addmm_(slope.T, inputs)
            of_bias.add_(slope.sum(0))
            if depth:
                slope = slope.mm(self._layers[depth][0])
                slope.addcmul_(slope * inputs, inputs, value=-1)  # The slope of tanh is 1 − tanh².
        return slope


def _sloped(output: Tensor, slope: Tensor) -> Tensor:
    """A number with this slope in `output`. Given the slope itself, torch would import SymPy."""
    return (output * slope).sum()


def _gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None
    return weight.grad


def _is_tanh_stack(head: nn.Module, frozen: bool) -> bool:
    if type(head) is not nn.Sequential or len(head) != len([*head.children()]):
        return False
    kinds = [type(layer) for layer in head]
    if frozen and kinds[:1] == [Standardize]:
        kinds.pop(0)
    return (
        kinds == [nn.Linear, nn.Tanh] * (len(kinds) // 2) + [nn.Linear]
        and all(layer.bias is not None for layer in head if isinstance(layer, nn.Linear))
        and not any(part._forward_hooks or part._forward_pre_hooks for part in head.modules())
    )
