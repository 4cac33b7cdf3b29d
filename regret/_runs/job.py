"""One unit of work, named by everything that determines it."""

import functools
import importlib.metadata
import secrets
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from regret._base.record import Record
from regret._runs.call import Call, Storable
from regret._runs.inputs.fingerprint import Unkeyable, fingerprint
from regret._runs.ownership import own_code

LIBRARIES = ("torch", "numpy", "scipy", "gymnasium", "skrl", "minigrid", "ale-py")


@dataclass(frozen=True)
class Keyed:
    """A value with its fingerprint, so that large weights are read once for all their jobs."""

    value: Any
    key: str
    why_unkeyed: str | None = None

    @classmethod
    def of(cls, value: object, *also: object) -> "Keyed":
        """`also` counts towards the key without being passed on."""
        try:
            return cls(value, fingerprint((value, *also)))
        except Unkeyable as reason:
            return cls(value, secrets.token_hex(), str(reason))

    @classmethod
    def made(cls, kind: Callable[..., object], **parts: object) -> "Keyed":
        """`kind(**parts)`, where some of the parts are keyed already."""
        return cls(kind(**_unwrapped(parts)), fingerprint(parts))

    def regret_key(self) -> str:
        return self.key


Outcome = TypeVar("Outcome", bound=Storable, covariant=True)


@dataclass(frozen=True)
class JobKind(Generic[Outcome]):
    name: str
    """It seeds the job and is part of its key, so it never changes."""
    function: Callable[..., Outcome]
    returns: type[Outcome]
    plays: float = 0
    """About how many sets of scoring episodes it plays, for estimates of time."""
    bulky: bool = False
    """Its tensors are not held in memory once they have been handed over."""


class JobFailed(Exception):
    """Raised where a failed job is awaited. The schedule has logged why."""


@dataclass(frozen=True, eq=False)
class Job(Generic[Outcome]):
    """`function(progress, **arguments)`, under generators seeded for it alone.

    Awaiting it gives its outcome, from the run folder or from a worker. An argument that is `Keyed`
    is replaced by its value.
    """

    kind: JobKind[Outcome]
    arguments: Mapping[str, object]
    seed: int
    title: str
    """What it does, the same for every seed."""
    steps: int = 0
    """Its budget in transitions; 0 for a job that trains nothing."""
    episodes: int = 0
    """About how many it plays to evaluate."""
    episode_length: float = 0
    """A guess, to weigh those against its steps."""
    supervised: bool = False
    """Its steps are examples to fit, and not RL."""
    spare: bool = False
    """Nothing waits for it yet, so it only takes a worker that would be idle."""

    @property
    def label(self) -> str:
        return f"{self.title}, seed {self.seed}"

    @functools.cached_property
    def identity(self) -> str:
        inputs = (self.kind.name, dict(self.arguments), self.seed)
        return fingerprint((inputs, own_code(), library_versions()))

    def call(self) -> Call:
        return Call(self.kind.name, self.kind.function, _unwrapped(self.arguments), self.seed)

    def __await__(self) -> "Waiting[Outcome]":
        if (record := (yield [self])[self.identity]) is None:
            raise JobFailed(self.label)
        return self.kind.returns.from_record(record)


AnyJob = Job[Storable]
Finished: TypeAlias = Mapping[str, Record | None]
"""Outcomes by `Job.identity`, with None for a job that failed."""
Result = TypeVar("Result")
Waiting: TypeAlias = Generator[list[AnyJob], Finished, Result]
"""It yields the jobs that it waits for, and is resumed once any of them has ended."""


def _unwrapped(arguments: Mapping[str, object]) -> dict[str, object]:
    return {k: each.value if isinstance(each, Keyed) else each for k, each in arguments.items()}


@functools.cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in LIBRARIES}
