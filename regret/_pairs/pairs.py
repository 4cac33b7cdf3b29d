"""Paired data: what head searches, repairs and probes all learn from."""

import math
import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from regret._base.record import Record
from regret._base.types import Array, Flags, Indices

LARGEST_VECTOR = 512
"""A larger observation is not estimated entry by entry."""
_HELD_OUT = 5  # One episode in this many.
_PIECE = 2**18  # Bytes.


@dataclass(frozen=True)
class Side:
    """N moments in one environment. Observations are large, so only K of them are kept."""

    features: Tensor
    """[N, F]"""
    observations: Array
    """[K, ...], before any prefilter and in their own dtype."""
    memory: Tensor
    """[K, ...], the encoder's state before it saw each of those."""

    def store(self, record: Record, name: str) -> None:
        """A game's screens shrink about a hundred times. Noise does not, and is left as it is."""
        seen = np.ascontiguousarray(self.observations)
        content = seen.reshape(-1).view(np.uint8)
        sample = content[len(content) // 2 :][:_PIECE]
        raw = 0 < len(sample) < 2 * len(zlib.compress(sample.data, 1))
        if not raw:
            content = np.frombuffer(bytearray(zlib.compress(content.data, 1)), np.uint8)
        record.facts[name] = {"shape": list(seen.shape), "dtype": seen.dtype.name, "raw": raw}
        record.put(name, {"features": self.features, "memory": self.memory})
        record.tensors[f"{name}/observations"] = torch.from_numpy(content)  # Too large to copy.

    @classmethod
    def load(cls, record: Record, name: str, *, large: bool) -> Self:
        tensors, facts = record.group(name), record.facts[name]
        if not large and math.prod(facts["shape"][1:]) > LARGEST_VECTOR:
            return cls(tensors["features"], np.empty((0, *facts["shape"][1:])), tensors["memory"])
        stored = tensors["observations"].numpy()
        content = stored if facts["raw"] else _inflated(stored)
        observations = content.view(facts["dtype"]).reshape(facts["shape"])
        return cls(tensors["features"], observations, tensors["memory"])


@dataclass(frozen=True)
class Pairs:
    """Rows are in the order of time, with the copies of the environment interleaved."""

    clean: Side
    """In the training environment, with the agent's own features."""
    shown: Side
    """In the test environment."""
    kept: Indices
    """[K], the rows whose observations are kept."""
    actions: Array
    """[N, ...], the action that was played next."""
    episode: Indices
    """[N]"""
    state: dict[str, Array] = field(default_factory=dict)
    """[N] for each variable of the true state."""

    def __len__(self) -> int:
        return len(self.episode)

    @property
    def held_out(self) -> Flags:
        """[N], whole episodes to score a fit on, since neighbouring moments are nearly the same."""
        flags: Flags = self.episode % _HELD_OUT == 1
        return flags

    def to_record(self) -> Record:
        record = Record({"state": list(self.state)})
        self.clean.store(record, "clean")
        self.shown.store(record, "shown")
        rows = {"kept": self.kept, "actions": self.actions, "episode": self.episode}
        rows |= {f"state {n}": values for n, values in enumerate(self.state.values())}
        record.put("rows", {name: torch.from_numpy(values) for name, values in rows.items()})
        return record

    @classmethod
    def from_record(cls, record: Record, *, large: bool = True) -> Self:
        """Without `large`, observations that are not small vectors are left out."""
        rows = {name: values.numpy() for name, values in record.group("rows").items()}
        return cls(
            Side.load(record, "clean", large=large),
            Side.load(record, "shown", large=large),
            rows["kept"],
            rows["actions"],
            rows["episode"],
            {name: rows[f"state {n}"] for n, name in enumerate(record.facts["state"])},
        )


def _inflated(packed: Array) -> Array:
    """Piece by piece, since a writable copy of the whole would take as much memory again."""
    stream, content = zlib.decompressobj(), bytearray()
    for start in range(0, len(packed), _PIECE):
        content += stream.decompress(packed[start : start + _PIECE].data)
    return np.frombuffer(content, np.uint8)
