"""A map learned from examples: ridge regression, and a small network for what that leaves."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.by_hand import Affine, Layer, view
from regret._agent.chain import Chain, wholly_by_hand
from regret._base.types import Floats, Indices
from regret._learning.adam import Group
from regret._learning.weights import FlatWeights

Slope = Callable[[Floats, Indices], Floats]
"""A loss's gradient in the outputs [B, Y], from those and the indices of their examples."""

_RIDGE = 1e-5
_BATCH = 256
_RATE = 3e-3


class Regression(nn.Module):
    """From [B, X] to [B, Y]."""

    centre: Tensor
    spread: Tensor
    reach: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = min(max(inputs, 64), 128)
        self.linear, last = nn.Linear(inputs, outputs), nn.Linear(hidden, outputs)
        self.rest = nn.Sequential(
            nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), last
        )
        for weight in last.parameters():
            nn.init.zeros_(weight)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("reach", torch.ones(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = (inputs.flatten(1) - self.centre) / self.spread
        outputs: Tensor = self.linear(scaled) + self.reach * self.rest(scaled)
        return outputs

    def _by_hand(self) -> Layer | None:
        linear = wholly_by_hand(self.linear, input_gradient=True)
        rest = wholly_by_hand(self.rest, Affine(self.reach), input_gradient=True)
        return linear and rest and _ByHand(view(self.centre), view(self.spread), linear, rest)

    @torch.no_grad()
    def fit(
        self, inputs: Tensor, targets: Tensor, updates: int, gradient: Slope | None = None
    ) -> None:
        """The network makes this many updates, by default on the squared error."""
        inputs, targets = inputs.flatten(1), targets.flatten(1)
        self.centre.copy_(inputs.mean(0))
        self.spread.copy_(spread_of(inputs))
        scaled = ((inputs - self.centre) / self.spread).cpu().double()
        gram = scaled.T @ scaled + _RIDGE * len(scaled) * torch.eye(scaled.shape[1])
        centred = (targets - targets.mean(0)).cpu().double()
        self.linear.weight.copy_(torch.linalg.solve(gram, scaled.T @ centred).T)
        self.linear.bias.copy_(targets.mean(0))
        if not updates:
            return
        left = centred - scaled @ self.linear.weight.T.cpu().double()
        self.reach.copy_(left.std(0) if gradient is None else torch.ones(()))
        wanted, weights = targets.cpu().numpy(), 2 / spread_of(targets).square().cpu().numpy()
        self._descend(
            scaled.float(), updates, gradient or (lambda out, rows: (out - wanted[rows]) * weights)
        )

    def _descend(self, scaled: Tensor, updates: int, gradient: Slope) -> None:
        device, weights = self.reach.device, FlatWeights(list(self.rest.parameters()))
        adam, rest = Group([weights.flat], _RATE), Chain(self.rest, device=device)
        linear, reach = self.linear(scaled.to(device)).cpu().numpy(), self.reach.cpu().numpy()
        inputs, draws = scaled.numpy(), torch.randint(len(scaled), (updates, _BATCH)).numpy()
        with torch.enable_grad(), np.errstate(all="ignore"):
            for update, rows in enumerate(draws):
                outputs = linear[rows] + reach * rest.forward(inputs[rows])
                weights.clear_gradient()
                rest.propagate(gradient(outputs, rows) * (reach / outputs.size))
                adam.rate = _RATE * (1 - update / updates)
                adam.step([weights.gradient])


class _ByHand(Layer):
    def __init__(self, centre: Floats, spread: Floats, linear: Chain, rest: Chain) -> None:
        self._centre, self._spread, self._linear, self._rest = centre, spread, linear, rest
        self.trains = linear.trains or rest.trains

    def forward(self, inputs: Floats) -> Floats:
        self._shape = inputs.shape
        scaled = (inputs.reshape(len(inputs), -1) - self._centre) / self._spread
        return self._linear.forward(scaled) + self._rest.forward(scaled)

    def backward(self, gradient: Floats) -> Floats:
        both = self._linear.backward(gradient) + self._rest.backward(gradient)
        return (both / self._spread).reshape(self._shape)

    def learn(self, gradient: Floats) -> None:
        self._linear.propagate(gradient)
        self._rest.propagate(gradient)


def spread_of(samples: Tensor) -> Tensor:
    """Each entry's deviation, raised where it is tiny, so that a rare unit is not blown up."""
    deviation = samples.std(0, correction=0)
    return deviation + 0.01 * deviation.median() + 1e-5 * samples.abs().mean(0) + 1e-12
