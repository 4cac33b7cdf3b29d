"""One unit of work, named by everything that determines it."""

import functools
import importlib.metadata
import secrets
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import torch

from regret._base.errors import InputError, RunError, describe
from regret._base.progress import Progress, Send, StaleCheckpoint
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._runs.fingerprint import Unkeyable, fingerprint, own_code

LIBRARIES = ("torch", "numpy", "scipy", "gymnasium", "skrl", "minigrid", "ale-py")


@dataclass(frozen=True)
class Keyed:
    """A value with its fingerprint, so that large weights are read once for all their jobs."""

    value: Any
    key: str
    why_unkeyed: str | None = None

    @classmethod
    def of(cls, value: Any, *also: Any) -> "Keyed":
        """`also` counts towards the key without being passed on."""
        try:
            return cls(value, fingerprint((value, *also)))
        except Unkeyable as reason:
            return cls(value, secrets.token_hex(), str(reason))

    def regret_key(self) -> str:
        return self.key


class Storable(Protocol):
    def to_record(self) -> Record: ...

    @classmethod
    def from_record(cls, record: Record) -> Self: ...


Outcome = TypeVar("Outcome", bound=Storable, covariant=True)


@dataclass(frozen=True)
class JobKind(Generic[Outcome]):
    name: str
    """It seeds the job and is part of its key, so it never changes."""
    function: Callable[..., Outcome]
    returns: type[Outcome]


@dataclass(frozen=True, eq=False)
class Job(Generic[Outcome]):
    """`function(progress, **arguments)`, under generators seeded for it alone.

    An argument that is a `Job` is replaced by its outcome, and one that is `Keyed` by its value.
    So are the members of a tuple and the values of a dict.
    """

    kind: JobKind[Outcome]
    arguments: Mapping[str, object]
    seed: int
    title: str
    """What it does, the same for every seed."""
    steps: int = 0
    """Its budget in transitions; 0 for a job that trains nothing."""

    @property
    def label(self) -> str:
        return f"{self.title}, seed {self.seed}"

    @functools.cached_property
    def needs(self) -> list["AnyJob"]:
        return list(_jobs_in(dict(self.arguments)))

    @functools.cached_property
    def identity(self) -> str:
        inputs = (self.kind.name, dict(self.arguments), self.seed)
        return fingerprint((inputs, own_code(), library_versions()))

    def regret_key(self) -> str:
        return self.identity

    def with_needs(self) -> Iterator["AnyJob"]:
        """Each once, after those that it needs."""
        yield from dict.fromkeys(job for need in self.needs for job in need.with_needs())
        yield self

    def bind(self, record_of: Callable[["AnyJob"], Record | None]) -> "Call":
        def value_of(given: object) -> object:
            if isinstance(given, Job):
                record = record_of(given)
                return None if record is None else given.kind.returns.from_record(record)
            if type(given) is tuple:
                return tuple(map(value_of, given))
            if type(given) is dict:
                return {name: value_of(member) for name, member in given.items()}
            return given.value if isinstance(given, Keyed) else given

        return Call(self.kind, {k: value_of(v) for k, v in self.arguments.items()}, self.seed)


AnyJob = Job[Storable]


def _jobs_in(given: object) -> Iterator[AnyJob]:
    if isinstance(given, Job):
        yield given
    elif type(given) is tuple:
        for member in given:
            yield from _jobs_in(member)
    elif type(given) is dict:
        yield from _jobs_in(tuple(given.values()))


@dataclass
class Call:
    """A job with its inputs at hand, ready to travel to a worker."""

    kind: JobKind[Storable]
    arguments: Mapping[str, object]
    seed: int
    saved: Record | None = None
    checkpoint_interval: float | None = None

    def run(self, send: Send) -> None:
        """Send `started`; in the end `spent`, then `done` with a record or `failed` with why."""
        send("started", None)
        started = time.process_time()
        ending: tuple[str, object]
        try:
            try:
                record = self.attempt(Progress(send, self.saved, self.checkpoint_interval))
            except StaleCheckpoint:
                record = self.attempt(Progress(send, None, self.checkpoint_interval))
            ending = "done", record
        except (Exception, SystemExit) as error:
            ending = "failed", failure(error)
        send("spent", time.process_time() - started)
        send(*ending)

    def attempt(self, progress: Progress) -> Record:
        with (
            seeded(self.seed, self.kind.name),
            torch.enable_grad(),
            warnings.catch_warnings(action="ignore"),
        ):
            return self.kind.function(progress, **self.arguments).to_record()


def failure(error: BaseException) -> tuple[str, str]:
    """One line, which names the place where someone else's code raised, and the whole trace."""
    message, frames = describe(error), traceback.extract_tb(error.__traceback__)
    if frames and not isinstance(error, InputError | RunError):
        file = frames[-1].filename.replace("\\", "/").rpartition("/")[2]
        message += f" (in {frames[-1].name}, {file}:{frames[-1].lineno})"
    return message, "".join(traceback.format_exception(error))


@functools.cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in LIBRARIES}
