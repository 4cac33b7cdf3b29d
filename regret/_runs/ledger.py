"""Which files regret wrote. A name proves nothing, so each is known by a hash of its content.

Only such a file is ever replaced or deleted. Losing a ledger is safe: its files become the user's.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from regret._base.errors import InputError
from regret._base.storage import as_bytes, read_json, to_json, write_atomically
from regret._runs.folder import LEDGER, enclosing_run

_FIRST_FORMAT_WITH_LEDGER = 3
_OLDER_FILES = (
    *("report.html", "seeds.csv", "episodes.csv", "curves.csv", "views.safetensors", "video.gif"),
    *("profile.png", "profile.pdf", *(f"breaking-points.{end}" for end in ("csv", "md", "tex"))),
    *(f"figures/{n}.{e}" for n in ("split", "profile", "curves", "views") for e in ("png", "pdf")),
    "result.json",
)


@dataclass
class Ledger:
    """The files in and below one folder, by their names from there."""

    result: dict[str, str] = field(default_factory=dict)
    """Those that show a run folder's result, and go to `earlier/` with it."""
    requested: dict[str, str] = field(default_factory=dict)
    """Reports and exports, which stay where `--out` put them."""
    order: int = 0
    """In `earlier/`: the higher, the later this result was replaced."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            return msgspec.convert(
                read_json(folder / LEDGER) or {"result": _older_result(folder)}, cls
            )
        except (TypeError, ValueError, LookupError, AttributeError):  # Damaged.
            return cls()

    def intact(self, folder: Path) -> dict[str, str]:
        """The files of the result that are still as they were written."""
        return {
            name: written
            for name, written in self.result.items()
            if (folder / name).resolve().is_relative_to(folder.resolve())
            if digest_of_file(folder / name) == written
        }

    def to_json(self) -> str:
        return to_json(asdict(self))


def digest(content: bytes | str) -> str:
    return hashlib.sha256(as_bytes(content)).hexdigest()


def digest_of_file(path: Path) -> str | None:
    """None for what is no readable file."""
    try:
        return digest(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None


def check_unchanged(file: Path) -> None:
    """Refuse a file that has taken the place of one of a result's."""
    folder = _keeper(path := file.parent.resolve() / file.name)
    written = Ledger.of(folder).result.get(path.relative_to(folder).as_posix())
    if written not in (None, digest_of_file(path)):
        raise InputError(
            f"{file} has changed since it was measured. Running the command again writes it anew."
        )


def write_requested(
    files: Mapping[Path, bytes | str],
    inputs: Iterable[Path] = (),
    of_run: Path | None = None,
    *,
    dry_run: bool = False,
) -> None:
    """Write all the files, or refuse if one would replace an input or a file of the user's.

    Args:
        of_run: The run folder whose result they show, if they are to go to `earlier/` with it.
        dry_run: Only refuse, before the work that makes the files.
    """
    sources = {each.resolve() for each in inputs}
    ledgers: dict[Path, Ledger] = {}
    try:
        for given, content in files.items():
            path = given.resolve()
            folder = _keeper(path)
            ledger = ledgers.setdefault(folder, Ledger.of(folder))
            belongs = of_run is not None and _keeper(of_run.resolve() / LEDGER) == folder
            own = ledger.result if belongs else ledger.requested
            name = path.relative_to(folder).as_posix()
            replaceable = (own.get(name, ""), digest(content), digest(b""))
            if path in sources:
                raise InputError(f"{given} is an input of this run. Choose another --out.")
            if not belongs and ledger.result.get(name) not in (None, digest(content)):
                raise InputError(f"{given} is part of a stored result. Choose another --out.")
            if path.exists() and digest_of_file(path) not in replaceable:
                raise InputError(
                    f"{given} exists, and regret did not write it or it has been edited since. "
                    "Choose another --out, or move it away."
                )
            own[name] = digest(content)
        if dry_run:
            return
        for given, content in files.items():
            write_atomically(given.resolve(), content)
    except OSError as error:
        raise InputError(
            f"Could not write {given} ({error.strerror}). Choose another --out."
        ) from error
    for folder, ledger in ledgers.items():
        with suppress(OSError):  # In a shared folder, the ledger may be another user's.
            write_atomically(folder / LEDGER, ledger.to_json())


def _keeper(path: Path) -> Path:
    """The folder whose ledger lists a file: that of the result around it, or else its own."""
    if (run := enclosing_run(path)) is None:
        return path.parent
    return next((each for each in path.parents if each.parent == run / "earlier"), run)


def _older_result(folder: Path) -> dict[str, str]:
    """Formats 1 and 2 kept no ledger, so their result says which files belong to it."""
    data = read_json(folder / "result.json")
    if data.get("format") not in range(1, _FIRST_FORMAT_WITH_LEDGER):
        return {}

    def names() -> Iterator[str]:
        for events in folder.glob("tensorboard/*/*/events.out.tfevents.regret"):
            yield events.relative_to(folder).as_posix()
        for row in [*data.get("rows", []), data]:
            seeds = [seed["seed"] for seed in row.get("seeds", [])]
            networks = [f"{k}/seed-{n}.safetensors" for k in ("agents", "heads") for n in seeds]
            for name in (*networks, *_OLDER_FILES):
                yield Path(row.get("folder", ""), name).as_posix()

    return {name: found for name in names() if (found := digest_of_file(folder / name))}
