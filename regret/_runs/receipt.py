"""Proof that repeating a finished command would change nothing, which takes no torch to check.

The usual check builds and steps the environments, and so notices much of what compiled code reads.
This one cannot, so a command gets a receipt only if it ran nothing but code that is known here.
"""

import hashlib
import json
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from regret._base.errors import InputError, RunError
from regret._runs.folder import LOCK, LOG, Folder, claimed
from regret._runs.ownership import KNOWN_LIBRARIES, users_modules
from regret._runs.reads import Kind, Reads, state_of
from regret._runs.watch import Watch

T = TypeVar("T")

_RECEIPT = ".receipt.json"
_SET_BY_THE_SHELL = {"_", "OLDPWD", "SHLVL"}
_READ_UNSEEN = {"onnxruntime", "transformers", "huggingface_hub"}


class Command:
    """Make it before the work, which may set variables and add to `sys.path`."""

    def __init__(self, options: object, folder: Path) -> None:
        variables = sorted(item for item in os.environ.items() if item[0] not in _SET_BY_THE_SHELL)
        setting = options, variables, Path.cwd(), sys.path, sys.executable, sys.version
        self._key = hashlib.sha256(ascii(setting).encode()).hexdigest()
        self._folder, self._started = folder.expanduser().absolute(), time.time()

    def is_finished(self) -> bool:
        """If so, the log gets its entry. At any doubt the command runs as usual."""
        with suppress(OSError, ValueError, LookupError, TypeError, InputError, RunError):
            receipt = json.loads((self._folder / _RECEIPT).read_bytes())
            if receipt["key"] != self._key:
                return False
            with claimed(self._folder) as folder:
                inputs = (_stamp(Kind(kind), name) == was for kind, name, was in receipt["inputs"])
                if receipt["outputs"] == self._outputs() and all(inputs):
                    last = folder.commands()[-1]
                    same = {name: last[name] for name in ("machine", "workers", "read")}
                    folder.log(self._started, same | {"jobs": []})
                    return True
        return False

    def run(self, work: Callable[[], T]) -> T:
        """Do the work, and leave a receipt if one can be given."""
        outcome = (watch := _Thorough(Reads())).run(work)
        with suppress(OSError, LookupError, InputError, RunError), claimed(self._folder) as folder:
            code = _loaded_files()
            unedited = all(Path(file).stat().st_ctime < self._started for file in code)
            if unedited and _is_known(folder):
                inputs = {(Kind.FILE, file): _stamp(Kind.FILE, file) for file in code}
                inputs |= watch.reads.states
                outside = [
                    [kind, name, stamp]
                    for (kind, name), stamp in inputs.items()
                    if kind != Kind.VARIABLE and not self._holds(name)
                ]
                receipt = {"key": self._key, "inputs": outside, "outputs": self._outputs()}
                folder.write(_RECEIPT, json.dumps(receipt))
        return outcome

    def _holds(self, name: str) -> bool:
        return f"{Path(name).absolute()}{os.sep}".startswith(f"{self._folder}{os.sep}")

    def _outputs(self) -> dict[str, str]:
        files = (path for path in self._folder.rglob("*") if path.name not in (_RECEIPT, LOCK, LOG))
        return {str(file): _stamp(Kind.FILE, str(file)) for file in files}


class _Thorough(Watch):
    """For a whole command: every file that anyone opens or looks for, by its times."""

    def counts(self, name: str) -> bool:
        return True

    def heeds(self, module: ModuleType | None) -> bool:
        return True

    def state_of(self, kind: Kind, name: str) -> str:
        return _stamp(kind, name)


def _stamp(kind: Kind, name: str) -> str:
    if kind != Kind.FILE:
        return state_of(kind, name)
    try:
        facts = os.stat(name)  # noqa: PTH116 (Thousands of paths would take longer to make.)
    except OSError:
        return "absent"
    if not stat.S_ISREG(facts.st_mode):
        return "no plain file"
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def _loaded_files() -> list[str]:
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    files = (vars(module).get("__file__") for module in modules)
    return [file for file in files if isinstance(file, str) and Path(file).is_file()]


def _is_known(folder: Folder) -> bool:
    from gymnasium import Env

    packages = {cls.__module__.partition(".")[0] for cls in _subclasses(Env)}
    return (
        packages <= {*KNOWN_LIBRARIES, "sb3_contrib"}
        and _READ_UNSEEN.isdisjoint(sys.modules)
        and all(module.__name__ == "__main__" for module in users_modules())
        and not folder.commands()[-1]["read"]
    )


def _subclasses(cls: type[object]) -> Iterator[type[object]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
