"""How a user's network is called: its state, and the previous action and reward.

A state may be any nest of tensors. It travels as one row of numbers for each environment, the
memory, which ends with the previous action and reward where the network takes them.
"""

import inspect
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from regret._base.modules import Function
from regret._readers import nests
from regret._spaces.actions import Actions
from regret._spaces.layout import Layout

PAIRED, POSITIONAL = "(observations, state)", "*args"
"""The two ways to pass a state that no parameter names."""

_ROLES = {
    "action": r"(prev|previous|last)_?(a|act|actions?)|(a|actions?)_prev",
    "reward": r"(prev|previous|last)_?(r|rew|rewards?)|(r|rewards?)_prev",
    "allowed": r"(action|legal|valid|avail\w*)_\w*masks?|(legal|valid|avail\w*)_actions",
    "state": r"[hc](_?(x|t|0|in|prev))?s?|\w*(state|hidden|memory|mem|hxs?|carry|cell|belief)s?\w*",
}
# These mean something else, unless they are required and the network has a state.
_BESIDE_A_STATE = {
    "action": r"actions?",
    "reward": r"rewards?",
    "ended": r"dones?|terminals?|terminated|(episode_)?starts?|(is_)?firsts?|resets?",
    "continued": r"masks?|not_?dones?|non_?terminals?",
}


@dataclass(frozen=True)
class Slot:
    """Where one tensor of a state lies in the memory."""

    start: int
    shape: tuple[int, ...]
    """Without the batch."""
    batch_axis: int
    dtype: torch.dtype

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def read(self, memory: Tensor) -> Tensor:
        rows = memory[:, self.start : self.stop].reshape(-1, *self.shape).to(self.dtype)
        return rows.movedim(0, self.batch_axis).clone(memory_format=torch.contiguous_format)

    def written(self, value: Tensor) -> Tensor:
        return value.movedim(self.batch_axis, 0).reshape(-1, self.stop - self.start).float()


@dataclass(frozen=True)
class Extra:
    """An argument besides the observations and the state, in one of the forms that people use."""

    role: str
    dtype: torch.dtype = torch.float32
    flat: bool = False
    """[B] in place of [B, 1]."""
    choices: tuple[int, ...] = ()
    """For an action that is given by its indices and not one-hot."""

    def value(self, feedback: Tensor) -> Tensor:
        """From [B, A + 1], the previous action and reward."""
        action, value = feedback[:, :-1], feedback[:, -1:]
        if self.role == "action" and self.choices:
            value = torch.stack([each.argmax(-1) for each in action.split(self.choices, -1)], -1)
        elif self.role == "action":
            value = action
        elif self.role == "allowed":  # The mask is applied to the head's output.
            value = torch.ones_like(action)
        elif self.role != "reward":  # A state is reset from outside, so no episode has ended.
            value = torch.full_like(value, float(self.role == "continued"))
        return (value[:, 0] if self.flat else value).to(self.dtype)

    def forms(self, actions: Actions | None) -> list["Extra"]:
        dtypes = (torch.float32, torch.int64 if self.role == "action" else torch.bool)
        columns = [Extra(self.role, dtype, flat) for dtype in dtypes for flat in (False, True)]
        if self.role == "action" and actions is not None and actions.choices:
            flat = [each for each in columns if not each.flat or len(actions.choices) == 1]
            return [self, *(replace(each, choices=actions.choices) for each in reversed(flat))]
        return columns[::2] if self.role in ("action", "allowed") else columns


@dataclass(frozen=True)
class Call:
    """One of a network's methods, as a function of observations and memory."""

    method: str
    layout: Layout | None = None
    extras: Mapping[str, Extra] = field(default_factory=dict)
    feedback: int = 1
    """The width of the previous action and reward."""
    state: Mapping[str, object] = field(default_factory=dict)
    """For each parameter that takes state, a nest of slots."""
    returned: Sequence[int] = ()
    """For each slot, which leaf of the output fills it next."""

    @property
    def slots(self) -> list[Slot]:
        return [leaf for leaf in nests.leaves(self.state) if isinstance(leaf, Slot)]

    @property
    def takes_feedback(self) -> bool:
        return any(extra.role in ("action", "reward") for extra in self.extras.values())

    def run(
        self,
        model: nn.Module,
        observations: Tensor,
        state: Mapping[str, object],
        feedback: Tensor | None = None,
    ) -> object:
        """With the state in its owner's form."""
        named = dict(state)
        for name, extra in self.extras.items():
            if feedback is None:
                feedback = observations.new_zeros(len(observations), self.feedback)
            named[name] = extra.value(feedback)
        seen: object = observations if self.layout is None else self.layout.unpack(observations)
        first = [(seen, named.pop(PAIRED)) if PAIRED in named else seen]
        first += [named.pop(POSITIONAL)] if POSITIONAL in named else []
        return (model if self.method == "forward" else getattr(model, self.method))(*first, **named)

    def __call__(
        self, model: nn.Module, observations: Tensor, memory: Tensor | None = None
    ) -> tuple[object, Tensor | None]:
        """The method's output, and the next memory."""
        if memory is None:
            return self.run(model, observations, self.state), None
        state = nests.mapped(lambda x: x.read(memory) if isinstance(x, Slot) else x, self.state)
        feedback = memory[:, -self.feedback :] if self.takes_feedback else None
        output = self.run(model, observations, state, feedback)
        leaves = nests.leaves(output)
        return output, self.packed([leaves[place] for place in self.returned], feedback)

    def packed(self, state: Sequence[Tensor], feedback: Tensor | None) -> Tensor:
        rows = [slot.written(each) for slot, each in zip(self.slots, state, strict=True)]
        return torch.cat(rows if feedback is None else [*rows, feedback], -1)


@dataclass(frozen=True)
class Signature:
    """What a method's parameters after the observations are for, by their names."""

    roles: Mapping[str, str]
    required: Sequence[str]
    unknown: Sequence[str]
    """Those that could take a state, though their names do not say so."""

    @classmethod
    def of(cls, model: nn.Module, method: str) -> "Signature":
        function = getattr(model, "function", None) if type(model) is Function else None
        parameters = list[inspect.Parameter]()
        with suppress(ValueError):  # A built-in function may have no signature.
            found = inspect.signature(function or getattr(model, method)).parameters.values()
            parameters = [each for each in found if each.kind is not each.VAR_KEYWORD]
        open_ended = any(each.kind is each.VAR_POSITIONAL for each in parameters)
        rest = [each for each in parameters[1:] if each.kind is not each.VAR_POSITIONAL]
        required = [each.name for each in rest if each.default is each.empty]
        roles, unknown = {}, []
        for name in (each.name for each in rest if each.name in required or each.default is None):
            beside = _role(name, _BESIDE_A_STATE)
            if role := _role(name, _ROLES) or (beside if name in required else None):
                roles[name] = role
            elif beside is None:
                unknown.append(name)
        return cls(roles, required, unknown + [POSITIONAL] * open_ended)

    @property
    def state(self) -> list[str]:
        named = [name for name, role in self.roles.items() if role == "state"]
        return named + [name for name in self.unknown if name in self.required]

    def calls(self, base: Call, actions: Actions | None) -> Iterator[Call]:
        """One for each combination of the forms that its other arguments may take."""
        needed = {
            name: Extra(role).forms(actions)
            for name, role in self.roles.items()
            if role in ("action", "reward") or (role != "state" and name in self.required)
        }
        width = 1 + (0 if actions is None else actions.outputs)
        for forms in itertools.product(*needed.values()):
            yield replace(base, extras=dict(zip(needed, forms, strict=True)), feedback=width)


def _role(name: str, roles: Mapping[str, str]) -> str | None:
    return next((role for role, names in roles.items() if re.fullmatch(names, name.lower())), None)
