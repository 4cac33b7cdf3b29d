"""A map learned from examples: ridge regression, and a small network for what that leaves."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from regret._learning.adam import Adam, Group

Loss = Callable[[Tensor, Tensor], Tensor]
"""Takes outputs [B, Y] and the indices of their examples."""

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

    @torch.no_grad()
    def fit(self, inputs: Tensor, targets: Tensor, updates: int, loss: Loss | None = None) -> None:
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
        size = spread_of(targets)
        left = centred - scaled @ self.linear.weight.T.cpu().double()
        self.reach.copy_(left.std(0) if loss is None else torch.ones(()))
        self._descend(
            inputs, updates, loss or (lambda out, rows: ((out - targets[rows]) / size).square())
        )

    @torch.enable_grad()
    def _descend(self, inputs: Tensor, updates: int, loss: Loss) -> None:
        adam = Adam(Group(self.rest.parameters(), _RATE))
        for update in range(updates):
            rows = torch.randint(len(inputs), (_BATCH,)).to(inputs.device)
            adam.set_rate(_RATE * (1 - update / updates))
            adam.step(adam.gradients(loss(self(inputs[rows]), rows).mean()))


def spread_of(samples: Tensor) -> Tensor:
    """Each entry's deviation, raised where it is tiny, so that a rare unit is not blown up."""
    deviation = samples.std(0, correction=0)
    return deviation + 0.01 * deviation.median() + 1e-5 * samples.abs().mean(0) + 1e-12
