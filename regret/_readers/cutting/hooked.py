"""Halves that keep the network's own code, where that uses NumPy or branches on values."""

import copy
import functools
import math
from collections.abc import Iterator

from torch import Tensor, nn

from regret._base.modules import private_copy
from regret._readers import nests
from regret._readers.cutting.graph import Value
from regret._readers.cutting.tracing import Step, Trace, values_in
from regret._readers.policy import Forward, Stepped


class _Reached(BaseException):
    """Ends a forward pass early. Not an Exception, which the user's code might catch."""


class UpTo(nn.Module):
    """The network's own code, stopped at a layer."""

    def __init__(self, model: nn.Module, forward: Forward, layer: str) -> None:
        super().__init__()
        self.model, self.run, self.layer = model, forward, layer

    def forward(self, observations: Tensor) -> object:
        def stop(layer: nn.Module, inputs: object, output: object) -> None:
            raise _Reached(nests.leaves(output)[0])

        with self.model.get_submodule(self.layer).register_forward_hook(stop):
            try:
                self.run(self.model, observations)
            except _Reached as reached:
                return reached.args[0]
        raise RuntimeError(f"The layer {self.layer} did not run.")


class After(nn.Module):
    """The network's own code, run on a blank observation with features put in at a layer."""

    def __init__(
        self, model: nn.Module, forward: Forward, layer: str, blank: tuple[int, ...], rows: int
    ) -> None:
        super().__init__()
        self.model, self.run, self.layer, self.blank, self.rows = model, forward, layer, blank, rows

    def forward(self, features: Tensor) -> object:
        blank = features.new_zeros(self.rows or len(features), *self.blank)
        layer = self.model.get_submodule(self.layer)
        with layer.register_forward_hook(lambda *_: features):
            return self.run(self.model, blank)


class Blank(nn.Module):
    """Stands in for a layer whose output this half does not need."""

    def __init__(self, output: Tensor) -> None:
        super().__init__()
        self.shape, self.dtype = tuple(output.shape[1:]), output.dtype

    def forward(self, inputs: Tensor, *_: object, **__: object) -> Tensor:
        return inputs.new_zeros(len(inputs), *self.shape, dtype=self.dtype)


def encoders(trace: Trace, name: str, cut: int) -> Iterator[nn.Module]:
    before, driving = trace.used_by(cut), trace.behind(trace.outputs[:1]).weights
    beside = [step for end, step in _idle(trace, driving) if end < trace.steps[cut].start]
    for skipped in (beside, []):
        yield UpTo(_pruned(trace, skipped, before, before), trace.forward, name)


def recurrent_encoders(trace: Trace, cut: Value, start: Tensor) -> Iterator[nn.Module]:
    """The whole network, since only its end gives the memory. The features are a layer's input."""
    for name, layer in trace.model.named_modules():
        for step in trace.steps if trace.runs[layer] == 1 else ():
            given = [trace.resolved(value) for value in values_in(step.arguments)]
            if step.target is layer and given == [trace.resolved(cut)]:
                forward = functools.partial(_features_and_memory, trace.forward, name)
                yield Stepped(private_copy(trace.model), forward, start)


def _features_and_memory(
    forward: Forward, name: str, model: nn.Module, observations: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    taken: list[Tensor] = []
    layer = model.get_submodule(name)
    with layer.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0].clone())):
        _, after = nests.leaves(forward(model, observations, memory))
    return taken[0].reshape(len(observations), -1), after


def heads(trace: Trace, name: str, cut: int, trainable: set[int]) -> Iterator[nn.Module]:
    used, blank = trace.used_by(math.inf), tuple(trace.inputs[0].shape[1:])
    idle = {end: step for end, step in _idle(trace, trainable) if not step.start <= cut < end}
    earlier = [step for end, step in idle.items() if end <= cut]
    # From the cheapest to the most faithful.
    for skipped, rows in (([*idle.values()], 1), ([*idle.values()], 0), (earlier, 0), ([], 0)):
        yield After(_pruned(trace, skipped, used, trainable), trace.forward, name, blank, rows)


def _idle(trace: Trace, wanted: set[int]) -> list[tuple[int, Step]]:
    """The layers that have weights or statistics, but none of the wanted ones."""
    return [
        (end, step)
        for end, step in enumerate(trace.steps)
        if isinstance(layer := step.target, nn.Module) and layer is not trace.model
        if step.output is not None and len(step.shapes) == 1 and trace.runs[layer] == 1
        if layer.state_dict() and wanted.isdisjoint(map(id, layer.parameters()))
    ]


def _pruned(trace: Trace, skipped: list[Step], kept: set[int], trainable: set[int]) -> nn.Module:
    """A copy with blanks for the skipped layers, and constants for weights that do not train."""
    swaps: dict[int, object] = {id(w): None for w in trace.model.parameters() if id(w) not in kept}
    swaps |= {id(step.target): Blank(step.output) for step in skipped if step.output is not None}
    model = copy.deepcopy(trace.model, swaps)
    trains = {id(swaps.get(weight)) for weight in trainable}
    for part in model.modules():
        for name, weight in list(part.named_parameters(recurse=False)):
            if id(weight) not in trains and not isinstance(part, nn.ParameterList):
                delattr(part, name)
                part.register_buffer(name, weight.detach())
    return model
