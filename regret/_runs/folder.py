"""The run folder as a cache of finished jobs and checkpoints. Only one process writes to it."""

import datetime
import errno
import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from regret._base.errors import InputError, RunError
from regret._base.paths import without_paths
from regret._base.storage import (
    UNFINISHED,
    as_bytes,
    encode,
    read_json,
    read_record,
    to_json,
    write_atomically,
)
from regret._base.types import Json
from regret._base.version import FORMAT, Corrupt, check_format

if TYPE_CHECKING:
    from regret._base.record import Record

MARKER = "format.json"
KEY_LENGTH = 32
LOCK = ".lock"
LOG = "log.json"
LEDGER = ".regret-files.json"
_IGNORED = {LOCK, LEDGER, f".{MARKER}{UNFINISHED}", ".DS_Store", ".gitkeep", "lost+found"}


class Folder:
    """With no path, it stores nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.incidents: list[str] = []
        """What went wrong and was put right."""
        self._unwritten: dict[str, bytes] = {}
        self._write_error: OSError | None = None

    def load(self, kind: str, key: str) -> "Record | None":
        """A finished job (`jobs`) or a checkpoint (`checkpoints`), unless missing or damaged."""
        if self.path is None or not (file := self.path / _name(kind, key)).exists():
            return None
        try:
            return read_record(file)
        except Corrupt as error:
            self.mention(f"{error} That work is done again.")
            return None

    def mention(self, incident: str) -> None:
        if incident not in self.incidents:
            self.incidents.append(incident)

    def save(self, kind: str, key: str, record: "Record") -> None:
        if self.path is None:
            return
        checkpoint = _name("checkpoints", key)
        self._unwritten.pop(checkpoint, None)
        if self.write(_name(kind, key), encode(record)) and kind == "jobs":
            self.remove(checkpoint)

    def write(self, name: str, content: bytes | str) -> bool:
        """Where the disk refuses, keep the content and try again with each later write."""
        assert self.path is not None
        self._unwritten[name] = content = as_bytes(content)
        with suppress(OSError):  # Left alone, it goes on sharing its space with earlier/.
            if (self.path / name).read_bytes() == content:
                del self._unwritten[name]
        try:
            for waiting in list(self._unwritten):
                write_atomically(self.path / waiting, self._unwritten[waiting])
                del self._unwritten[waiting]
        except OSError as error:
            if self._write_error is None:
                self.incidents.append(f"{_refusal(self.path, error)} The run goes on in memory.")
            self._write_error = error
        return not self._unwritten

    def link(self, name: str, original: Path) -> None:
        """A second name for a file; a copy where the disk allows none. No write alters a file."""
        assert self.path is not None
        try:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).hardlink_to(original)
        except OSError:
            self.write(name, original.read_bytes())

    def remove(self, name: str) -> None:
        assert self.path is not None
        self._unwritten.pop(name, None)
        with suppress(OSError):
            (self.path / name).unlink()

    def commands(self) -> list[Json]:
        """The log: what differs between two runs of one command, and so is not in the result."""
        assert self.path is not None
        runs = read_json(self.path / LOG).get("runs")
        return [run for run in runs if isinstance(run, dict)] if isinstance(runs, list) else []

    def log(self, started: float, facts: Json, inputs: Iterable[Path]) -> None:
        assert self.path is not None
        when = datetime.datetime.fromtimestamp(started, datetime.UTC)
        this = {
            "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
            "started": when.isoformat("T", "seconds"),
            "seconds": round(time.time() - started, 1),
            "incidents": self.incidents,
        }
        runs: list[Json] = without_paths([*self.commands(), this | facts])
        runs[-1]["inputs"] = {}
        for path in inputs:
            with suppress(ValueError):  # No relative path leads to another drive.
                runs[-1]["inputs"][input_key(path)] = os.path.relpath(path, self.path.resolve())
        self.write(LOG, to_json({"format": FORMAT, "runs": runs}))

    def unsaved(self) -> str | None:
        """What to tell the user if something could not be written."""
        if self.path is None or self._write_error is None or not self._unwritten:
            return None
        return (
            f"{_refusal(self.path, self._write_error)} What it held before is intact. Make room "
            "and run the same command again."
        )


@contextmanager
def claimed(path: Path | None) -> Iterator[Folder]:
    """Create or reopen a run folder, and keep other commands out of it."""
    if path is None:
        yield Folder(None)
        return
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        marked = check_folder(path)
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        if not marked:
            write_atomically(path / MARKER, to_json({"format": FORMAT, "tool": "regret"}))
        for draft in path.rglob(f".*{UNFINISHED}"):
            draft.unlink()
    except filelock.Timeout:
        raise InputError(
            f"Another command is running in {path}. Wait for it to end, or choose another --out."
        ) from None
    except OSError as error:
        lock.release()
        kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
        raise kind(f"{_refusal(path, error)} Make room, or choose another --out.") from error
    try:
        yield Folder(path)
    finally:
        lock.release()


def check_folder(path: Path) -> bool:
    """Refuse a folder that is not ours to use. True if it has a sound marker."""
    if not path.exists():
        return False
    if not path.is_dir():
        raise InputError(f"{path} is a file, not a run folder. Choose another --out.")
    stated = {name: read_json(path / name) for name in (MARKER, "result.json")}
    marked = stated[MARKER].get("tool") == "regret"
    others = sorted(entry.name for entry in path.iterdir() if entry.name not in _IGNORED)
    if others and not marked and not any(path.glob(_name("jobs", "[0-9a-f]" * KEY_LENGTH))):
        raise InputError(
            f"{path} is not a run folder, and holds other files ({', '.join(others[:3])}). "
            "Give --out a new or empty folder."
        )
    for data in stated.values():
        if isinstance(data.get("format"), int):
            check_format(data["format"], f"The run folder {path}")
    return marked


def enclosing_run(path: Path) -> Path | None:
    """The run folder that a file lies in."""
    return next((at for at in path.parents if read_json(at / MARKER).get("tool") == "regret"), None)


def input_key(path: Path) -> str:
    """What stands for the path of an input in a file that may be handed on."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def logged_inputs(run: Path, *, latest: bool = False) -> dict[str, Path]:
    """By key, where the inputs of its commands lie, or those of the latest only."""
    commands = Folder(run).commands()[-1 if latest else 0 :]
    relative = {key: name for each in commands for key, name in each.get("inputs", {}).items()}
    return {key: Path(os.path.normpath(run.resolve() / name)) for key, name in relative.items()}


def _name(kind: str, key: str) -> str:
    return f"{kind}/{key}.safetensors"


def _refusal(path: Path, error: OSError) -> str:
    return f"Could not write to {path} ({error.strerror or error})."
