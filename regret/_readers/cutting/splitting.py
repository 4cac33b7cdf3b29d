"""An encoder and a head from one network, whatever code runs between its layers.

A half is a `Sequential` where it is a plain chain of layers, and otherwise a `Graph`. Both keep the
owner's names. Code that cannot be recorded stays as it is, behind hooks. Each half must repeat
the traced pass.
"""

import copy
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from regret._agent.by_hand import Reshape
from regret._base.seeding import draws_globally, seeded
from regret._readers import nests
from regret._readers.cutting import hooked
from regret._readers.cutting.graph import Graph, RecurrentGraph, Value
from regret._readers.cutting.proof import close
from regret._readers.cutting.recorded import Layers, NotRecordable, Recording, sequence
from regret._readers.cutting.tracing import NOISE, Slice, Step, Trace, values_in
from regret._readers.draws import Noise


class Shaped(nn.Module):
    """Flat features in the layer's own shape; a copy, since the next layer may work in place."""

    def __init__(self, shape: Iterable[int], leading: Iterable[int] = ()) -> None:
        super().__init__()
        self.shape, self.leading = tuple(shape), tuple(leading)

    def forward(self, features: Tensor) -> Tensor:
        return features.reshape(*self.leading, len(features), *self.shape).clone()

    def _by_hand(self) -> Reshape | None:
        return None if self.leading else Reshape(self.shape)


class Passes:
    """A network, traced on a batch and, when a half is built, on a larger one."""

    def __init__(self, trace: Trace, start: Tensor | None) -> None:
        self.first, self.start = trace, start

    @functools.cached_property
    def both(self) -> tuple[Trace, Trace]:
        """Raises NotRecordable if the code draws from Python's or NumPy's generator."""
        first = self.first
        inputs = [torch.cat([each[-1:], each]) for each in first.inputs]
        run = functools.partial(first.forward, first.model)
        if draws_globally(lambda: run(*(each.clone() for each in inputs)), ("python", "numpy")):
            raise NotRecordable
        return first, Trace(first.model, first.forward, inputs)


@dataclass(frozen=True)
class Split:
    """A network at one layer."""

    passes: Passes
    name: str

    @property
    def trace(self) -> Trace:
        return self.passes.first

    def step_in(self, trace: Trace) -> int:
        layer = trace.model.get_submodule(self.name)
        return next(index for index, step in enumerate(trace.steps) if step.target is layer)

    def cut_in(self, trace: Trace) -> Value | None:
        """The features. With memory, they are the last tensor before the next weights that
        everything passes through, since code picks a recurrent layer's output in many ways."""
        index = self.step_in(trace)
        around = Value(index, -1)  # No tensor, but it opens the layers that this one is in.
        if self.passes.start is None:
            cut = (
                trace.resolved(Value(index), around)
                if trace.steps[index].output is not None
                else None
            )
            return cut if isinstance(cut, Value) else None
        later = trace.behind(trace.outputs[:1], around).steps.values()
        for cut in sorted(set(values_in([step.arguments for step in later])), reverse=True):
            if cut.step >= trace.steps[index].start and self._parts_at(trace, cut):
                return cut
        return None

    def _parts_at(self, trace: Trace, cut: Value) -> bool:
        if _batch_axis(trace, cut) is None:
            return False
        head = trace.behind(trace.outputs[:1], cut, stop=True)
        return (
            not head.inputs
            and trace.behind([cut]).weights <= trace.used_by(self.step_in(trace))
            and head.weights.isdisjoint(trace.behind(trace.outputs[1:]).weights)
        )

    @functools.cached_property
    def cut(self) -> Value | None:
        return self.cut_in(self.trace)

    @property
    def shape(self) -> torch.Size:
        assert self.cut is not None
        return self.trace.steps[self.cut.step].shapes[self.cut.place]

    @property
    def width(self) -> int:
        return self.shape.numel() // len(self.trace.inputs[0])

    @property
    def head_weights(self) -> set[int]:
        """Those after the layer that the output depends on; a critic's are not among them."""
        trace, before = self.trace, self.trace.used_by(self.step_in(self.trace))
        behind = trace.behind(trace.outputs[:1])
        # Where the output went through NumPy, all that is known is the order.
        return (behind.weights or trace.used_by(math.inf)) - before

    @property
    def leaves_a_layer(self) -> bool:
        """Whether the head has more than a spread or a temperature, which act on no feature."""
        after = [each for each in self.trace.model.parameters() if id(each) in self.head_weights]
        layers = [part for part in self.trace.runs if isinstance(part, nn.Module)]
        in_layers = {id(w) for part in layers if not [*part.children()] for w in part.parameters()}
        return any(id(each) in in_layers or each.squeeze().ndim > 1 for each in after)

    @functools.cached_property
    def encoder(self) -> nn.Module | None:
        """The part up to and including the layer, if one repeats the trace."""
        trace = self.trace

        def repeats(result: object) -> bool:
            features, *memory = nests.leaves(result)
            if memory:
                return close(memory[0], trace.results[1])
            expected = trace.steps[self.step_in(trace)].output
            return expected is not None and close(features, expected)

        return _first_that(repeats, trace.inputs, self._encoders())

    @functools.cached_property
    def head(self) -> nn.Module | None:
        """The part after the layer, if the output depends on the observation only through it."""
        trace = self.trace
        features = trace.steps[self.step_in(trace)].output
        if self.passes.start is not None:
            features = None if self.encoder is None else _run(self.encoder, trace.inputs)[0]
        if features is None:
            return None
        flat = features.reshape(len(trace.inputs[0]), -1).float()
        return _first_that(lambda found: close(found, trace.results[0]), [flat], self._heads())

    def _encoders(self) -> Iterator[nn.Module]:
        with suppress(NotRecordable):
            recording = self._recorded(self._encoder_slice)
            if (start := self.passes.start) is None and (layers := recording.layers()):
                yield copy.deepcopy(sequence(layers))
            graph = recording.graph(Graph if start is None else RecurrentGraph)
            if start is not None:
                graph._start = start
            yield _with_other_buffers(graph, recording.held, self.trace.model)
        if self.passes.start is None:
            yield from hooked.encoders(self.trace, self.name, self.step_in(self.trace))
        elif self.cut is not None:
            yield from hooked.recurrent_encoders(self.trace, self.cut, self.passes.start)

    def _heads(self) -> Iterator[nn.Module]:
        assert self.cut is not None
        axis = _batch_axis(self.trace, self.cut) or 0
        shaped = Shaped(self.shape[axis + 1 :], self.shape[:axis])
        with suppress(NotRecordable):
            recording = self._recorded(self._head_slice)
            if layers := recording.layers():
                head: nn.Module = copy.deepcopy(sequence([("_features", shaped), *layers]))
                yield _opens_released(head, layers)
            yield _opens_released(recording.graph(first=shaped), ())
        if self.passes.start is None:
            step = self.step_in(self.trace)
            for head in hooked.heads(self.trace, self.name, step, self.head_weights):
                yield nn.Sequential(shaped, head)

    def _recorded(self, sliced: Callable[[Trace, Value], tuple[Slice, list[Value]]]) -> Recording:
        traces = self.passes.both
        cuts = [cut for cut in (self.cut, self.cut_in(traces[1])) if cut is not None]
        if len(cuts) < len(traces):
            raise NotRecordable
        slices, inputs = zip(*map(sliced, traces, cuts), strict=True)
        return Recording(self.trace.model, slices, inputs, [len(t.inputs[0]) for t in traces])

    def _encoder_slice(self, trace: Trace, cut: Value) -> tuple[Slice, list[Value]]:
        remembers = self.passes.start is not None
        half = trace.behind([cut, *trace.outputs[1:]] if remembers else [cut], cut)
        if trace.escapes_from(half, -1, math.inf if remembers else cut.step):
            raise NotRecordable
        if _batch_axis(trace, cut):
            flat: object = (cut, len(trace.inputs[0]), -1), {}
            half.steps[len(trace.steps)] = Step("torch.Tensor.reshape", flat)
            half.outputs[0] = Value(len(trace.steps))
        return half, [Value(index) for index in range(len(trace.inputs))]

    def _head_slice(self, trace: Trace, cut: Value) -> tuple[Slice, list[Value]]:
        half = trace.behind(trace.outputs[:1], cut, stop=True)
        if half.inputs or trace.escapes_from(half, cut.step, math.inf):
            raise NotRecordable
        return half, [cut]


def _batch_axis(trace: Trace, value: Value) -> int | None:
    """Only axes of length 1, such as a sequence of one step, may come before it."""
    for axis, length in enumerate(trace.steps[value.step].shapes[value.place]):
        if length != 1:
            return axis if length == len(trace.inputs[0]) else None
    return None


def _run(half: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    with seeded(len(inputs[0]), "trace"), Noise(NOISE):
        return nests.leaves(half(*(each.clone() for each in inputs)))


def _first_that(
    repeats: Callable[..., bool], inputs: Sequence[Tensor], halves: Iterable[nn.Module]
) -> nn.Module | None:
    for half in halves:
        with suppress(Exception):  # The user's code needed something that this one left out.
            results = _run(half, inputs)
            if isinstance(half, Graph):  # The code may take another branch for one observation.
                _run(half, [each[:1] for each in inputs])
            if repeats(results if len(results) > 1 else results[0]):
                return half.eval()
    return None


def _with_other_buffers(encoder: Graph, held: Mapping[str, object], model: nn.Module) -> Graph:
    """A stored head knows its encoder by a digest, which counts all of the network's buffers."""
    layers = [part for part in held.values() if isinstance(part, nn.Module)]
    taken = {id(each) for each in [*held.values(), *nn.ModuleList(layers).buffers()]}
    for index, buffer in enumerate(each for each in model.buffers() if id(each) not in taken):
        encoder.register_buffer(f"_unused{index}", buffer.clone(), persistent=False)
    return encoder


def _opens_released(head: nn.Module, layers: Layers) -> nn.Module:
    """Run folders of formats 1 and 2 name a head's weights by place, or under `1.model`."""
    places = [
        [f"{place}.{key}", key]
        for place, (_, layer) in enumerate(layers, 1)
        for key in layer.state_dict()
    ]
    keys = list(head.state_dict())
    pairs = zip(keys, places or [[]] * len(keys), strict=True)
    older = {key: [f"1.model.{key}", *others] for key, others in pairs}
    # Not by `register_load_state_dict_pre_hook`, whose running number would enter jobs' keys.
    head._load_state_dict_pre_hooks[-1] = functools.partial(_renamed, older)
    return head


def _renamed(
    older: dict[str, list[str]], stored: dict[str, Tensor], prefix: str, *_: object
) -> None:
    own = {key.removeprefix(prefix) for key in stored if key.startswith(prefix)}
    found = {key: next(filter(own.__contains__, names), None) for key, names in older.items()}
    if own != older.keys() and all(found.values()):
        weights = {key: stored.pop(prefix + key) for key in own}
        stored.update({prefix + key: weights[old] for key, old in found.items() if old})
