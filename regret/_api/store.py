"""Putting a finished result into its run folder, and what it replaces into `earlier/`."""

import platform
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import joblib

from regret import _report
from regret._api.result import Result, Results
from regret._base.errors import InputError
from regret._base.settings import check_count
from regret._base.storage import to_json
from regret._base.types import PathLike
from regret._method.planning.options import Execution
from regret._runs.folder import LEDGER, Folder, check_folder, claimed, logged_inputs
from regret._runs.ledger import Ledger, digest, digest_of_file
from regret._runs.schedule import Outcomes

Files = Iterable[tuple[str, bytes | str]]

VIDEO = "video.gif"
_NAME_LENGTH = 12
_LOGGED = 20  # Of the files that were read.
_NETWORK = re.compile(r"(rows/[^/]+/)?(agents|heads|repairs)/seed-\d+\.safetensors")


def check_inputs(inputs: Iterable[Path], out: Path | None) -> None:
    """A run must not replace a file that it reads."""
    for path in inputs:
        if out is not None and path.resolve().is_relative_to(out.resolve()):
            name = path.resolve().relative_to(out.resolve()).as_posix()
            if _NETWORK.fullmatch(name):
                raise InputError(
                    f"{path} is an input of this run, whose result would replace it. Choose "
                    "another --out, or name a copy of the file."
                )


def store(
    files: Files,
    result: Result | Results,
    folder: Folder,
    outcomes: Outcomes,
    how: Execution,
    started: float,
    inputs: Iterable[Path],
) -> None:
    if folder.path is None:
        return
    events = _report.event_files(result._findings) if how.tensorboard else ()
    result._earlier = put(
        {f"tensorboard/{name}": each for name, each in events} | dict(files), folder
    )
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores"
    facts = {"machine": machine, "workers": how.scheduler or how.processes}
    read = sorted(outcomes.read)[:_LOGGED]
    folder.log(started, facts | {"read": read, "jobs": outcomes.log}, inputs)
    if not folder.unsaved():
        result._saved_in = str(how.out)


def put(new: Mapping[str, bytes | str], folder: Folder) -> str | None:
    """Write files of a result. Returns the place in `earlier/` of what they replace, if any."""
    assert folder.path is not None
    path, ledger = folder.path, Ledger.of(folder.path)
    hashes, own = {name: digest(content) for name, content in new.items()}, ledger.intact(path)
    differs = any(ledger.result.get(name, each) != each for name, each in hashes.items())
    replaced = own if differs and "result.json" in new else {}
    users = {
        name: found
        for name in new.keys() - own.keys()
        if (found := digest_of_file(path / name)) not in (None, hashes[name])
    }
    place = _keep_earlier(ledger, replaced, users, folder) if replaced or users else None
    for name, content in new.items():
        folder.write(name, content)
    if not folder.unsaved():
        _delete(replaced.keys() - new.keys(), path)
    ledger.result = {name: own[name] for name in own if (path / name).exists()} | hashes
    folder.write(LEDGER, ledger.to_json())
    return place


def prune(folder: PathLike, keep: int = 0) -> int:
    """Delete the results in `earlier/`, but for the `keep` newest. Returns the bytes freed."""
    check_count("--keep", keep, 0)
    if not check_folder(path := Path(folder).expanduser()):
        raise InputError(f"{path} is not a run folder. Name one that holds format.json.")
    with claimed(path):
        inputs, freed = {each.resolve() for each in logged_inputs(path, latest=True).values()}, 0
        for place in _earlier_results(path)[keep:]:
            files = [place / name for name in Ledger.of(place).intact(place)]
            if inputs.isdisjoint(file.resolve() for file in files):
                freed += sum(each.st_size for each in map(Path.lstat, files) if each.st_nlink == 1)
                _delete([file.relative_to(path) for file in (*files, place / LEDGER)], path)
                if left := next(filter(Path.exists, files), None):
                    raise InputError(f"Could not delete {left}. Check its permissions.")
    return freed


def _earlier_results(path: Path) -> list[Path]:
    """The last to be replaced comes first. Formats 1 and 2 left only the times to go by."""
    places = path.glob(f"earlier/{'[0-9a-f]' * _NAME_LENGTH}")
    ledgers = {place: ledger for place in places if (ledger := Ledger.of(place)).result}
    return sorted(ledgers, key=lambda at: (ledgers[at].order, at.stat().st_mtime_ns), reverse=True)


def _keep_earlier(
    ledger: Ledger, own: dict[str, str], users: dict[str, str], folder: Folder
) -> str:
    """Files that the user put or edited there are kept too, but not listed, so never pruned."""
    assert folder.path is not None
    path, kept = folder.path, own | users
    place = f"earlier/{digest(to_json(sorted(ledger.result.items())))[:_NAME_LENGTH]}"
    while any(digest_of_file(path / place / name) not in (None, kept[name]) for name in kept):
        place = f"earlier/{digest(place)[:_NAME_LENGTH]}"
    last = max((Ledger.of(each).order for each in _earlier_results(path)), default=0)
    before = Ledger.of(path / place)  # An interrupted command may have begun this.
    for name in kept:
        if name in own and name.endswith((".safetensors", ".gif")):
            folder.link(f"{place}/{name}", path / name)
        else:  # A table may be edited in place, which would change a link too.
            folder.write(f"{place}/{name}", (path / name).read_bytes())
    if own:
        listed = Ledger(before.result | own, before.requested, last + 1)
        folder.write(f"{place}/{LEDGER}", listed.to_json())
    return place


def _delete(names: Iterable[str | Path], root: Path) -> None:
    """With the folders that this leaves empty."""
    for name in names:
        with suppress(OSError):
            (root / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                (root / parent).rmdir()
