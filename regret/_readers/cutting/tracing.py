"""Watching one forward pass: which layers ran, in what order, and on which weights."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.autograd.graph import Node
from torch.overrides import TorchFunctionMode

from regret._base.seeding import seeded
from regret._base.types import Json
from regret._readers.policy import Entry

Mark = tuple[int, int]
"""A tensor's identity and its count of in-place changes."""


@dataclass(frozen=True, eq=False)
class Call:
    """One run of one layer."""

    module: nn.Module
    start: int
    end: int
    took: Mark | None
    gave: Mark | None
    output: Tensor | None
    """What it returned, or the first of several results, if that has a row per observation."""


class _Reached(BaseException):
    """Ends a forward pass early. Not an Exception, which the user's code might catch."""


def output_of(layer: nn.Module, run: Callable[[], object]) -> object:
    """Run only as far as `layer`, and return its output."""

    def stop(module: nn.Module, inputs: object, output: object) -> None:
        raise _Reached(stop, output)

    with layer.register_forward_hook(stop):
        try:
            run()
        except _Reached as reached:
            if reached.args[0] is not stop:  # It belongs to an enclosing call.
                raise
            return reached.args[1]
    raise RuntimeError(f"The layer {type(layer).__name__} did not run.")


def first_of(output: object) -> object:
    return output[0] if isinstance(output, tuple | list) and output else output


class Trace(TorchFunctionMode):
    """The record of `entry(model, example)`."""

    def __init__(self, model: nn.Module, entry: Entry, example: Tensor) -> None:
        super().__init__()
        self.model, self.entry, self.example = model, entry, example
        self.calls: list[Call] = []
        self._clock = itertools.count()
        self._open: list[tuple[int, Mark | None]] = []
        self._alive: list[Tensor] = []  # An id is only unique while its tensor lives.
        self._first_use: dict[int, int] = {}
        weights = [weight for weight in model.parameters() if weight.is_floating_point()]
        with torch.enable_grad():
            output = self._run(weights)
            # The weights that the output depends on; a critic's are not among them.
            self.driving = _reached_from(output, weights)
        self.gave = self._mark(output)
        self.output = output.detach() if isinstance(output, Tensor) else output
        self.runs = Counter(call.module for call in self.calls)

    def _run(self, weights: list[nn.Parameter]) -> object:
        inputs = self.example.clone()
        self.took = self._mark(inputs)
        for weight in weights:
            weight.requires_grad_(True)
        with ExitStack() as hooks, seeded(0, "trace"):
            for layer in self.model.modules():
                if isinstance(layer, torch.jit.ScriptModule):  # It hides what it does.
                    self._first_use |= dict.fromkeys(map(id, layer.parameters()), -1)
                else:
                    hooks.enter_context(layer.register_forward_pre_hook(self._enter))
                    hooks.enter_context(layer.register_forward_hook(self._leave))
            with self:
                return self.entry(self.model, inputs)

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: Json | None = None,
    ) -> object:
        for value in _leaves([*args, *(kwargs or {}).values()]):
            if isinstance(value, nn.Parameter):
                self._first_use.setdefault(id(value), next(self._clock))
        return func(*args, **(kwargs or {}))

    def _mark(self, value: object) -> Mark | None:
        if not isinstance(value, Tensor):
            return None
        self._alive.append(value)
        return id(value), value._version

    def _enter(self, module: nn.Module, inputs: tuple[object, ...]) -> None:
        self._open.append((next(self._clock), self._mark(inputs[0]) if len(inputs) == 1 else None))

    def _leave(self, module: nn.Module, inputs: object, output: object) -> None:
        start, took = self._open.pop()
        first = first_of(output)
        kept = None
        if isinstance(first, Tensor) and first.shape[:1] == self.example.shape[:1]:
            kept = first.detach().clone()
        self.calls.append(Call(module, start, next(self._clock), took, self._mark(output), kept))

    def used_by(self, time: float) -> set[int]:
        """The ids of the weights that had been used by then."""
        return {weight for weight, first in self._first_use.items() if first < time}

    def chain(self, took: Mark | None, gave: Mark | None, after: int, by: float) -> list[Call]:
        """The layers that lead from one tensor to another with no other code between them.

        Empty if there are none.
        """
        chain: list[Call] = []
        for call in reversed(self.calls):
            if gave is not None and call.gave == gave and after < call.start and call.end <= by:
                chain.insert(0, call)
                gave, by = call.took, call.start
                if gave == took:
                    return chain
        return []


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _reached_from(output: object, weights: list[nn.Parameter]) -> set[int]:
    """Walks the autograd graph, since a backward pass costs more and in-place code can break it."""
    if not isinstance(output, Tensor) or output.grad_fn is None:
        return set(map(id, weights))
    seen, waiting = set[Node](), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions if parent is not None]
    return {id(node.variable) for node in seen if hasattr(node, "variable")}
