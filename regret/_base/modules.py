"""Treating users' callables as torch modules, without ever changing them."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe

Module = TypeVar("Module", bound=nn.Module)

_PROTOCOL = ("initial_state", "outcomes", "sample", "wrap")


class Function(nn.Module):
    """A plain callable as a module.

    Modules that it reaches through its closure, its globals or its attributes cannot be copied
    and frozen, so they are held in evaluation mode for the length of each call.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        self.hidden = _modules_within(function)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.function, name) if name in _PROTOCOL else super().__getattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "hidden": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        self.hidden = _modules_within(self.function)

    def forward(self, *inputs: Tensor) -> Any:
        training = [part for module in self.hidden for part in module.modules() if part.training]
        for part in training:
            part.training = False
        try:
            output = self.function(*inputs)
        finally:
            for part in training:
                part.training = True
        if isinstance(output, np.ndarray):
            return torch.tensor(output.copy(), dtype=torch.float32, device=inputs[0].device)
        return output


def as_module(part: Callable[..., Any]) -> nn.Module:
    if isinstance(part, nn.Module):
        return part
    if isinstance(part, type):
        raise InputError(f"{part.__name__} is a class. Pass an instance: {part.__name__}(...).")
    if not callable(part):
        raise InputError(f"Expected a torch module or a callable but found {part!r}.")
    return Function(part)


def named_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Every parameter and buffer, those behind plain callables included."""
    yield from module.named_parameters()
    yield from module.named_buffers()
    for name, part in module.named_modules():
        if isinstance(part, Function):
            for index, hidden in enumerate(part.hidden):
                for inner, tensor in named_tensors(hidden):
                    yield f"{name}.{index}.{inner}", tensor


def private_copy(module: Module) -> Module:
    """A copy that can be frozen, moved and trained while the original stays as it was."""
    # deepcopy refuses tensors with a history, which a module may keep from its last call.
    detached = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        return copy.deepcopy(module, detached)
    except Exception as error:
        raise InputError(
            f"The agent cannot be copied ({describe(error)}), and it is never measured in place. "
            "Remove that attribute, or pass a function that calls the module."
        ) from error


def _modules_within(value: Any, depth: int = 4) -> list[nn.Module]:
    if isinstance(value, nn.Module):
        return [value]
    if depth == 0 or isinstance(value, type) or inspect.ismodule(value):
        return []
    parts: list[Any]
    if inspect.ismethod(value):
        parts = [value.__self__]
    elif inspect.isfunction(value):
        reached = inspect.getclosurevars(value)
        parts = [*reached.nonlocals.values(), *reached.globals.values()]
        parts += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    elif isinstance(value, functools.partial):
        parts = [value.func, *value.args, *value.keywords.values()]
    elif isinstance(value, list | tuple):
        parts = list(value[:100])
    elif isinstance(value, dict):
        parts = list(value.values())[:100]
    else:
        parts = list(getattr(value, "__dict__", {}).values())
    found = {id(module): module for part in parts for module in _modules_within(part, depth - 1)}
    return list(found.values())
