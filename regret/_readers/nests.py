"""Values inside tuples, lists, dictionaries and dataclasses, to any depth."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor, nn


@functools.lru_cache(maxsize=256)
def _is_nest(kind: type) -> bool:
    """regret's own dataclasses are leaves, since they stand in for tensors."""
    if issubclass(kind, nn.Module) or kind.__module__.startswith("regret."):
        return False
    return issubclass(kind, Mapping | tuple | list | slice) or dataclasses.is_dataclass(kind)


def parts(nest: Any) -> list[tuple[str, Any]] | None:
    """One level, each part with its key, or with "" where it has only a place. None for a leaf."""
    kind: type = type(nest)
    if not _is_nest(kind):
        return None
    if isinstance(nest, tuple | list):
        return list(zip(getattr(nest, "_fields", [""] * len(nest)), nest, strict=True))
    if isinstance(nest, Mapping):
        return [(str(key), part) for key, part in nest.items()]
    if isinstance(nest, slice):
        return [("", nest.start), ("", nest.stop), ("", nest.step)]
    return [(field.name, getattr(nest, field.name)) for field in dataclasses.fields(nest)]


def named_leaves(nest: object, key: str = "") -> Iterator[tuple[str, Any]]:
    """In order, each with the innermost key above it."""
    if (inside := parts(nest)) is None:
        yield key, nest
    for name, part in inside or ():
        yield from named_leaves(part, name or key)


def leaves(nest: object) -> list[Any]:
    inside = parts(nest)
    return [nest] if inside is None else [leaf for _, part in inside for leaf in leaves(part)]


def tensors(nest: object) -> list[Tensor]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, Tensor)]


def mapped(function: Callable[[Any], object], nest: Any) -> Any:
    """A nest of the same kind, with the function applied to each leaf in order."""
    if type(nest) is tuple:  # By far the commonest, and a cut network does this at every step.
        return tuple([mapped(function, part) for part in nest])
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
