"""Watching one forward pass: every layer and tensor operation, and what each was computed from."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils.weak import WeakIdKeyDictionary

from regret._base.seeding import seeded
from regret._base.types import Json
from regret._readers import nests
from regret._readers.cutting.graph import AFTER, Value
from regret._readers.draws import Noise
from regret._readers.policy import Forward

NOISE = 0.5
"""Stands for every draw of a traced pass. It is not 0, so that a spread counts too."""

# Through these, a tensor's values reach Python, where nothing can follow them.
_TO_ARRAYS = {"numpy", "tolist", "__array__", "__dlpack__"}
_TO_PYTHON = _TO_ARRAYS | {"item", "equal", "allclose", "is_nonzero", "__contains__"}
_TO_PYTHON |= {"__bool__", "__int__", "__float__", "__index__"}
# What these hand back as it is stays what it was: a mean does not depend on the spread beside it.
_MAY_HAND_BACK = {"torch.functional.broadcast_tensors", "torch.nn.functional.dropout"}
# These change no number, and would keep a head from training or from moving to a GPU.
_SKIPPED = {f"torch.Tensor.{name}" for name in ("detach", "cpu", "data.__get__")} | {"torch.detach"}


@dataclass(frozen=True, eq=False)
class Step:
    """One operation, or one run of one layer. A layer's step follows those inside it."""

    target: str | nn.Module | None
    """None for an input, and for what cannot be repeated."""
    arguments: Any = ()
    """The positional and the named ones, with a `Value` for each tensor of an earlier step."""
    shapes: Sequence[torch.Size] = ()
    """Of its results."""
    start: int = 0
    """For a layer, the first step inside it."""
    inner: Sequence[Value | Tensor] = ()
    """For a layer, its results as the steps inside it made them."""
    whole: bool = False
    """For a layer, whether a half may call it as it is."""
    output: Tensor | None = None
    """For a layer, what it returned, or the first of several, if that has a row per observation."""


@dataclass
class Slice:
    """The steps that some values are computed from, by index and in order."""

    outputs: list[Value | Tensor]
    steps: dict[int, Step] = field(default_factory=dict)
    inputs: set[int] = field(default_factory=set)
    """Which of the pass's inputs they reach."""

    @property
    def weights(self) -> set[int]:
        """By id."""
        layers = [s.target for s in self.steps.values() if isinstance(s.target, nn.Module)]
        held = [x for step in self.steps.values() for x in nests.leaves(step.arguments)]
        found = itertools.chain(held, self.outputs, *(layer.parameters() for layer in layers))
        return {id(each) for each in found if isinstance(each, nn.Parameter)}


class Trace(TorchFunctionMode):
    """The record of `forward(model, *inputs)`. The first steps are the inputs."""

    def __init__(self, model: nn.Module, forward: Forward, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.model, self.forward, self.inputs = model, forward, tuple(inputs)
        self.steps: list[Step] = []
        self.escapes: list[tuple[int, str]] = []
        """When and how values that depend on the inputs reached Python."""
        self._values = WeakIdKeyDictionary()  # A tensor's `Value`, and its count of changes then.
        self._varying = set(range(len(inputs)))
        self._first_use: dict[int, int] = {}
        self._open: list[tuple[int, object]] = []
        self._paused = False
        result = self._run([each.clone() for each in inputs])
        self.results = nests.leaves(result)
        self.outputs: list[Any] = [self._value(each) for each in self.results]
        self.runs = Counter(step.target for step in self.steps)

    def _run(self, inputs: list[Tensor]) -> object:
        for each in inputs:
            self._add(Step(None), [each])
        with ExitStack() as hooks, seeded(len(inputs[0]), "trace"), torch.no_grad():
            for layer in self.model.modules():
                if isinstance(layer, torch.jit.ScriptModule):  # It hides what it does.
                    self._first_use |= dict.fromkeys(map(id, layer.parameters()), -1)
                    continue
                before = layer.register_forward_pre_hook(
                    self._enter, prepend=True, with_kwargs=True
                )
                hooks.enter_context(before)
                hooks.enter_context(layer.register_forward_hook(self._leave, always_call=True))
            with Noise(NOISE), self:
                return self.forward(self.model, *inputs)

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Json | None = None,
    ) -> object:
        if self._paused:
            return func(*args, **(kwargs or {}))
        arguments = nests.mapped(self._value, (args, kwargs or {}))
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        if name in _TO_PYTHON and self._varies(arguments):
            self.escapes.append((len(self.steps), name))
            self._add(Step(None), [])
        made = [args[0]] if name == "__setitem__" else nests.tensors(result)
        if not made:
            return result
        if (target := _name_of(func)) in _SKIPPED and isinstance(arguments[0][0], Value):
            self._values[result] = arguments[0][0], _changes(made[0])
            return result
        self._add(Step(target, arguments), made)
        if name == "_is_all_true":  # A distribution only checks its parameters.
            self._varying.discard(len(self.steps) - 1)
        elif args and made[0] is args[0]:
            self._follow_into_base(made[0])
        return result

    def _follow_into_base(self, view: Tensor) -> None:
        """A view that is changed in place changes the tensor that it shows."""
        base = view._base
        if base is not None and base in self._values and self._values[base][1] != _changes(base):
            both = self._values[base][0], self._values[view][0]
            self._add(Step(AFTER, (both, {})), [base])

    def _add(self, step: Step, results: Sequence[Tensor]) -> None:
        index = len(self.steps)
        self.steps.append(replace(step, shapes=[each.shape for each in results]))
        if self._varies(step.arguments):
            self._varying.add(index)
        for place, each in enumerate(results):
            unchanged = each in self._values and self._values[each][1] == _changes(each)
            if not (unchanged and step.target in _MAY_HAND_BACK):
                self._values[each] = Value(index, place), _changes(each)

    def _value(self, leaf: object) -> object:
        if isinstance(leaf, nn.Parameter):
            self._first_use.setdefault(id(leaf), len(self.steps))
            return leaf
        if not isinstance(leaf, Tensor) or leaf not in self._values:
            return leaf
        value, changes = self._values[leaf]
        if changes != _changes(leaf):  # Another tensor that shares its memory was written to.
            self._add(Step(None, (value,)), [leaf])
        return self._values[leaf][0]

    def _varies(self, arguments: object) -> bool:
        return any(value.step in self._varying for value in values_in(arguments))

    def _enter(self, layer: nn.Module, args: object, kwargs: object) -> None:
        with self._unwatched():
            arguments = nests.mapped(self._value, (args, kwargs))
        self._open.append((len(self.steps), arguments))

    def _leave(self, layer: nn.Module, args: object, output: object) -> None:
        start, arguments = self._open.pop()
        with self._unwatched():
            results = nests.tensors(output)
            inner: list[Any] = [self._value(each) for each in results]
            # Several results may be an actor's and a critic's, and only a look inside parts them.
            single = isinstance(output, Tensor) or not any(True for _ in layer.children())
            whole = single and all(map(_is_plain, nests.leaves((arguments, output))))
            rows = results and results[0].shape[:1] == self.inputs[0].shape[:1]
            kept = results[0].clone() if rows else None
            self._add(Step(layer, arguments, (), start, inner, whole, kept), results)

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def used_by(self, time: float) -> set[int]:
        """The ids of the weights that had been used by that step."""
        return {weight for weight, first in self._first_use.items() if first <= time}

    def resolved(self, value: Any, cut: Value | None = None) -> Any:
        """Looking inside the layers that are not whole or hold the cut; with none, inside all."""
        while isinstance(value, Value) and value != cut:
            step = self.steps[value.step]
            kept = cut is not None and step.whole and not step.start <= cut.step < value.step
            if kept or not isinstance(step.target, nn.Module):
                break
            value = step.inner[value.place]
        return value

    def behind(
        self, outputs: Iterable[Any], cut: Value | None = None, *, stop: bool = False
    ) -> Slice:
        """What these are computed from: back to the inputs, or with `stop`, only to the cut."""
        resolve = functools.partial(self.resolved, cut=cut)
        found = Slice([resolve(each) for each in outputs])
        waiting = values_in(found.outputs)
        while waiting:
            value = waiting.pop()
            if value.step in found.steps or (stop and value == cut):
                continue
            if value.step < len(self.inputs):
                found.inputs.add(value.step)
                continue
            step = self.steps[value.step]
            found.steps[value.step] = replace(step, arguments=nests.mapped(resolve, step.arguments))
            waiting += values_in(found.steps[value.step].arguments)
        found.steps = dict(sorted(found.steps.items()))
        return found

    def escapes_from(self, half: Slice, after: float, by: float) -> bool:
        """Whether Python read a value between these steps, in code that the half would not keep."""
        kept = [(s.start, end) for end, s in half.steps.items() if isinstance(s.target, nn.Module)]
        last = max(half.steps, default=-1)
        return any(
            after < time <= by
            and not any(start <= time <= end for start, end in kept)
            and not (time > last and name in _TO_ARRAYS)  # It only hands the action over.
            for time, name in self.escapes
        )


def values_in(nest: object) -> list[Value]:
    return [leaf for leaf in nests.leaves(nest) if isinstance(leaf, Value)]


def _is_plain(leaf: object) -> bool:
    return leaf is None or isinstance(leaf, Value | Tensor | int | float | str)


def _changes(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _name_of(function: Callable[..., object]) -> str | None:
    """Where torch keeps it."""
    name = getattr(function, "__name__", "")
    return resolve_name(function) or (
        f"torch.{name}" if vars(torch).get(name) is function else None
    )
