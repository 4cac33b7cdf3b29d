"""A map learned from examples: ridge regression, and a small network for what that leaves."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from regret._agent import layers
from regret._agent.by_hand import Affine, Layer, view
from regret._agent.chain import Chain, wholly_by_hand
from regret._base.types import Floats
from regret._learning.adam import Group
from regret._learning.by_hand.losses import Accelerated
from regret._learning.losses import imitation_loss, log_policy, squared_error
from regret._learning.weights import FlatWeights

_PENALTIES = (1e-5, 1e-3, 1e-1, 10.0)
_NARROW = 256
_BATCH, _CHUNK = 256, 1024
_RATE = 3e-3
_LEAST_LIKELY = -6.0  # log π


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
        scaled = self._scaled(inputs.flatten(1))
        outputs: Tensor = self.linear(scaled) + self.reach * self.rest(scaled)
        return outputs

    def _by_hand(self) -> Layer | None:
        linear = wholly_by_hand(self.linear, input_gradient=True)
        rest = wholly_by_hand(self.rest, Affine(self.reach), input_gradient=True)
        return linear and rest and _ByHand(view(self.centre), view(self.spread), linear, rest)

    @torch.no_grad()
    def fit(
        self,
        inputs: Tensor,
        targets: Tensor,
        updates: int,
        choices: Sequence[int] = (),
        noise: float = 0.0,
    ) -> None:
        """Ridge regression, and then this many updates of the network on the squared error.

        With `choices`, the targets are a teacher's logits, and the loss is the cross-entropy.
        `noise` is added to the standardised inputs, against overfitting. For the linear part that
        is a ridge penalty of its variance.
        """
        inputs, targets = inputs.flatten(1), targets.flatten(1)
        if choices:
            teacher = log_policy(targets, choices)
            teacher, targets = teacher.exp(), teacher.clamp(min=_LEAST_LIKELY)
        self.centre.copy_(inputs.mean(0))
        self.spread.copy_(spread_of(inputs))
        self.linear.bias.copy_(targets.mean(0))
        self.linear.weight.copy_(self._ridge(inputs, targets - self.linear.bias, noise**2).T)
        if not updates:
            return
        scaled = self._scaled(inputs)
        if choices:
            self._descend(scaled, updates, noise, imitation_loss, teacher, choices)
        else:
            self.reach.copy_((targets - self.linear(scaled)).std(0))
            self._descend(scaled, updates, noise, squared_error, targets, spread_of(targets))

    def _descend(
        self,
        scaled: Tensor,
        updates: int,
        noise: float,
        loss: Callable[..., Tensor],
        targets: Tensor,
        setting: object,
    ) -> None:
        weights, linear = FlatWeights(list(self.rest.parameters())), self.linear(scaled)
        rest = Accelerated(self.rest, layers.Affine(self.reach).to(scaled.device))
        adam, draws = Group([weights.flat], _RATE), torch.randint(len(scaled), (updates, _BATCH))
        for update, rows in enumerate(draws.to(scaled.device)):
            given, offset, wanted = (
                each.index_select(0, rows) for each in (scaled, linear, targets)
            )
            if noise:
                given.add_(torch.randn_like(given), alpha=noise)
            weights.clear_gradient()
            rest.backward(loss, given, wanted, setting, offset=offset)
            adam.rate = _RATE * (1 - update / updates)
            adam.step([weights.gradient])

    def _scaled(self, inputs: Tensor) -> Tensor:
        return (inputs - self.centre).div_(self.spread)

    def _ridge(self, inputs: Tensor, targets: Tensor, least: float) -> Tensor:
        """W [X, Y]. Wide inputs could fit noise, so held-out rows choose their penalty."""
        penalties = sorted({max(penalty, least) for penalty in _PENALTIES})
        if inputs.shape[1] <= _NARROW:
            return next(ridge(self._scaled(inputs), targets, penalties[:1]))
        rows = torch.arange(len(inputs), device=inputs.device)
        held_out = rows // max(len(rows) // 64, 1) % 8 == 7  # In runs, as neighbours are alike.
        scaled = inputs[~held_out].sub_(self.centre).div_(self.spread)
        checked, wanted, spread = (
            self._scaled(inputs[held_out]),
            targets[held_out],
            spread_of(targets),
        )
        return min(
            ridge(scaled, targets[~held_out], penalties),
            key=lambda weights: float(squared_error(checked @ weights, wanted, spread)),
        )


def ridge(inputs: Tensor, targets: Tensor, penalties: Sequence[float]) -> Iterator[Tensor]:
    """For each λ, W = (XᵀX + λN I)⁻¹ XᵀY, where X is [N, F] and Y is [N, Y].

    With more features than rows it is Xᵀ (XXᵀ + λN I)⁻¹ Y, the same from a smaller system.
    """
    dual = inputs.shape[1] > len(inputs)
    tall = inputs.T if dual else inputs
    gram = torch.zeros(2 * tall.shape[1:], dtype=torch.float64)  # Not every GPU has doubles.
    right = targets.cpu().double() if dual else gram.new_zeros(len(gram), targets.shape[1])
    for first in range(0, len(tall), _CHUNK):
        part = tall[first : first + _CHUNK].cpu().double()
        gram.addmm_(part.T, part)
        if not dual:
            right.addmm_(part.T, targets[first : first + _CHUNK].cpu().double())
    diagonal = gram.diagonal().clone()
    for penalty in penalties:
        gram.diagonal().copy_(diagonal + penalty * len(inputs))
        solved = torch.cholesky_solve(right, torch.linalg.cholesky_ex(gram).L).to(inputs)
        yield inputs.T @ solved if dual else solved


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
    size: Tensor = torch.linalg.vector_norm(samples, 1, 0) / len(samples)
    # Most units of a pixel agent may never fire.
    usual = deviation.where(deviation > 0, torch.nan).nanmedian().nan_to_num()
    return deviation + 0.01 * usual + 1e-5 * size + 1e-12
