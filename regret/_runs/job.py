"""One unit of work, named by everything that determines it."""

import functools
import importlib.metadata
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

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

    def regret_key(self) -> str:
        return self.key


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

    def bind(self, record_of: Callable[["AnyJob"], Record | None]) -> Call:
        arguments = outcomes_in(self.arguments, record_of)
        return Call(self.kind.name, self.kind.function, arguments, self.seed)


AnyJob = Job[Storable]


def outcomes_in(
    given: Mapping[str, object], record_of: Callable[[AnyJob], Record | None]
) -> dict[str, object]:
    """With each job replaced by its outcome, or None, and each `Keyed` by its value."""

    def value_of(member: object) -> object:
        if isinstance(member, Job):
            record = record_of(member)
            return None if record is None else member.kind.returns.from_record(record)
        if type(member) is tuple:
            return tuple(map(value_of, member))
        if type(member) is dict:
            return outcomes_in(member, record_of)
        return member.value if isinstance(member, Keyed) else member

    return {name: value_of(member) for name, member in given.items()}


def with_needs(jobs: Iterable[AnyJob]) -> list[AnyJob]:
    """These jobs and all that they need. Equal jobs come once, and each after its needs."""
    distinct: dict[str, AnyJob] = {}

    def visit(job: AnyJob) -> None:
        if job.identity not in distinct:
            for need in job.needs:
                visit(need)
            distinct[job.identity] = job

    for job in jobs:
        visit(job)
    return list(distinct.values())


def _jobs_in(given: object) -> Iterator[AnyJob]:
    if isinstance(given, Job):
        yield given
    elif type(given) is tuple:
        for member in given:
            yield from _jobs_in(member)
    elif type(given) is dict:
        yield from _jobs_in(tuple(given.values()))


@functools.cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in LIBRARIES}
