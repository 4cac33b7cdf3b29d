"""Adam as one call of torch's fused kernel for each group of weights.

With networks this small, the bookkeeping of `torch.optim.Adam` costs more than its arithmetic,
and building any `torch.optim.Optimizer` imports torch's compiler, which takes seconds.
"""

import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam as public_adam


class Group(nn.Module):
    """Weights that share their settings. Its state dict holds Adam's state, and not the weights."""

    steps: Tensor
    moments: Tensor

    def __init__(
        self, weights: Iterable[Tensor], rate: float, *, beta1: float = 0.9, decay: float = 0.0
    ) -> None:
        super().__init__()
        self.weights, self.rate, self.beta1, self.decay = list(weights), rate, beta1, decay
        sizes, device = [each.numel() for each in self.weights], self.weights[0].device
        self.register_buffer("steps", torch.zeros((), device=device))
        self.register_buffer("moments", torch.zeros(2, sum(sizes), device=device))
        self._means, self._squares = (
            [part.view_as(each) for part, each in zip(row.split(sizes), self.weights, strict=True)]
            for row in self.moments
        )
        self._one = torch.ones((), device=device)

    def lay_on(self, flat: Tensor) -> None:
        """The weights are now views of this vector, in their order, and so is each gradient."""
        self.weights, self._means, self._squares = [flat], [self.moments[0]], [self.moments[1]]

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        """With torch's defaults for the other settings."""
        self.steps.add_(self._one)
        (self._fused if _can_fuse(self._one.device) else self._public)(gradients)

    def _fused(self, gradients: list[Tensor]) -> None:
        torch._fused_adam_(
            self.weights,
            gradients,
            self._means,
            self._squares,
            [],
            [self.steps] * len(gradients),
            lr=self.rate,
            beta1=self.beta1,
            beta2=0.999,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _public(self, gradients: list[Tensor]) -> None:
        public_adam(
            self.weights,
            gradients,
            self._means,
            self._squares,
            [],
            [self.steps.cpu() - 1 for _ in gradients],  # It counts this step itself.
            lr=self.rate,
            beta1=self.beta1,
            beta2=0.999,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


@functools.cache
def _can_fuse(device: torch.device) -> bool:
    """The kernel is private to torch, so it is tried: a first step moves a weight by the rate."""
    trial = Group([torch.zeros(1, device=device)], rate=0.5)
    trial.steps.add_(1)
    try:
        trial._fused([torch.ones(1, device=device)])
    except (AttributeError, RuntimeError, TypeError):
        return False
    return abs(trial.weights[0].item() + 0.5) < 1e-4


class Adam(nn.Module):
    """Build it once the weights are on their device."""

    def __init__(self, *groups: Group) -> None:
        super().__init__()
        self.groups, self._groups = nn.ModuleList(groups), groups
        self._weights = [weight for group in groups for weight in group.weights]

    def group(self, place: int) -> Group:
        return self._groups[place]

    def set_rate(self, rate: float) -> None:
        for group in self._groups:
            group.rate = rate

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        """Only those of its own weights. The graph is kept for other losses."""
        return torch.autograd.grad(loss, self._weights, retain_graph=True, materialize_grads=True)

    def step(self, gradients: Sequence[Tensor]) -> None:
        # The kernel reads memory in order, and autograd may return another layout.
        ordered = map(Tensor.contiguous, gradients)
        for group in self._groups:
            group.step([next(ordered) for _ in group.weights])
