"""Values inside tuples, lists, dictionaries and dataclasses, to any depth."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor, nn


def parts(nest: Any) -> list[tuple[str, Any]] | None:
    """One level, each part with its key, or with "" where it has only a place. None for a leaf."""
    if isinstance(nest, Mapping):
        return [(str(key), part) for key, part in nest.items()]
    if isinstance(nest, tuple | list):
        return list(zip(getattr(nest, "_fields", [""] * len(nest)), nest, strict=True))
    if isinstance(nest, slice):
        return [("", nest.start), ("", nest.stop), ("", nest.step)]
    if dataclasses.is_dataclass(nest) and not isinstance(nest, nn.Module | type):
        ours = type(nest).__module__.startswith("regret.")
        names = [field.name for field in dataclasses.fields(nest)]
        return None if ours else [(name, getattr(nest, name)) for name in names]
    return None


def named_leaves(nest: object, key: str = "") -> Iterator[tuple[str, Any]]:
    """In order, each with the innermost key above it."""
    if (inside := parts(nest)) is None:
        yield key, nest
    for name, part in inside or ():
        yield from named_leaves(part, name or key)


def leaves(nest: object) -> list[Any]:
    return [leaf for _, leaf in named_leaves(nest)]


def tensors(nest: object) -> list[Tensor]:
    return (
        [nest] if isinstance(nest, Tensor) else [x for x in leaves(nest) if isinstance(x, Tensor)]
    )


def mapped(function: Callable[[Any], object], nest: Any) -> Any:
    """A nest of the same kind, with the function applied to each leaf in order."""
    if (inside := parts(nest)) is None:
        return function(nest)
    values = [mapped(function, part) for _, part in inside]
    if isinstance(nest, Mapping):
        return dict(zip(nest, values, strict=True))
    if isinstance(nest, slice) or hasattr(nest, "_fields"):
        return type(nest)(*values)
    if isinstance(nest, tuple | list):
        return values if isinstance(nest, list) else tuple(values)
    copied = copy.copy(nest)
    for (name, _), value in zip(inside, values, strict=True):
        object.__setattr__(copied, name, value)  # It may be frozen.
    return copied
