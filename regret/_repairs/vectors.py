"""Maps from the vector shown to the clean one."""

import torch
from torch import Tensor
from torch.nn import functional

from regret._repairs.adapter import Map
from regret._repairs.examples import Examples
from regret._repairs.fitting import descend, least_squares, new_layers

_UPDATES, _BATCH, _RATE = 1000, 128, 1e-2


class VectorMatrix(Map):
    matrix: Tensor
    bias: Tensor

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.linear(vectors, self.matrix, self.bias)


def fit_vector_matrix(examples: Examples) -> list[Map]:
    matrix, bias = least_squares(examples.shown, examples.clean, torch.eye(examples.clean.shape[1]))
    return [VectorMatrix(matrix=matrix, bias=bias)]


class VectorNetwork(VectorMatrix):
    """The affine map, plus two hidden layers for what it leaves."""

    centre: Tensor
    spread: Tensor
    reach: Tensor

    def forward(self, vectors: Tensor) -> Tensor:
        values = (vectors - self.centre) / self.spread
        for number in (0, 1):
            values = functional.silu(functional.linear(values, *self.layer(number)))
        return super().forward(vectors) + self.reach * functional.linear(values, *self.layer(2))


def fit_vector_network(examples: Examples) -> list[Map]:
    [affine] = fit_vector_matrix(examples)
    shown, clean = examples.shown.float(), examples.clean.float()
    size, spread = shown.shape[1], _spread(clean)
    width = min(max(size, 64), 128)
    trained = new_layers((width, size), (width, width), (size, width))
    scales = {"centre": shown.mean(0), "spread": _spread(shown)}
    reach = (clean - affine(shown)).std(0)
    network = VectorNetwork(**affine.state_dict(), **scales, reach=reach, **trained)

    def loss() -> Tensor:
        rows = torch.randint(len(shown), (_BATCH,))
        error: Tensor = (network(shown[rows]) - clean[rows]) / spread
        return error.square().mean()

    descend(dict.fromkeys(trained.values(), _RATE), loss, round(_UPDATES * examples.effort))
    return [network]


def _spread(vectors: Tensor) -> Tensor:
    """An entry that never varied is left unscaled, in case it varies in play."""
    deviation = vectors.std(0)
    return deviation.where(deviation > 1e-6, 1.0)
