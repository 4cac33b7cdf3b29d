"""The plain layers in NumPy, on the memory of torch's weights, with their gradients written out.

At these sizes autograd's bookkeeping costs more than the arithmetic, and on AMD processors torch's
tanh takes seven times as long as NumPy's.
"""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import regret._agent.layers as layers
from regret._base.types import Floats, Shape
from regret.objectives._models import MaxNorm, UnitLength

_LARGE, _FEW = 2**17, 32  # With such weights and rows, BLAS is twice as fast the other way round.


class Layer:
    """It remembers what it needs of the last `forward`, whose inputs it leaves as they are."""

    trains = False
    """It has weights that learn."""

    def forward(self, inputs: Floats) -> Floats:
        raise NotImplementedError

    def backward(self, gradient: Floats) -> Floats:
        """From the gradient in its outputs, which it may overwrite, to that in its inputs."""
        raise NotImplementedError

    def learn(self, gradient: Floats) -> None:
        """Add to the gradients of its weights."""

    def propagate(self, gradient: Floats, further: bool) -> Floats:
        """`learn`, and then `backward` if the gradient is needed further down."""
        if self.trains:
            self.learn(gradient)
        return self.backward(gradient) if further else gradient


def view(tensor: Tensor) -> Floats:
    """It follows changes made in place, as by an optimiser or `load_state_dict`."""
    return tensor.detach().numpy()


class Linear(Layer):
    """A fully connected layer, or a convolution on windows [M, k² × C]."""

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        self._parameters = layer.weight, layer.bias
        self.trains = any(each is not None and each.requires_grad for each in self._parameters)
        self._axes = (0, *range(2, layer.weight.ndim), 1)
        self._weight = view(layer.weight).transpose(self._axes)
        self._bias = None if layer.bias is None else view(layer.bias)

    def forward(self, inputs: Floats) -> Floats:
        self._inputs, self._matrix = inputs, self._weight.reshape(len(self._weight), -1)
        if self._matrix.size > _LARGE and inputs.ndim == 2 and len(inputs) <= _FEW:
            outputs = np.ascontiguousarray((self._matrix @ inputs.T).T)
        else:
            outputs = inputs @ self._matrix.T
        if self._bias is not None:
            outputs += self._bias
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        # With one output, NumPy's product would not use BLAS.
        return gradient * self._matrix if len(self._matrix) == 1 else gradient @ self._matrix

    def learn(self, gradient: Floats) -> None:
        (of_weight, of_bias), inputs = map(gradient_of, self._parameters), self._inputs
        if gradient.ndim != 2:
            gradient, inputs = (each.reshape(-1, each.shape[-1]) for each in (gradient, inputs))
        if of_weight is not None:
            of_weight = of_weight.transpose(self._axes)
            of_weight += (gradient.T @ inputs).reshape(of_weight.shape)
        if of_bias is not None:
            of_bias += column_sums(gradient)


class Activation(Layer):
    in_place = False
    """Set where nothing else reads its inputs."""


class Tanh(Activation):
    def forward(self, inputs: Floats) -> Floats:
        self._outputs: Floats = np.tanh(inputs, out=inputs if self.in_place else None)
        return self._outputs

    def backward(self, gradient: Floats) -> Floats:
        derivative = np.square(self._outputs)
        gradient *= np.subtract(1, derivative, out=derivative)
        return gradient


class ReLU(Activation):
    """With a leak between 0 and 1, it is max(x, leak × x)."""

    def __init__(self, leak: float = 0.0) -> None:
        self._leak = np.float32(leak)

    def forward(self, inputs: Floats) -> Floats:
        # NumPy is slower against a single zero than against an array.
        floor = inputs * self._leak if self._leak else np.zeros(inputs.shape, np.float32)
        self._outputs: Floats = np.maximum(inputs, floor, out=floor)
        return self._outputs

    def backward(self, gradient: Floats) -> Floats:
        derivative = (self._outputs > 0).astype(np.float32)
        if self._leak:
            derivative += self._leak * (1 - derivative)
        gradient *= derivative
        return gradient


class SiLU(Activation):
    def forward(self, inputs: Floats) -> Floats:
        half = np.float32(0.5)
        self._sigmoid: Floats = np.tanh(inputs * half) * half + half
        outputs: Floats = inputs * self._sigmoid
        self._outputs = outputs
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        gradient *= self._sigmoid + self._outputs * (1 - self._sigmoid)
        return gradient


class LayerNorm(Layer):
    def __init__(self, layer: nn.LayerNorm) -> None:
        self._layer, self.trains = layer, layer.weight.requires_grad or layer.bias.requires_grad
        self._weight, self._bias = view(layer.weight), view(layer.bias)
        self._mean = np.full((len(self._weight), 1), 1 / len(self._weight), np.float32)

    def forward(self, inputs: Floats) -> Floats:
        centred = inputs - inputs @ self._mean
        self._inverse = 1 / np.sqrt(np.square(centred) @ self._mean + self._layer.eps)
        self._unit: Floats = centred * self._inverse
        outputs: Floats = self._unit * self._weight + self._bias
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        gradient *= self._weight
        gradient -= gradient @ self._mean + self._unit * ((gradient * self._unit) @ self._mean)
        gradient *= self._inverse
        return gradient

    def learn(self, gradient: Floats) -> None:
        for weight, share in (
            (self._layer.weight, gradient * self._unit),
            (self._layer.bias, gradient),
        ):
            if (own := gradient_of(weight)) is not None:
                own += column_sums(share.reshape(-1, len(own)))


class Normalised(Layer):
    """z / max(‖z‖ / radius, least), in the norm of order 1 or 2."""

    def __init__(self, order: int, radius: float, least: float) -> None:
        self._order, self._radius, self._least = order, radius, least

    def forward(self, inputs: Floats) -> Floats:
        norm = np.linalg.norm(inputs, self._order, -1, keepdims=True)
        self._divisor = np.maximum(norm / self._radius, self._least)
        outputs: Floats = inputs / self._divisor
        self._outputs = outputs
        return outputs

    def backward(self, gradient: Floats) -> Floats:
        of_norm = np.sign(self._outputs) if self._order == 1 else self._outputs / self._radius
        along = (gradient * self._outputs).sum(-1, keepdims=True) * (self._divisor > self._least)
        gradient -= along * of_norm / self._radius
        gradient /= self._divisor
        return gradient


class Standardize(Layer):
    def __init__(self, layer: layers.Standardize) -> None:
        self._mean, self._spread, self._clip = view(layer.mean), view(layer.spread), layer.CLIP

    def forward(self, inputs: Floats) -> Floats:
        scaled = inputs - self._mean
        scaled /= self._spread
        self._outputs: Floats = scaled.clip(-self._clip, self._clip, out=scaled)
        return self._outputs

    def backward(self, gradient: Floats) -> Floats:
        gradient *= (abs(self._outputs) < self._clip) / self._spread
        return gradient


class Affine(Layer):
    def __init__(self, scale: Tensor, offset: Tensor | None = None) -> None:
        self._scale, self._offset = view(scale), None if offset is None else view(offset)

    def forward(self, inputs: Floats) -> Floats:
        return inputs * self._scale if self._offset is None else inputs * self._scale + self._offset

    def backward(self, gradient: Floats) -> Floats:
        return gradient * self._scale


class Detach(Layer):
    def forward(self, inputs: Floats) -> Floats:
        return inputs

    def backward(self, gradient: Floats) -> Floats:
        return np.zeros_like(gradient)


class Reshape(Layer):
    def __init__(self, shape: Shape = (-1,)) -> None:
        self._shape = shape

    def forward(self, inputs: Floats) -> Floats:
        self._before = inputs.shape
        return inputs.reshape(len(inputs), *self._shape)

    def backward(self, gradient: Floats) -> Floats:
        return gradient.reshape(self._before)


def by_hand(module: nn.Module) -> Layer | None:
    """The same function as a layer, if it is one of the plain ones. A subclass may differ.

    A module of regret's own may offer one with a method `_by_hand`.
    """
    own: Callable[[nn.Module], Layer | None] | None = vars(type(module)).get("_by_hand")
    match module:
        case _ if own is not None:
            return own(module)
        case _ if type(module) not in _PLAIN:
            return None
        case nn.Linear():
            return Linear(module)
        case nn.Tanh():
            return Tanh()
        case nn.ReLU():
            return ReLU()
        case nn.LeakyReLU() if 0 <= module.negative_slope < 1:
            return ReLU(module.negative_slope)
        case nn.SiLU():
            return SiLU()
        case nn.LayerNorm() if module.bias is not None and module.bias.ndim == 1:
            return LayerNorm(module)
        case UnitLength():
            return Normalised(2, 1.0, 1e-12)
        case MaxNorm():
            return Normalised(1, module.radius, 1.0)
        case layers.Standardize():
            return Standardize(module)
        case layers.Affine():
            return Affine(module.scale, module.offset)
        case nn.Flatten(start_dim=1, end_dim=-1) | layers.AsVector(categories=None):
            return Reshape()
    return None


_PLAIN = (
    *(nn.Linear, nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.SiLU, nn.LayerNorm, nn.Flatten),
    *(layers.Standardize, layers.Affine, layers.AsVector, UnitLength, MaxNorm),
)


def column_sums(rows: Floats) -> Floats:
    """As a product, which is several times faster than `sum`."""
    return _ones(rows.shape[-2]) @ rows


@functools.lru_cache(maxsize=256)
def _ones(count: int) -> Floats:
    return np.ones(count, np.float32)


def gradient_of(weight: Tensor | None) -> Floats | None:
    """A view of its `grad`, to add to. None if it does not learn."""
    if weight is None or not weight.requires_grad:
        return None
    if weight.grad is None:
        weight.grad = torch.zeros_like(weight)
    return weight.grad.numpy()
