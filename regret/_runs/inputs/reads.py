"""What a job read from outside the program, and whether that is still the same."""

import enum
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from regret._runs.inputs.bytecode import source_meaning

if TYPE_CHECKING:
    from regret._base.record import Record

_FACT = "regret.reads"
_LARGEST_FILE = 100_000_000


class Kind(enum.StrEnum):
    FILE = "file"
    FOLDER = "folder"
    VARIABLE = "variable"
    EXTERNAL = "external"
    """Another program, or a network connection. Work that used one is never reused."""


@dataclass
class Reads:
    states: dict[tuple[Kind, str], str] = field(default_factory=dict)
    """The hash of each thing, when it was first read."""
    written: set[str] = field(default_factory=set)
    """Absolute paths. A file that is named or looked for, but then written, is a log."""
    folder: str = field(default_factory=os.getcwd)

    def copy(self) -> "Reads":
        return Reads(dict(self.states), set(self.written))

    def onto(self, record: "Record") -> "Record":
        """The record as it is stored."""
        states = [[*thing, state] for thing, state in sorted(self.states.items())]
        facts = {"states": states, "written": sorted(self.written), "folder": self.folder}
        if not any(kind in (Kind.FILE, Kind.FOLDER) for kind, _ in self.states):
            facts["folder"] = os.curdir  # It is needless then, and a path of this machine.
        return replace(record, facts=record.facts | {_FACT: facts})

    @classmethod
    def off(cls, stored: "Record") -> tuple["Record", Self]:
        facts = dict(stored.facts)
        record = replace(stored, facts=facts)
        if (kept := facts.pop(_FACT, None)) is None:
            return record, cls()
        states = {(Kind(kind), name): state for kind, name, state in kept["states"]}
        return record, cls(states, set(kept["written"]), kept["folder"])


class Present:
    """How things are now. Each is looked at once, however many jobs read it."""

    def __init__(self) -> None:
        self._states: dict[tuple[Kind, str], str] = {}

    def why_stale(self, reads: Reads) -> str | None:
        """Why work that read these things must be done again, or None if it can be reused."""
        for (kind, name), state in reads.states.items():
            if kind == Kind.EXTERNAL:
                return (
                    f"Input from {name} cannot be checked, so the work that used it is done again."
                )
            for place in (name, *_in_this_copy(name, reads.folder)):
                if (kind, place) not in self._states:
                    self._states[kind, place] = state_of(kind, place)
                if self._states[kind, place] != state:
                    return (
                        f"The {kind} {place} has changed, so the work that read it is done again."
                    )
        return None


def state_of(kind: Kind, name: str) -> str:
    try:
        if kind == Kind.VARIABLE:
            content = os.fsencode(os.environ[name])
        else:
            content = _listing(Path(name)) if kind == Kind.FOLDER else _content(Path(name))
    except (OSError, KeyError, ValueError):
        return "absent"
    return hashlib.sha256(content).hexdigest()


def _content(path: Path) -> bytes:
    facts = path.stat()
    if not path.is_file():
        return b"no plain file"
    if facts.st_size > _LARGEST_FILE:
        return f"{facts.st_size} {facts.st_mtime_ns}".encode()
    return source_meaning(path.read_bytes()) if path.suffix == ".py" else path.read_bytes()


def _listing(folder: Path) -> bytes:
    """With sizes and times, since its files may be read by compiled code or from a cache.

    The working directory holds too much else for that, such as this command's own output.
    """
    entries, dated = list[object](), not folder.samefile(os.curdir)
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__pycache__")):
            entries.append(path.name)
            if dated and path.suffix != ".py" and path.is_file():
                entries += [(facts := path.stat()).st_size, facts.st_mtime_ns]
    return ascii(entries).encode()


def _in_this_copy(name: str, folder: str) -> list[str]:
    """In a copy of a project, a path made from the working directory leads to the copy's file."""
    with suppress(ValueError):
        if (here := Path(name).relative_to(folder)).exists():
            return [str(here.absolute())]
    return []
