"""Finding a network's state by trying it: what it starts as, and which outputs carry it on."""

import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from regret._base.errors import InputError, describe
from regret._base.seeding import seeded
from regret._readers import entries, nests
from regret._readers.cutting.proof import close
from regret._readers.cutting.tracing import Trace
from regret._readers.formats.calls import PAIRED, Call, Signature, Slot
from regret._readers.formats.outputs import roles_of
from regret._readers.hidden_memory import refuse_hidden_memory
from regret._readers.policy import Policy
from regret._readers.request import Request

State = dict[str, Any]
"""What each parameter is given."""

_INITIAL = re.compile(
    r"(get_?)?(init|initial|zero)_?(hidden|state|memory|carry)s?(_?states?)?", re.I
)
_LEARNED = re.compile(r"[hc]x?_?0|init(ial)?_(h|c|hx|cx|state|hidden|cell|memory)\w*|\w+_init")
_ADVICE = "Give it a method initial_state(batch_size), and return the next state from forward."


class CannotCall(InputError):
    """The method runs with none of the arguments that were tried."""


def find_call(
    policy: Policy, request: Request, method: str, example: Tensor, names: Sequence[str] = ()
) -> tuple[Call, Tensor | None]:
    """How to call a method, and the memory that starts an episode, [1, M], if it has one."""
    search = _Search(policy, request, method, example, names)
    layout = entries.layout_for(search.run_somehow, policy, request)
    call, first = search.first_call(Call(method, layout))
    call = search.with_state(call, first)
    if not (call.slots or call.takes_feedback):
        return call, None
    feedback = torch.zeros(1, call.feedback) if call.takes_feedback else None
    return call, call.packed(search.start(call, first), feedback)


@dataclass
class _Search:
    policy: Policy
    request: Request
    method: str
    example: Tensor
    names: Sequence[str]

    def __post_init__(self) -> None:
        self.model, self.label = self.policy.model, self.policy.label
        self.signature = Signature.of(self.model, self.method)
        kinds = nn.RNNBase | nn.RNNCellBase
        self.cores = [part for part in self.model.modules() if isinstance(part, kinds)]
        self.declared = "state" in self.names or self._initial_method() is not None
        self.larger = torch.cat([self.example, self.example[:1]])

    def trials(self, base: Call) -> Iterator[tuple[Call, Callable[[int], State]]]:
        """Each way to call it at the start of an episode. The function takes the batch size."""
        parameters = self.signature.state or self.signature.unknown[:1]
        if not parameters:
            yield from ((call, lambda _: {}) for call in self._calls(base))
        if not parameters and not (self.cores or self.declared):
            return
        parameters = parameters or [PAIRED]
        required = [name for name in parameters if name in (*self.signature.required, PAIRED)]
        firsts: list[Callable[[int], State]] = [lambda _: dict.fromkeys(required)]
        if self._initial_method() is not None:
            firsts.insert(0, lambda rows: _spread(self._own_initial(rows), parameters))
        for form in (_as_torch_has_it, _batch_first, _one_layer) if self.cores else ():
            firsts.append(partial(_zeros, self.cores, form, parameters))
        yield from ((call, first) for first in firsts for call in self._calls(base))

    def _calls(self, base: Call) -> Iterator[Call]:
        return self.signature.calls(base, self.request.actions)

    def run_somehow(self, seen: Any) -> object:
        """For observations that may be a dictionary's entries."""
        errors = []
        for call, first in self.trials(Call(self.method)):
            try:
                feedback = torch.zeros(rows := len(nests.tensors(seen)[0]), call.feedback)
                return call.run(self.model, seen, first(rows), feedback)
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def first_call(self, base: Call) -> tuple[Call, Callable[[int], State]]:
        errors = []
        for call, first in self.trials(base):
            run = partial(self._run_at_start, call, first)
            refuse_hidden_memory(self.model, run, self.example, self.label)
            try:
                output = run(self.example)
                # An argument of the wrong shape may be broadcast, which gives a row to each row.
                if call.extras and any(
                    x.shape.count(len(self.example)) > 1 for x in nests.tensors(output)
                ):
                    _batch_axes(nests.tensors(output), nests.tensors(run(self.larger)))
                return call, first
            except Exception as error:
                errors.append(error)
        if self.signature.required:
            raise CannotCall(
                f"{self.label}.{self.method} also takes {', '.join(self.signature.required)}, and "
                f"failed on what was tried ({describe(errors[0])}). It may take a recurrent state, "
                f"prev_action, prev_reward and done. {_ADVICE}"
            ) from errors[0]
        raise CannotCall(str(self.policy.cannot_run(self.example, errors[0]))) from errors[0]

    def _run_at_start(self, call: Call, first: Callable[[int], State], seen: Tensor) -> object:
        return self._run(call, seen, first(len(seen)))

    def _run(self, call: Call, seen: Tensor, state: State) -> object:
        with seeded(0, "state"):
            return call.run(self.model, seen.clone(), nests.mapped(_cloned, state))

    def with_state(self, call: Call, first: Callable[[int], State]) -> Call:
        given = first(len(self.example))
        parameters = [*given] if nests.tensors(given) else self.signature.state or [*given]
        parameters = parameters or [*self.signature.unknown[:1]]
        outputs = [self._run_at_start(call, first, seen) for seen in (self.example, self.larger)]
        places = range(len(nests.leaves(outputs[0])))
        wanted = None
        if self.names:
            roles = roles_of(self.names, outputs[0], self.label)
            wanted = [place for place in places if roles[place] == "state"]
        found, failure = [], None
        for state in _candidates(outputs[0], parameters, wanted):
            try:
                if self._is_taken_back(call, state, given, outputs[0]):
                    found.append(self._with_slots(call, state, outputs))
            except _Unpackable as error:
                failure = error
        is_sure = self.declared or bool(self.signature.state or self.cores)
        if found and (is_sure or wanted):
            return self._one_of(found, first, outputs[0])
        if found:
            raise self._unclear(f"whether {parameters[0]} is a recurrent state")
        if failure is not None:
            raise InputError(f"The recurrent state of {self.label} {failure}. {_ADVICE}")
        hints = self.cores or any(map(_is_opaque, nests.leaves(outputs[0])))
        if nests.tensors(given) or wanted or (hints and self.signature.state):
            raise InputError(
                f"{self.label} has a recurrent state, but nothing that {self.method} returns can "
                f"be passed back to it, and without memory it would be another agent. {_ADVICE}"
            )
        return replace(call, state=given)

    def _is_taken_back(self, call: Call, state: State, given: State, output: object) -> bool:
        """Whether the network runs on these of its outputs, and they make a difference."""
        leaves = nests.leaves(output)
        values = nests.mapped(leaves.__getitem__, state)
        if nests.tensors(given) and _shapes(values) != _shapes(given):
            return False
        try:
            shaken = nests.mapped(lambda x: x + 1 if _is_real(x) else x, values)
            again, other = (self._run(call, self.example, each) for each in (values, shaken))
        except Exception:
            return False
        # A network without memory may hand back whatever it is given, in place of None.
        made = [place for place, leaf in enumerate(leaves) if isinstance(leaf, Tensor)]
        both = [[nests.leaves(each)[place] for place in made] for each in (again, other)]
        if _same(*both) and not self.declared:
            return False
        if _shapes(again) != _shapes(output):
            raise _Unpackable("changes its size from step to step")
        return True

    def _with_slots(self, call: Call, state: State, outputs: Sequence[object]) -> Call:
        small, large = map(nests.leaves, outputs)
        returned: list[int] = []
        ends = [0]

        def slot(place: int) -> Slot | None:
            if small[place] is None:
                return None
            if not isinstance(value := small[place], Tensor):
                raise _Unpackable(f"holds a {type(value).__name__}, but only tensors are carried")
            (axis,) = _batch_axes([value], [large[place]])
            if axis is None:
                raise _Unpackable("has a tensor with no row for each environment")
            made = Slot(ends[-1], tuple(value.movedim(axis, 0).shape[1:]), axis, value.dtype)
            returned.append(place)
            ends.append(made.stop)
            return made

        return replace(call, state=nests.mapped(slot, state), returned=returned)

    def _one_of(self, found: list[Call], first: Callable[[int], State], output: object) -> Call:
        """Logits or a value may happen to fit too, but they are computed from the state."""
        if len(found) == 1:
            return found[0]
        run = partial(found[0].run, state=first(len(self.example)))
        trace, leaves = Trace(self.model, run, [self.example]), nests.leaves(output)
        most = max(len(call.returned) for call in found)
        found = [call for call in found if len(call.returned) == most]
        weights = [trace.behind(trace.outputs[i] for i in each.returned).weights for each in found]
        found = [
            c for c, own in zip(found, weights, strict=True) if not any(w < own for w in weights)
        ]
        values = [[leaves[place] for place in call.returned] for call in found]
        if not all(_same(each, values[-1]) for each in values):
            raise self._unclear("which output is its recurrent state")
        return found[-1]

    def _unclear(self, what: str) -> InputError:
        return InputError(
            f"Of {self.label}, it is not clear {what}. Say what {self.method} returns, in order, "
            "as in --outputs logits,value,state."
        )

    def start(self, call: Call, first: Callable[[int], State]) -> list[Tensor]:
        """The tensors of one environment's first state."""
        if not call.slots:
            return []
        zeros = [slot.read(torch.zeros(1, call.slots[-1].stop)) for slot in call.slots]
        if self._initial_method() is not None:
            with suppress(Exception):
                return _shaped_as(zeros, nests.tensors(self._own_initial(1)))
        held = [*self.model.named_parameters(), *self.model.named_buffers()]
        learned = {n: x for n, x in held if _LEARNED.fullmatch(n.split(".")[-1]) and x.any()}
        if nests.tensors(first(1)):
            if not learned:
                return zeros
            raise InputError(
                f"{self.label} may start its recurrent state from {', '.join(learned)}. {_ADVICE}"
            )
        # Given no state, it makes its own, which must be one that the memory can hold.
        expected = self._run_at_start(call, first, self.example)
        for values in (zeros, [*learned.values()]):
            with suppress(Exception), seeded(0, "state"):
                feedback = torch.zeros(1, call.feedback) if call.takes_feedback else None
                memory = call.packed(state := _shaped_as(zeros, values), feedback)
                rows = memory.expand(len(self.example), -1)
                if _same(call(self.model, self.example.clone(), rows)[0], expected):
                    return state
        raise InputError(
            f"Given no recurrent state, {self.label} starts from one that is not zero. {_ADVICE}"
        )

    def _initial_method(self) -> Any:
        names = [*filter(_INITIAL.fullmatch, dir(type(self.model)))]
        found = (getattr(self.model, name, None) for name in ["initial_state", *names])
        return next(filter(callable, found), None)

    def _own_initial(self, rows: int) -> object:
        method = self._initial_method()
        takes = inspect.signature(method).parameters
        device = {"device": "cpu"} if "device" in takes else {}
        if takes.keys() - {"device"}:
            return nests.mapped(_as_tensor, method(rows, **device))
        # It is for one environment. torch's layers have the batch second.
        return nests.mapped(lambda x: torch.cat([x] * rows, x.ndim // 3), method(**device))


class _Unpackable(Exception):
    """A state that no fixed row of numbers can hold."""


def _candidates(output: object, parameters: list[str], wanted: list[int] | None) -> Iterator[State]:
    """Ways to pass neighbouring outputs back, with each leaf given by its place in the output."""
    count, leaves = itertools.count(), nests.leaves(output)
    places = nests.mapped(lambda _: next(count), output)
    parts = [part for _, part in nests.parts(places) or ()] if parameters else []
    for first, last in itertools.combinations(range(len(parts) + 1), 2):
        run = parts[first:last]
        taken = nests.leaves(run)
        if wanted not in (None, taken) or len(run) == len(parts):
            continue
        if any(isinstance(leaves[place], Tensor) for place in taken):
            with suppress(ValueError):
                yield _spread(run[0] if len(run) == 1 else tuple(run), parameters)


def _spread(state: Any, parameters: Sequence[str]) -> State:
    """One part for each parameter, or the whole for the only one."""
    if len(parameters) == 1:
        return {parameters[0]: state}
    parts = [part for _, part in nests.parts(state) or ()]
    fitting = parts if len(parts) == len(parameters) else nests.leaves(state)
    return dict(zip(parameters, fitting, strict=True))


def _zeros(
    cores: Sequence[Any], form: Callable[[Tensor], Tensor], parameters: Sequence[str], rows: int
) -> State:
    def state(core: Any) -> object:
        widths = [getattr(core, "proj_size", 0) or core.hidden_size]
        widths += [core.hidden_size] * isinstance(core, nn.LSTM | nn.LSTMCell)
        shape = _one_layer if isinstance(core, nn.RNNCellBase) else form
        parts = tuple(shape(torch.zeros(getattr(core, "num_layers", 1), rows, w)) for w in widths)
        return parts if len(parts) > 1 else parts[0]

    states = tuple(map(state, cores))
    return _spread(states if len(states) > 1 else states[0], parameters)


def _as_torch_has_it(state: Tensor) -> Tensor:
    return state


def _batch_first(state: Tensor) -> Tensor:
    return state.transpose(0, 1)


def _one_layer(state: Tensor) -> Tensor:
    return state[0]


def _batch_axes(small: Sequence[Tensor], large: Sequence[Tensor]) -> list[int | None]:
    """From the same outputs for a batch and for one with a row more."""
    grown = [
        [axis for axis in range(a.ndim) if a.shape[axis] != b.shape[axis]]
        for a, b in zip(small, large, strict=True)
    ]
    if any(len(axes) > 1 for axes in grown):
        raise _Unpackable("mixes the rows of a batch")
    return [axes[0] if axes else None for axes in grown]


def _shaped_as(zeros: Sequence[Tensor], values: Sequence[Tensor]) -> list[Tensor]:
    return [x.detach().reshape(like.shape) for like, x in zip(zeros, values, strict=True)]


def _shapes(nest: object) -> list[torch.Size]:
    return [each.shape for each in nests.tensors(nest)]


def _same(one: object, other: object) -> bool:
    return _shapes(one) == _shapes(other) and all(map(close, *map(nests.tensors, (one, other))))


def _is_opaque(leaf: object) -> bool:
    """Such as an array or an object of the owner's, which may hold a state."""
    return not (isinstance(leaf, Tensor | int | float | str | None) or hasattr(leaf, "sample"))


def _is_real(leaf: object) -> bool:
    return isinstance(leaf, Tensor) and leaf.is_floating_point()


def _cloned(leaf: object) -> object:
    return leaf.clone() if isinstance(leaf, Tensor) else leaf


def _as_tensor(leaf: Any) -> object:
    return None if leaf is None else torch.as_tensor(leaf)
