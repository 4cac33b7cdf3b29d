"""Where each entry of a `Dict` or `Tuple` observation lies in the one vector that carries it."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from regret._base.errors import InputError, unknown
from regret._base.types import Array

Space: TypeAlias = spaces.Space[Any]
Path: TypeAlias = tuple[str | int, ...]
Batch: TypeAlias = "Tensor | dict[str, Batch] | tuple[Batch | None, ...]"
"""Observations by entry, each with the batch first."""


@dataclass(frozen=True)
class Entry:
    """One numeric part of an observation. `Discrete` and `MultiDiscrete` are packed one-hot."""

    path: Path
    space: Space
    start: int
    stop: int

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    def flat(self, value: Any) -> Array:
        """Fractions stay as they arrive, even in a `Box` that declares whole numbers."""
        whole = isinstance(self.space, spaces.Box) and np.dtype(self.space.dtype).kind != "f"
        keeps = whole and np.asarray(value).dtype.kind == "f"
        return np.asarray(value if keeps else spaces.flatten(self.space, value)).ravel()

    def read(self, packed: Tensor) -> Tensor:
        """From [B, N] to the entry's own shape; int64 where it is packed one-hot."""
        part, space = packed[:, self.span], self.space
        if isinstance(space, spaces.Discrete):
            return part.argmax(-1) + int(space.start)
        if isinstance(space, spaces.MultiDiscrete):
            chosen = [each.argmax(-1) for each in part.split(space.nvec.ravel().tolist(), -1)]
            first = torch.tensor(space.start.ravel().tolist(), device=part.device)
            part = torch.stack(chosen, -1) + first
        return part if space.shape is None else part.reshape(len(part), *space.shape)


@dataclass(frozen=True)
class Layout:
    """The numeric entries end to end, exactly as `gymnasium.spaces.flatten` would put them."""

    space: Space
    entries: tuple[Entry, ...]
    left_out: tuple[str, ...]
    """The entries that are text."""
    flat: bool
    """Whether users' wrappers and encoders are taken to expect the vector, not the entries."""

    @classmethod
    def of(cls, space: Space, *, flat: bool = False) -> "Layout":
        entries, left_out, size = [], [], 0
        for path, leaf in leaves(space):
            if is_text(leaf):
                left_out.append(dotted(path))
                continue
            try:
                entries.append(Entry(path, leaf, size, size := size + spaces.flatdim(leaf)))
            except (ValueError, NotImplementedError) as error:
                raise InputError(
                    f"The observation's entry {dotted(path)} is {leaf}, which has no fixed size. "
                    "Choose the others with --obs-key KEY,KEY, or convert it with a "
                    "gymnasium.ObservationWrapper."
                ) from error
        if not entries:
            raise InputError(
                f"The observation {space} holds no numbers. Encode its text with a "
                "gymnasium.ObservationWrapper."
            )
        return cls(space, tuple(entries), tuple(left_out), flat)

    @property
    def size(self) -> int:
        return self.entries[-1].stop

    @property
    def box(self) -> spaces.Box:
        """The space of the packed vector."""
        packed = spaces.flatten_space(spaces.Tuple(entry.space for entry in self.entries))
        assert isinstance(packed, spaces.Box)
        return packed

    @property
    def outline(self) -> str:
        """The entries in order. Two layouts with one outline are read alike."""
        return ", ".join(
            f"{entry.name} {entry.space.shape}"
            if isinstance(entry.space, spaces.Box)
            else f"{entry.name} {entry.space}"
            for entry in self.entries
        )

    def entry(self, key: object) -> Entry:
        """By its dotted name, such as `robot.arm`. A `Tuple` numbers its entries from 0."""
        named = {entry.name: entry for entry in self.entries}
        if str(key) not in named:
            raise unknown("observation key", str(key), named)
        return named[str(key)]

    def pack(self, observation: object) -> Array:
        """[N], from one observation as the environment returns it."""
        return np.concatenate(
            [entry.flat(reach(observation, entry.path)) for entry in self.entries]
        )

    def unpack(self, packed: Tensor) -> Batch:
        """[B, N] to the observation's own nesting. Text is missing, or None in a tuple."""
        parts = {entry.path: entry.read(packed) for entry in self.entries}

        def nested(space: Space, path: Path) -> "Batch | None":
            if isinstance(space, spaces.Tuple):
                return tuple(nested(part, (*path, index)) for index, part in enumerate(space))
            if isinstance(space, spaces.Dict):
                found = {key: nested(part, (*path, key)) for key, part in space.items()}
                return {key: part for key, part in found.items() if part is not None}
            return parts.get(path)

        batch = nested(self.space, ())
        assert batch is not None
        return batch


def has_entries(space: Space) -> bool:
    return isinstance(space, spaces.Dict | spaces.Tuple)


def is_text(space: Space) -> bool:
    """`Text`, and any other space of strings, such as Minigrid's missions."""
    return space.dtype is not None and space.dtype.kind in "US"


def nodes(space: Space, path: Path = ()) -> Iterator[tuple[Path, Space]]:
    """The space itself and all that is nested in it, in packing order."""
    yield path, space
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from nodes(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from nodes(part, (*path, index))


def leaves(space: Space) -> list[tuple[Path, Space]]:
    return [(path, part) for path, part in nodes(space) if not has_entries(part)]


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def reach(observation: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, observation)
