"""Half of a network as a module: its owner's layers, and the tensor operations between them."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from regret._readers import nests

AFTER = "after"
"""An operation that gives its first argument, once its second has been computed."""


@dataclass(frozen=True, order=True)
class Value:
    """One tensor among the results of a step."""

    step: int
    place: int = 0


@dataclass(frozen=True)
class Held:
    """A layer or a tensor of the module, by its dotted name."""

    name: str


@dataclass(frozen=True)
class Rows:
    """A multiple of the batch size."""

    times: int = 1


@dataclass(frozen=True)
class Device:
    """That of the inputs."""


@dataclass(frozen=True)
class Operation:
    target: str | Held
    """A function by its name in torch, or a layer."""
    arguments: tuple[Sequence[Any], Mapping[str, Any]]
    frees: tuple[int, ...] = ()
    """The steps whose results nothing later needs."""


class Graph(nn.Module):
    """Runs operations in order. The first steps are its inputs.

    Unlike `torch.fx`, it is recorded from real passes, so code that branches on a shape or builds a
    distribution can be followed. Unlike `torch.export`, it keeps the layers as they are.
    """

    def __init__(
        self,
        operations: Iterable[Operation],
        outputs: Sequence[Value | Held],
        held: Mapping[str, nn.Module | Tensor],
        first: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self._features = first
        self._operations, self._outputs = tuple(operations), tuple(outputs)
        for name, part in held.items():
            self._hold(name, part, held)

    def forward(self, *inputs: Tensor) -> object:
        results = {step: [each] for step, each in enumerate(inputs)}
        if self._features is not None:
            results[0] = [self._features(inputs[0])]

        def filled(leaf: object) -> object:
            match leaf:
                case Value():
                    return results[leaf.step][leaf.place]
                case Held():
                    return functools.reduce(getattr, leaf.name.split("."), self)
                case Rows():
                    return leaf.times * inputs[0].shape[0]
                case Device():
                    return inputs[0].device
            return leaf

        for step, operation in enumerate(self._operations, len(inputs)):
            target, (args, kwargs) = operation.target, nests.mapped(filled, operation.arguments)
            function: Any = filled(target) if isinstance(target, Held) else _function(target)
            result = function(*args, **kwargs)
            results[step] = [args[0]] if result is None else nests.tensors(result)
            for spent in operation.frees:
                del results[spent]
        outputs = tuple(map(filled, self._outputs))
        return outputs if len(outputs) > 1 else outputs[0]

    def _hold(self, name: str, part: nn.Module | Tensor, held: Mapping[str, object]) -> None:
        *path, last = name.split(".")
        if any(".".join(path[: depth + 1]) in held for depth in range(len(path))):
            return  # It comes with the layer that it is in.
        owner: nn.Module = self
        for each in path:
            if not hasattr(owner, each):
                owner.add_module(each, nn.Module())
            owner = owner.get_submodule(each)
        setattr(owner, last, part)


class RecurrentGraph(Graph):
    """From observations and memory to features and the next memory."""

    _start: Tensor

    def initial_state(self, batch_size: int) -> Tensor:
        return self._start.expand(batch_size, -1)


def _function(name: str) -> object:
    if name == AFTER:
        return lambda first, _: first
    return functools.reduce(getattr, name.split(".")[1:], torch)
