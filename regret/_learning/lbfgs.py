"""L-BFGS, for fits whose whole data fits in one batch."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from regret._base.types import Json


class LBFGS(torch.optim.LBFGS):
    def __init__(self, weights: Iterable[Tensor], iterations: int) -> None:
        weights = list(weights)
        for weight in weights:  # torch's L-BFGS takes flat views of them.
            weight.data = weight.data.contiguous()
        super().__init__(
            weights, max_iter=iterations, history_size=20, line_search_fn="strong_wolfe"
        )

    def add_param_group(self, param_group: Json) -> None:
        """torch's own method imports its compiler, which takes seconds."""
        self.param_groups.append(self.defaults | param_group)

    def minimise(self, loss: Callable[[], Tensor]) -> None:
        """One round of the iterations. Another goes on from where it ended."""

        def evaluated() -> float:
            for weight in self.param_groups[0]["params"]:
                weight.grad = None
            (value := loss()).backward()
            return value.item()

        optimizer: torch.optim.Optimizer = self
        optimizer.step(evaluated)
