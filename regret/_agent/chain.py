"""Any network as a function of arrays: by hand where its layers are plain, else by autograd."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent.by_hand import Activation, Layer, Linear, Reshape, by_hand
from regret._base.types import Floats


class Chain(Layer):
    """Layers one after another. Build it anew if the weights move to other memory.

    Args:
        input_gradient: The gradient in its inputs will be asked for.
    """

    def __init__(
        self,
        *parts: nn.Module | Layer,
        device: torch.device | str = "cpu",
        input_gradient: bool = False,
    ) -> None:
        self.layers = list[Layer]()
        found = (each for part in parts for each in _layers(part))
        for plain, run in itertools.groupby(found, lambda each: isinstance(each, Layer)):
            neighbours = list(run)
            self.layers += (each for each in neighbours if isinstance(each, Layer))
            if not plain:
                module = nn.Sequential(*(m for m in neighbours if isinstance(m, nn.Module)))
                reached = input_gradient or any(layer.trains for layer in self.layers)
                trains = any(weight.requires_grad for weight in module.parameters())
                self.layers.append(
                    ByAutograd(module, device, input_gradient=reached, trains=trains)
                )
        for before, layer in itertools.pairwise(self.layers):
            if isinstance(layer, Activation):
                layer.in_place = isinstance(before, Linear)
        trained = [depth for depth, layer in enumerate(self.layers) if layer.trains]
        self.trains, self.input_gradient = bool(trained), input_gradient
        self._first = 0 if input_gradient else min(trained, default=len(self.layers))

    @property
    def by_hand(self) -> bool:
        return not any(isinstance(layer, ByAutograd) for layer in self.layers)

    def forward(self, inputs: Floats) -> Floats:
        for layer in self.layers:
            inputs = layer.forward(inputs)
        return inputs

    def backward(self, gradient: Floats) -> Floats:
        """The gradient in its inputs alone."""
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient)
        return gradient

    def propagate(self, gradient: Floats, further: bool = False) -> Floats:
        """Add to every weight's gradient. Returns that of the inputs, if `input_gradient`."""
        for depth in reversed(range(self._first, len(self.layers))):
            gradient = self.layers[depth].propagate(
                gradient, self.input_gradient or depth > self._first
            )
        return gradient


class ByAutograd(Layer):
    """Any function of a tensor, on any device. It keeps a graph unless gradients are off."""

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        device: torch.device | str,
        *,
        input_gradient: bool,
        trains: bool = True,
    ) -> None:
        self._function, self._device, self._sloped, self.trains = (
            function,
            device,
            input_gradient,
            trains,
        )

    def forward(self, inputs: Floats) -> Floats:
        self._inputs = torch.from_numpy(inputs).to(self._device).requires_grad_(self._sloped)
        self._outputs = self._function(self._inputs.clone())  # It may work in place.
        return self._outputs.detach().cpu().numpy()

    def backward(self, gradient: Floats) -> Floats:
        return self._differentiated(gradient, only=self._inputs)

    def propagate(self, gradient: Floats, further: bool = False) -> Floats:
        return self._differentiated(gradient, only=None)

    def _differentiated(self, gradient: Floats, only: Tensor | None) -> Floats:
        self._inputs.grad = None
        if self._outputs.requires_grad:
            # Given the gradient itself, torch would import SymPy.
            total = (self._outputs * torch.from_numpy(gradient).to(self._device)).sum()
            total.backward(retain_graph=True, inputs=only)
        if (found := self._inputs.grad) is not None:
            return found.cpu().numpy()
        return np.zeros(self._inputs.shape if self._sloped else 0, np.float32)


def wholly_by_hand(*parts: nn.Module | Layer, input_gradient: bool = False) -> Chain | None:
    """For the `_by_hand` of a module that is made of others."""
    return chain if (chain := Chain(*parts, input_gradient=input_gradient)).by_hand else None


def with_gradient(chain: Chain, inputs: Floats) -> Tensor:
    """The chain's output, for a torch loss whose `backward` adds to the weights' `grad`.

    A chain remembers one forward pass, so the backward pass must come before the next.
    """

    def propagate(gradient: Tensor) -> None:
        with np.errstate(all="ignore"):
            chain.propagate(gradient.numpy().copy())

    with np.errstate(all="ignore"):
        outputs = torch.from_numpy(chain.forward(inputs))
    if chain.trains and torch.is_grad_enabled():
        outputs.requires_grad_().register_hook(propagate)  # type: ignore[no-untyped-call]
    return outputs


@contextmanager
def numpy_forward(*modules: nn.Module) -> Iterator[None]:
    """Meanwhile, their parts that are made of plain layers run by hand when gradients are off."""
    stacks = dict(pair for module in modules for pair in _plain_stacks(module))
    for stack, chain in stacks.items():
        vars(stack)["forward"] = partial(_in_numpy, stack, chain)
    try:
        yield
    finally:
        for stack in stacks:
            del vars(stack)["forward"]


def _in_numpy(stack: nn.Module, chain: Chain, inputs: object) -> object:
    fits = type(inputs) is Tensor and inputs.ndim == 2 and inputs.dtype is torch.float32
    if not (fits and isinstance(inputs, Tensor)) or torch.is_grad_enabled() or not inputs.is_cpu:
        return type(stack).forward(stack, inputs)
    with np.errstate(all="ignore"):
        return torch.from_numpy(chain.forward(inputs.numpy(force=True)))


def _plain_stacks(module: nn.Module) -> Iterator[tuple[nn.Module, Chain]]:
    if "forward" in vars(module):  # In NumPy already, or the user's own doing.
        return
    composite = type(module) is nn.Sequential or "_by_hand" in vars(type(module))
    if composite and (chain := Chain(module)).by_hand:
        if not all(isinstance(layer, Reshape) for layer in chain.layers):
            yield module, chain
    elif _only_calls_its_parts(module):
        for child in module.children():
            yield from _plain_stacks(child)


def _only_calls_its_parts(module: nn.Module) -> bool:
    """A user's own `forward` may rebind their weights, or run them under `torch.func`."""
    containers = nn.Sequential, nn.ModuleList, nn.ModuleDict
    return type(module) in containers or type(module).__module__.startswith("regret.")


def _layers(part: nn.Module | Layer) -> Iterator[nn.Module | Layer]:
    if isinstance(part, Chain):
        yield from part.layers
    elif isinstance(part, Layer) or _is_watched(part):
        yield part
    elif type(part) is nn.Sequential:
        in_torch = False
        for child in part:
            found = list(_layers(child))
            if in_torch and all(isinstance(each, Activation | Reshape) for each in found):
                found = [child]  # Leaving torch between two convolutions would cost more.
            in_torch = isinstance(found[-1], nn.Module) if found else in_torch
            yield from found
    elif type(part) is not nn.Identity:
        tensors = itertools.chain(part.parameters(), part.buffers())
        here = all(each.is_cpu and each.dtype is torch.float32 for each in tensors)
        layer = by_hand(part) if here else None
        yield from [part] if layer is None else _layers(layer)


def _is_watched(module: nn.Module) -> bool:
    """A hook or a replaced method may change what it does."""
    own = vars(module).get("forward")
    replaced = own is not None and getattr(own, "func", None) is not _in_numpy
    return replaced or bool(module._forward_hooks or module._forward_pre_hooks)
