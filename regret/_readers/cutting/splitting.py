"""An encoder and a head from one network, whatever code runs between its layers.

Where a half is a plain chain of layers, it becomes a `Sequential`. Otherwise it keeps the
network's own code, without the other half's weights. Each half must repeat the traced pass.
"""

import copy
import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from regret._agent.by_hand import Reshape
from regret._base.seeding import seeded
from regret._readers.cutting.proof import close
from regret._readers.cutting.tracing import Call, Trace, first_of, output_of
from regret._readers.policy import Entry


class UpTo(nn.Module):
    """The network's own code, stopped at a layer."""

    def __init__(self, model: nn.Module, entry: Entry, layer: str) -> None:
        super().__init__()
        self.model, self.entry, self.layer = model, entry, layer

    def forward(self, observations: Tensor) -> object:
        layer = self.model.get_submodule(self.layer)
        return first_of(output_of(layer, lambda: self.entry(self.model, observations)))


class After(nn.Module):
    """The network's own code, run on a blank observation with features put in at a layer."""

    def __init__(
        self, model: nn.Module, entry: Entry, layer: str, blank: tuple[int, ...], *, one_row: bool
    ) -> None:
        super().__init__()
        self.model, self.entry, self.layer = model, entry, layer
        self.blank, self.one_row = blank, one_row

    def forward(self, features: Tensor) -> object:
        blank = features.new_zeros(1 if self.one_row else len(features), *self.blank)
        layer = self.model.get_submodule(self.layer)
        with layer.register_forward_hook(lambda *_: features):
            return self.entry(self.model, blank)


class Shaped(nn.Module):
    """Flat features in the layer's own shape; a copy, since the next layer may work in place."""

    def __init__(self, shape: Iterable[int]) -> None:
        super().__init__()
        self.shape = tuple(shape)

    def forward(self, features: Tensor) -> Tensor:
        return features.reshape(len(features), *self.shape).clone()

    def _by_hand(self) -> Reshape:
        return Reshape(self.shape)


class Blank(nn.Module):
    """Stands in for a layer whose output this half does not need."""

    def __init__(self, output: Tensor) -> None:
        super().__init__()
        self.shape, self.dtype = tuple(output.shape[1:]), output.dtype

    def forward(self, inputs: Tensor, *_: object, **__: object) -> Tensor:
        return inputs.new_zeros(len(inputs), *self.shape, dtype=self.dtype)


def encoder_at(trace: Trace, name: str, cut: Call) -> nn.Module | None:
    """The part up to and including a layer, if one repeats the trace."""
    return _first_to_give(cut.output, trace.example, _encoders(trace, name, cut))


def head_at(trace: Trace, name: str, cut: Call) -> nn.Module | None:
    """The part after a layer, if the output depends on the observation only through it."""
    assert cut.output is not None
    features = cut.output.reshape(len(cut.output), -1).float()
    return _first_to_give(trace.output, features, _heads(trace, name, cut))


def _encoders(trace: Trace, name: str, cut: Call) -> Iterator[nn.Module]:
    if chain := trace.chain(trace.took, cut.gave, -1, cut.end):
        yield copy.deepcopy(nn.Sequential(*(call.module for call in chain)))
    before = trace.used_by(cut.end)
    beside = [call for call in _idle(trace, trace.driving) if call.end < cut.start]
    for skipped in (beside, []):
        yield UpTo(_pruned(trace, skipped, before, before), trace.entry, name)


def _heads(trace: Trace, name: str, cut: Call) -> Iterator[nn.Module]:
    assert cut.output is not None
    shaped = Shaped(cut.output.shape[1:])
    if chain := trace.chain(cut.gave, trace.gave, cut.end, math.inf):
        yield copy.deepcopy(nn.Sequential(shaped, *(call.module for call in chain)))
    used, blank = trace.used_by(math.inf), tuple(trace.example.shape[1:])
    trainable = trace.driving - trace.used_by(cut.end)
    idle = _idle(trace, trainable)
    earlier = [call for call in idle if call.end <= cut.end]
    # From the cheapest to the most faithful.
    for skipped, one_row in ((idle, True), (idle, False), (earlier, False), ([], False)):
        model = _pruned(trace, [c for c in skipped if not _inside(cut, c)], used, trainable)
        yield nn.Sequential(shaped, After(model, trace.entry, name, blank, one_row=one_row))


def _inside(inner: Call, outer: Call) -> bool:
    return outer.start < inner.start and inner.end < outer.end


def _idle(trace: Trace, wanted: set[int]) -> list[Call]:
    """The layers that have weights or statistics, but none of the wanted ones."""
    return [
        call
        for call in trace.calls
        if call.output is not None and call.gave is not None and trace.runs[call.module] == 1
        if call.module.state_dict() and wanted.isdisjoint(map(id, call.module.parameters()))
    ]


def _pruned(trace: Trace, skipped: list[Call], kept: set[int], trainable: set[int]) -> nn.Module:
    """A copy with blanks for the skipped layers, and constants for weights that do not train."""
    swaps: dict[int, object] = {id(w): None for w in trace.model.parameters() if id(w) not in kept}
    swaps |= {id(call.module): Blank(call.output) for call in skipped if call.output is not None}
    with torch.no_grad():
        for part in trace.model.modules():  # Tensors that the traced pass left behind.
            held = [value for value in vars(part).values() if isinstance(value, Tensor)]
            swaps |= {id(value): value.clone() for value in held if not value.is_leaf}
    model = copy.deepcopy(trace.model, swaps)
    trains = {id(swaps.get(weight)) for weight in trainable}
    for part in model.modules():
        for name, weight in list(part.named_parameters(recurse=False)):
            if id(weight) not in trains and not isinstance(part, nn.ParameterList):
                delattr(part, name)
                part.register_buffer(name, weight.detach())
    return model


def _first_to_give(
    expected: object, inputs: Tensor, halves: Iterable[nn.Module]
) -> nn.Module | None:
    for half in halves:
        try:
            with seeded(0, "trace"):
                if isinstance(expected, Tensor) and close(half(inputs.clone()), expected):
                    return half.eval()
        except Exception:  # The user's code needed something that this candidate left out.
            continue
    return None
