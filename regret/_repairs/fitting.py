"""The two ways in which a repair is fitted: least squares, and gradient descent."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from regret._learning.adam import Adam, Group

_RIDGE = 1e-6


def least_squares(
    inputs: Tensor, targets: Tensor, prior: Tensor, *, intercept: bool = True
) -> tuple[Tensor, Tensor]:
    """W [Y, X] and b [Y] for targets ≈ inputs Wᵀ + b. What the data leave open stays at `prior`."""
    x, y, start = (each.cpu().double() for each in (inputs, targets, prior))
    y = y - x @ start.T
    x_mean, y_mean = x.mean(0) * intercept, y.mean(0) * intercept
    x, y = x - x_mean, y - y_mean
    gram = x.T @ x
    ridge = _RIDGE * (gram.diag() + _RIDGE * gram.diag().median()) + 1e-12
    change = torch.linalg.solve(gram + ridge.diag(), x.T @ y).T
    return (start + change).to(prior), (y_mean - change @ x_mean).to(prior)


def descend(
    weights: Sequence[Tensor], rates: Sequence[float], loss: Callable[[], Tensor], updates: int
) -> None:
    """Adam on a loss that draws its own minibatch. The rates rise briefly, then fall to 0."""
    adam = Adam(*(Group([each.requires_grad_()], 0) for each in weights))
    for update in range(updates):
        done = (update + 0.5) / updates
        for place, rate in enumerate(rates):
            adam.group(place).rate = rate * min(20 * done, 1 - done)
        with torch.enable_grad():
            adam.step(adam.gradients(loss()))
    for each in weights:
        each.requires_grad_(False)


def random_weight(*shape: int) -> Tensor:
    """He's initialisation, for a layer with its outputs first."""
    weight = torch.randn(shape)
    return weight * float((2 / weight[0].numel()) ** 0.5)


def evenly(count: int, most: int) -> slice:
    """At most this many of `count` rows, spread over all of them."""
    return slice(None, None, -(-count // max(most, 1)))
