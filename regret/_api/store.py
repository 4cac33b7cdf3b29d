"""Putting a finished result into its run folder."""

import hashlib
import platform
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import joblib

from regret import _report
from regret._api.result import Result, Results
from regret._base.errors import InputError
from regret._base.settings import check_count
from regret._base.storage import to_json
from regret._base.types import PathLike
from regret._method.options import Execution
from regret._runs.folder import Folder, check_folder, claimed
from regret._runs.schedule import Outcomes

Files = Iterable[tuple[str, bytes | str]]

VIDEO = "video.gif"
_NAME_LENGTH = 12
_LOGGED = 20  # Of the files that were read.
_NETWORKS = ("agents", "heads")
_KEPT = (*(f"{kind}/*.safetensors" for kind in _NETWORKS), "views.safetensors", "*.csv", VIDEO)


def store(
    files: Files,
    result: Result | Results,
    folder: Folder,
    outcomes: Outcomes,
    how: Execution,
    started: float,
) -> None:
    if folder.path is None:
        return
    result._earlier = _keep_earlier(folder.path, to_json(result.to_dict()), folder)
    written = set()
    for name, content in files:
        folder.write(name, content)
        written.add(name)
    for part in {Path(name).parent for name in written if Path(name).name == "result.json"}:
        if result._earlier and not folder.unsaved() and (folder.path / part / VIDEO).exists():
            folder.remove((part / VIDEO).as_posix())  # It shows the earlier result's head.
        # Of seeds that this result lacks, once earlier/ has them.
        for path in (folder.path / part).glob("*/seed-*.safetensors"):
            name = path.relative_to(folder.path).as_posix()
            if path.parent.name in _NETWORKS and name not in written and not folder.unsaved():
                folder.remove(name)
    if how.tensorboard:
        for name, content in _report.event_files(result._findings):
            folder.write(f"tensorboard/{name}", content)
    _log(folder, outcomes, how, started)
    if not folder.unsaved():
        result._saved_in = str(how.out)


def prune(folder: PathLike, keep: int = 0) -> int:
    """Delete the results in `earlier/`, but for the `keep` newest. Returns the bytes freed."""
    check_count("--keep", keep, 0)
    if not check_folder(path := Path(folder).expanduser()):
        raise InputError(f"{path} is not a run folder. Name one that holds format.json.")
    with claimed(path):
        results = [*path.glob(f"earlier/{'[0-9a-f]' * _NAME_LENGTH}")]
        results.sort(key=lambda result: result.stat().st_mtime_ns, reverse=True)
        freed = 0
        for result in results[keep:]:
            sizes = [file.lstat() for file in result.rglob("*") if file.is_file()]
            try:
                shutil.rmtree(result)
            except OSError as error:
                raise InputError(f"Could not delete {result} ({error}).") from error
            freed += sum(size.st_size for size in sizes if size.st_nlink == 1)
    return freed


def _keep_earlier(path: Path, new: str, folder: Folder) -> str | None:
    """Keep a result that another command left here, with its networks, and say where to."""
    result = path / "result.json"
    if not result.is_file() or (old := result.read_bytes()) == new.encode():
        return None
    place = f"earlier/{hashlib.sha256(old).hexdigest()[:_NAME_LENGTH]}"
    patterns = [f"{part}{files}" for part in ("rows/*/", "") for files in (*_KEPT, result.name)]
    for file in (file for pattern in patterns for file in path.glob(pattern)):
        name = f"{place}/{file.relative_to(path).as_posix()}"
        if not (path / name).exists():  # An interrupted command may have replaced the original.
            with suppress(OSError):  # What cannot be read must not cost the new result.
                if file.suffix in (".safetensors", ".gif"):
                    folder.link(name, file)
                else:  # A user may edit a table in place.
                    folder.write(name, file.read_bytes())
    return place


def _log(folder: Folder, outcomes: Outcomes, how: Execution, started: float) -> None:
    machine = f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores"
    facts = {"machine": machine, "workers": how.scheduler or how.processes}
    folder.log(started, facts | {"read": sorted(outcomes.read)[:_LOGGED], "jobs": outcomes.log})
