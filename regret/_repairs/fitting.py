"""The two ways in which a repair is fitted: least squares, and gradient descent."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from regret._base.types import Shape
from regret._learning.adam import Adam, Group

_RIDGE = 1e-6


def least_squares(
    inputs: Tensor, targets: Tensor, prior: Tensor, *, intercept: bool = True, shrink: float = 0.0
) -> tuple[Tensor, Tensor]:
    """W [Y, X] and b [Y] for targets ≈ inputs Wᵀ + b. What the data leave open stays at `prior`.

    Args:
        shrink: More ridge, as a share of the inputs' mean variance, where they have one unit.
    """
    x, y, start = (each.cpu().double() for each in (inputs, targets, prior))
    y = y - x @ start.T
    x_mean, y_mean = x.mean(0) * intercept, y.mean(0) * intercept
    x, y = x - x_mean, y - y_mean
    gram = x.T @ x
    ridge = (
        _RIDGE * (gram.diag() + _RIDGE * gram.diag().median()) + shrink * gram.diag().mean() + 1e-12
    )
    change = torch.linalg.solve(gram + ridge.diag(), x.T @ y).T
    return (start + change).to(prior), (y_mean - change @ x_mean).to(prior)


def descend(rates: Mapping[Tensor, float], loss: Callable[[], Tensor], updates: int) -> None:
    """Adam on a loss that draws its own minibatch. Each weight's rate warms up, then falls to 0."""
    adam = Adam(*(Group([weight.requires_grad_()], 0) for weight in rates))
    for update in range(updates):
        done = (update + 0.5) / updates
        for place, rate in enumerate(rates.values()):
            adam.group(place).rate = rate * min(20 * done, 1 - done)
        with torch.enable_grad():
            adam.step(adam.gradients(loss()))
    for weight in rates:
        weight.requires_grad_(False)


def new_layers(*shapes: Shape, device: str = "cpu") -> dict[str, Tensor]:
    """For `Map.layer`, with the outputs first in each shape. The last layer starts at zero."""
    tensors = {}
    for number, shape in enumerate(shapes):
        scale = math.prod(shape[1:]) ** -0.5 if number + 1 < len(shapes) else 0
        tensors[f"weight{number}"] = (torch.randn(shape) * scale).to(device)
        tensors[f"bias{number}"] = torch.zeros(shape[0], device=device)
    return tensors


def evenly(count: int, most: int) -> slice:
    """At most this many of `count` rows, spread over all of them."""
    return slice(None, None, -(-count // max(most, 1)))
