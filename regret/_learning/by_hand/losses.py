"""A network under one of the simple losses: by hand where it is plain, else by autograd."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.chain import wholly_by_hand
from regret._base.types import Floats, Indices
from regret._learning.losses import imitation_loss, log_policy, squared_error, td_loss


class Accelerated:
    """Build it once the weights are laid out."""

    def __init__(self, *parts: nn.Module) -> None:
        self._network, self._chain = nn.Sequential(*parts), wholly_by_hand(*parts)

    @torch.no_grad()
    def __call__(self, inputs: Tensor) -> Tensor:
        if self._chain is None:
            return torch.as_tensor(self._network(inputs))
        return torch.from_numpy(self._chain.forward(inputs.numpy()))

    def backward(
        self,
        loss: Callable[..., Tensor],
        inputs: Tensor,
        *given: object,
        offset: Tensor | float = 0,
    ) -> None:
        """Add the gradient of `loss(network(inputs) + offset, *given)` to each weight's `grad`."""
        if self._chain is None:
            with torch.enable_grad():
                torch.autograd.backward(loss(self._network(inputs) + offset, *given))
            return
        outputs = self._chain.forward(inputs.numpy()) + np.asarray(offset, np.float32)
        self._chain.propagate(_GRADIENTS[loss](outputs, *map(_as_array, given)))


def _of_td_loss(values: Floats, actions: Indices, td_targets: Floats) -> Floats:
    taken, gradient = (np.arange(len(values)), actions), np.zeros_like(values)
    gradient[taken] = (values[taken] - td_targets) / len(values)
    return gradient


def _of_squared_error(outputs: Floats, targets: Floats, spread: Floats) -> Floats:
    return (outputs - targets) * (2 / outputs.size / spread**2)


def _of_imitation_loss(logits: Floats, teacher: Floats, choices: Sequence[int]) -> Floats:
    policy: Floats = log_policy(torch.from_numpy(logits), choices).exp().numpy()
    return (policy - teacher) / np.float32(len(logits))


_GRADIENTS: dict[object, Callable[..., Floats]] = {
    td_loss: _of_td_loss,
    squared_error: _of_squared_error,
    imitation_loss: _of_imitation_loss,
}


def _as_array(given: object) -> object:
    return given.numpy() if isinstance(given, Tensor) else given
