"""Treating users' callables as torch modules, without ever changing them."""

import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe

Module = TypeVar("Module", bound=nn.Module)

_PROTOCOL = ("initial_state", "outcomes", "sample", "wrap")
_DEVICE = re.compile(r"(cpu|cuda|mps|xpu|meta)(:\d+)?")


class Movable(nn.Module):
    """A module whose `to` and `cpu` also move what users' modules keep in plain attributes."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        apply: Callable[..., object] = super()._apply
        apply(fn, recurse)
        move_the_rest(self, fn)
        return self


def move_the_rest(module: nn.Module, move: Callable[[Tensor], Tensor]) -> None:
    """Move what torch leaves: tensors that are no buffers, and attributes like `self.device`."""
    weight = next(module.parameters(), None)
    moved = move(torch.empty(0, device="cpu" if weight is None else weight.device)).device
    for part in module.modules():
        for name, value in vars(part).items():
            if isinstance(value, Tensor):
                vars(part)[name] = value.to(moved)
            elif isinstance(value, torch.device):
                vars(part)[name] = moved
            elif "device" in name and isinstance(value, str) and _DEVICE.fullmatch(value):
                vars(part)[name] = str(moved)


class Function(nn.Module):
    """A plain callable as a module.

    Modules that it reaches through its closure, its globals or its attributes cannot be copied,
    frozen or moved. So they are held in evaluation mode for the length of each call, and the
    inputs go to the device that they are on, or else to the CPU.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function
        self._look_inside()

    def _look_inside(self) -> None:
        reached = _reached_from(self.function)
        self.hidden = [part for part in reached if isinstance(part, nn.Module)]
        self._held = [part for part in reached if isinstance(part, Tensor)]

    def __getattr__(self, name: str) -> Any:
        if name not in _PROTOCOL:
            return super().__getattr__(name)
        method = getattr(self.function, name)
        return functools.partial(self._call, method) if name == "sample" else method

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "hidden": [], "_held": []}

    def __setstate__(self, state: dict[str, object]) -> None:
        nn.Module.__setstate__(self, state)
        self._look_inside()

    def forward(self, *inputs: object, **named: object) -> object:
        return self._call(self.function, *inputs, **named)

    def _call(self, function: Callable[..., object], *inputs: object, **named: object) -> object:
        weights = (weight for module in self.hidden for weight in module.parameters())
        first = next(weights, self._held[0] if self._held else None)
        home, away = "cpu" if first is None else first.device, _device_of(inputs)
        training = [part for module in self.hidden for part in module.modules() if part.training]
        for part in training:
            part.training = False
        try:
            moved = {name: _moved(each, home) for name, each in named.items()}
            output = function(*(_moved(each, home) for each in inputs), **moved)
        finally:
            for part in training:
                part.training = True
        if isinstance(output, np.ndarray):
            output = torch.tensor(output.copy(), dtype=torch.float32)
        return _moved(output, away)


def _device_of(value: object) -> torch.device | str:
    while isinstance(value, tuple | dict) and value:
        value = next(iter(value.values() if isinstance(value, dict) else value))
    return value.device if isinstance(value, Tensor) else "cpu"


def _moved(value: object, device: torch.device | str) -> object:
    if type(value) is tuple:
        return tuple(_moved(part, device) for part in value)
    if type(value) is dict:
        return {key: _moved(part, device) for key, part in value.items()}
    return value.to(device) if isinstance(value, Tensor) else value


def as_module(part: Callable[..., object]) -> nn.Module:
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


def _reached_from(value: object, depth: int = 4) -> list[nn.Module | Tensor]:
    if isinstance(value, nn.Module | Tensor):
        return [value]
    if depth == 0 or isinstance(value, type) or inspect.ismodule(value):
        return []
    parts: list[object]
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
    found = {id(each): each for part in parts for each in _reached_from(part, depth - 1)}
    return list(found.values())
