"""All the weights of a training as views of one vector, so that each step of Adam is one call."""

import math
from collections.abc import Sequence

import torch
from torch import nn


class FlatWeights:
    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self.flat = torch.cat([part.detach().reshape(-1) for part in parameters])
        self.gradient = torch.zeros_like(self.flat)
        sizes = [part.numel() for part in parameters]
        views = zip(self.flat.split(sizes), self.gradient.split(sizes), strict=True)
        for part, (weights, gradient) in zip(parameters, views, strict=True):
            part.data, part.grad = weights.view(part.shape), gradient.view(part.shape)
        # A call of NumPy costs a fraction of one of torch.
        self._gradient = self.gradient.numpy() if self.flat.is_cpu else self.gradient

    def clear_gradient(self) -> None:
        self._gradient[:] = 0

    def clip_gradient(self, limit: float) -> None:
        """A limit of 0 means none."""
        norm = math.sqrt(self._gradient @ self._gradient)
        if not math.isfinite(norm):
            raise FloatingPointError("The loss was NaN or infinite")
        if 0 < limit < norm:
            self._gradient *= limit / (norm + 1e-6)
