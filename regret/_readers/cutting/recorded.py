"""From a slice of two traced passes, on batches of two sizes, to a module for any batch."""

import copy
import itertools
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regret._readers import nests
from regret._readers.cutting.graph import Device, Graph, Held, Operation, Rows, Value
from regret._readers.cutting.tracing import Slice, values_in

Layers = Sequence[tuple[str, nn.Module]]


class NotRecordable(Exception):
    """The two passes differ by more than the batch size."""


class Recording:
    """What both passes did. Whatever else differs between them came from outside torch.

    Args:
        slices: The same half of each pass.
        inputs: For each pass, the values that the half is given.
        rows: Each pass's batch size.
    """

    def __init__(
        self,
        model: nn.Module,
        slices: Sequence[Slice],
        inputs: Sequence[Sequence[Value]],
        rows: Sequence[int],
    ) -> None:
        self._rows, self._names = rows, _names_in(model)
        self._buffers = set(map(id, model.buffers()))
        self.held: dict[str, Any] = {}
        first, second = map(_renumbered, slices, inputs)
        if len(first) != len(second):
            raise NotRecordable
        *steps, self.outputs = map(self._merged, first, second)
        last_use = {
            v.step: i for i, step in enumerate([*steps, self.outputs]) for v in values_in(step)
        }
        self.operations = [
            Operation(target, arguments, tuple(s for s, last in last_use.items() if last == index))
            for index, (target, arguments) in enumerate(steps)
        ]
        if any(operation.target is None for operation in self.operations):
            raise NotRecordable

    def layers(self) -> Layers | None:
        """The layers, if each only takes what the one before gave."""
        plain: list[object] = [((Value(step),), {}) for step in range(len(self.operations))]
        names = [each.target.name for each in self.operations if isinstance(each.target, Held)]
        if len(names) < len(plain) or [each.arguments for each in self.operations] != plain:
            return None
        if self.outputs != [Value(len(plain))]:
            return None
        return [(name, self.held[name]) for name in names]

    def graph(self, kind: type[Graph] = Graph, first: nn.Module | None = None) -> Graph:
        """With copies of the layers, and another that its first input goes through."""
        held = copy.deepcopy(self.held)
        for name, part in self.held.items():
            if id(part) in self._buffers:
                held[name] = nn.Buffer(held[name])
        return kind(self.operations, self.outputs, held, first)

    def _merged(self, first: object, second: object) -> Any:
        if len(others := nests.leaves(second)) != len(nests.leaves(first)):
            raise NotRecordable
        return nests.mapped(lambda leaf: self._leaf(leaf, others.pop(0)), first)

    def _leaf(self, leaf: Any, other: Any) -> object:
        if isinstance(leaf, torch.device) or (isinstance(leaf, str) and leaf == "cpu"):
            return Device()
        if type(leaf) is int and leaf != other:
            times = leaf // self._rows[0]
            if [leaf, other] == [times * rows for rows in self._rows]:
                return Rows(times)
        if leaf is not other and (isinstance(leaf, nn.Module) or not np.array_equal(leaf, other)):
            raise NotRecordable
        if not isinstance(leaf, Tensor | nn.Module):
            return leaf
        name = self._names.setdefault(id(leaf), f"_constant{len(self.held)}")
        self.held[name] = leaf
        return Held(name)


def sequence(layers: Layers) -> nn.Sequential:
    """Nested as their dotted names are."""
    parts = OrderedDict[str, nn.Module]()
    for first, group in itertools.groupby(layers, lambda layer: layer[0].split(".")[0]):
        inner = [(name.partition(".")[2], layer) for name, layer in group]
        whole = all(name for name, _ in inner)
        for part in [sequence(inner)] if whole else [layer for _, layer in inner]:
            name = first
            while name in parts or hasattr(nn.Sequential, name):  # Such as one ReLU, used twice.
                name += "_"
            parts[name] = part
    return nn.Sequential(parts)


def _renumbered(half: Slice, inputs: Sequence[Value]) -> list[object]:
    """Each step's target and arguments, and then the outputs, counted from the half's inputs."""
    given = {value: Value(index) for index, value in enumerate(inputs)}
    steps = {step: index for index, step in enumerate(half.steps, len(inputs))}

    def renumbered(leaf: object) -> object:
        if not isinstance(leaf, Value):
            return leaf
        return given.get(leaf) or Value(steps[leaf.step], leaf.place)

    calls = [(step.target, step.arguments) for step in half.steps.values()]
    return [nests.mapped(renumbered, each) for each in [*calls, half.outputs]]


def _names_in(model: nn.Module) -> dict[int, str]:
    named = [*model.named_modules(), *model.named_parameters(), *model.named_buffers()]
    return {id(part): name for name, part in named if name}
