"""Finding, in a checkpoint, the one set of weights that is a model's."""

import re
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from regret._base.errors import InputError, unknown

State = dict[str, object]

_COMPILED = "_orig_mod."  # torch.compile leaves it at any depth.
_NEVER_ACTS = re.compile(r"targ|critic|(^|[._])(value|vf|optim)", re.IGNORECASE)


def chosen(model: nn.Module, checkpoint: object, part: str | None, name: object) -> State:
    """The weights that fit the model, or else those that come nearest.

    Args:
        part: The user's choice among several, as the error for that case names them.
    """
    wanted = model.state_dict()
    sets = dict(_sets(checkpoint, {key.replace(_COMPILED, ""): key for key in wanted}))
    if not sets:
        raise InputError(
            f"{name} holds no state dict. Save one with torch.save(model.state_dict(), path)."
        )
    if part is not None:
        if part not in sets:
            raise unknown(f"set of weights in {name},", part, filter(None, sets))
        return sets[part]
    acting = {label: state for label, state in sets.items() if not _NEVER_ACTS.search(label)}
    if any(state.keys() == wanted.keys() for state in acting.values()):
        sets = acting
    fitting = {label: state for label, state in sets.items() if _fits(state, wanted)}
    if not fitting:
        return min(sets.values(), key=lambda state: len(wanted.keys() ^ state.keys()))
    first, *others = fitting.values()
    if not all(_same(first, other) for other in others):
        raise InputError(
            f"{name} holds different weights that fit {type(model).__name__}: "
            f"{', '.join(fitting)}. Say which acts, as in --weights FILE:{next(iter(fitting))}."
        )
    return first


def load(model: nn.Module, state: State, name: object) -> None:
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        faults = " ".join(str(error).partition("\n")[2].split())
        raise InputError(
            f"The weights in {name} do not fit {type(model).__name__}: {faults[:500]} Check that "
            "the class, its arguments and the environment are those of the training run."
        ) from error
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise InputError(f"Some weights in {name} are NaN or infinite. Use an earlier checkpoint.")


def _sets(checkpoint: object, wanted: Mapping[str, str]) -> Iterator[tuple[str, State]]:
    """Each state dict, and each part of one under a prefix, with the model's own names."""
    first = next(iter(wanted), "")
    for path, saved in _state_dicts(checkpoint):
        state = {key.replace(_COMPILED, ""): value for key, value in saved.items()}
        prefixes = [key.removesuffix(first) for key in state if first and key.endswith(f".{first}")]
        for prefix in ["", *prefixes]:
            part = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            if (
                prefix
                and (first in state or part.keys() != wanted.keys())
                and len(part) < len(state)
            ):
                continue  # A layer of the network that happens to look like the whole.
            label = ".".join(filter(None, [path, prefix.rstrip(".")]))
            yield label, {wanted.get(key, key): value for key, value in part.items()}


def _state_dicts(saved: object, path: str = "", depth: int = 3) -> Iterator[tuple[str, State]]:
    """Scripts save a state dict alone, or in a dictionary or tuple with other things."""
    if isinstance(saved, nn.Module):
        yield path, saved.state_dict()
    elif isinstance(saved, Mapping | list | tuple) and depth:
        items = saved.items() if isinstance(saved, Mapping) else enumerate(saved)
        parts = {str(key): value for key, value in items}
        tensors = {k: v for k, v in parts.items() if torch.is_tensor(v) or "_extra_state" in k}
        if tensors and isinstance(saved, Mapping):
            yield path, tensors
        for key, value in parts.items():
            yield from _state_dicts(value, f"{path}.{key}".lstrip("."), depth - 1)


def _fits(state: State, wanted: State) -> bool:
    def shape(value: object) -> object:
        return value.shape if isinstance(value, Tensor) and not is_lazy(value) else None

    return state.keys() == wanted.keys() and all(
        shape(value) in (None, shape(state[key])) for key, value in wanted.items()
    )


def _same(one: State, other: State) -> bool:
    pairs = ((value, other[key]) for key, value in one.items())
    return all(
        torch.equal(a, b) for a, b in pairs if isinstance(a, Tensor) and isinstance(b, Tensor)
    )
