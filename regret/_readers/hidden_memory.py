"""Refusing a network that remembers in its own attributes, which no episode's start would reset."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._base.modules import Function
from regret._base.seeding import seeded
from regret._readers import nests

_TORCHS_OWN = {*vars(nn.Module()), "_flat_weights"}


def refuse_hidden_memory(
    model: nn.Module, run: Callable[[Tensor], object], example: Tensor, label: str
) -> None:
    """It runs on one observation at a time, as its owner's loop would. `model` must be a copy."""

    def output(row: int) -> list[Tensor]:
        with seeded(0, "memory"):
            leaves = nests.leaves(run(example[row : row + 1].clone()))
            return nests.tensors([x.sample() if hasattr(x, "sample") else x for x in leaves])

    before = {place: _copied(value) for place, value in _held(model).items()}
    changed = list[str]()
    with suppress(Exception):  # A failure is reported where the network runs on a batch.
        first = [each.clone() for each in output(0)]
        output(len(example) - 1)
        held = _held(model)
        written = [
            place for place in held if not np.array_equal(held[place], before.get(place, ()))
        ]
        if not any(isinstance(part, Function) for part in model.modules()):
            # A state that has settled would hide, and a mere record of the last call is rewritten.
            for place in written:
                if isinstance(value := held[place], Tensor) and _may_shake(value, model):
                    value.copy_(1 - value)
        if written and not all(map(torch.equal, first, output(0))):
            changed = [name for name, _ in written]
    if changed:
        raise InputError(
            f"{label} keeps a hidden state in {changed[0]}, which it changes even in evaluation "
            "mode, so it cannot be frozen. If that is recurrent memory, take it as an argument and "
            "return it: forward(observations, state) -> (logits, state). If it is running "
            "statistics, update them only when `self.training`."
        )


def _held(model: nn.Module) -> dict[tuple[str, int], Any]:
    """The numbers in its attributes, other than weights."""
    owners: dict[str, object] = dict(model.named_modules())
    for name, part in model.named_modules():
        if isinstance(part, Function):
            owners[name] = getattr(part.function, "__self__", part.function)
    attributes = {
        f"{name}.{key}".lstrip("."): [*value] if isinstance(value, deque) else value
        for name, owner in owners.items()
        for key, value in [*getattr(owner, "__dict__", {}).items(), *_buffers(owner)]
        if key not in _TORCHS_OWN
    }
    return {
        (name, place): leaf.detach() if isinstance(leaf, Tensor) else leaf
        for name, value in attributes.items()
        for place, leaf in enumerate(nests.leaves(value))
        if isinstance(leaf, Tensor | np.ndarray | int | float)
    }


def _buffers(owner: object) -> list[tuple[str, Tensor]]:
    return [*owner.named_buffers(recurse=False)] if isinstance(owner, nn.Module) else []


def _copied(value: Any) -> Any:
    return value.clone() if isinstance(value, Tensor) else np.array(value)


def _may_shake(value: Tensor, model: nn.Module) -> bool:
    """Not a view of a weight."""
    weights = {each.untyped_storage().data_ptr() for each in model.parameters()}
    return value.is_floating_point() and value.untyped_storage().data_ptr() not in weights
