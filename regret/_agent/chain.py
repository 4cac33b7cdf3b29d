"""Networks of plain layers, run in NumPy, and the test of what counts as plain."""

import inspect
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from types import BuiltinFunctionType, FunctionType

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from regret._agent.by_hand import Activation, Layer, Linear, Reshape, by_hand
from regret._base.types import Floats

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_FUNCTIONS = ("linear", "relu", "leaky_relu", "silu", "layer_norm", "conv2d", "max_pool2d")


class Chain(Layer):
    """Layers one after another. Build it anew if the weights move to other memory.

    Args:
        input_gradient: The gradient in its inputs will be asked for.
    """

    def __init__(self, *parts: nn.Module | Layer, input_gradient: bool = False) -> None:
        self.layers = [layer for part in parts for layer in _layers(part)]
        for before, layer in itertools.pairwise(self.layers):
            if isinstance(layer, Activation):
                layer.in_place = isinstance(before, Linear)
        trained = [depth for depth, layer in enumerate(self.layers) if layer.trains]
        self.trains, self.input_gradient = bool(trained), input_gradient
        self._first = 0 if input_gradient else min(trained, default=len(self.layers))

    @property
    def by_hand(self) -> bool:
        """If not, it can only run forwards."""
        return not any(isinstance(layer, _InTorch) for layer in self.layers)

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
            further = self.input_gradient or depth > self._first
            gradient = self.layers[depth].propagate(gradient, further)
        return gradient


class _InTorch(Layer):
    def __init__(self, module: nn.Module) -> None:
        self._module = module

    @torch.no_grad()
    def forward(self, inputs: Floats) -> Floats:
        outputs: Floats = self._module(torch.tensor(inputs)).numpy()
        return outputs


def wholly_by_hand(*parts: nn.Module | Layer, input_gradient: bool = False) -> Chain | None:
    """None unless every layer is plain, in float32 on the CPU."""
    chain = Chain(*parts, input_gradient=input_gradient)
    return chain if chain.by_hand and not _torch_is_altered() else None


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
    if composite and (chain := wholly_by_hand(module)):
        if not all(isinstance(layer, Reshape) for layer in chain.layers):
            yield module, chain
    elif _only_calls_its_parts(module):
        for child in module.children():
            yield from _plain_stacks(child)


def _only_calls_its_parts(module: nn.Module) -> bool:
    """A user's own `forward` or hook may rebind their weights, or run them under `torch.func`."""
    containers = nn.Sequential, nn.ModuleList, nn.ModuleDict
    ours = type(module) in containers or type(module).__module__.startswith("regret.")
    return ours and not is_altered(module)


def _layers(part: nn.Module | Layer) -> Iterator[Layer]:
    if isinstance(part, Chain):
        yield from part.layers
    elif isinstance(part, Layer):
        yield part
    elif is_altered(part):
        yield _InTorch(part)
    elif type(part) is nn.Sequential:
        for child in part:
            yield from _layers(child)
    elif type(part) is not nn.Identity:
        tensors = itertools.chain(part.parameters(), part.buffers())
        layer = by_hand(part) if all(map(_is_plain, tensors)) else None
        yield from _layers(layer or _InTorch(part))


def is_altered(module: nn.Module) -> bool:
    """Whether a hook, or a method replaced on it or on its class, may change what it does."""
    kind, own = type(module), vars(module)
    replaced = (each for name, each in own.items() if callable(each) and hasattr(kind, name))
    return (
        any(own[hooks] for hooks in _HOOKS)
        or any(getattr(method, "func", None) is not _in_numpy for method in replaced)
        or not all(map(_is_stock, (kind.forward, kind.__call__, kind._call_impl)))
    )


def _torch_is_altered() -> bool:
    """By hooks on all modules, a replaced function, autocast or a `TorchFunctionMode`."""
    return (
        any(getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS)
        or not all(map(_is_stock, [torch.tanh, *(getattr(F, name) for name in _FUNCTIONS)]))
        or torch.is_autocast_enabled("cpu")
        or torch.overrides.has_torch_function((torch.empty(0),))
    )


def _is_stock(function: object) -> bool:
    if isinstance(function, FunctionType):
        return _is_written_here_or_in_torch(function)
    return isinstance(function, BuiltinFunctionType)


@lru_cache
def _is_written_here_or_in_torch(function: FunctionType) -> bool:
    """By its globals, which `functools.wraps` does not copy, and those of what it wraps."""
    return all(
        getattr(each, "__globals__", {}).get("__name__", "").startswith(("torch.", "regret."))
        for each in (function, inspect.unwrap(function))
    )


def _is_plain(tensor: Tensor) -> bool:
    hooked = tensor._backward_hooks or tensor._post_accumulate_grad_hooks
    stock = type(tensor) in (Tensor, nn.Parameter) and tensor.layout is torch.strided
    return stock and tensor.is_cpu and tensor.dtype is torch.float32 and not hooked
