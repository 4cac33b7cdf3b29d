"""Notes the files, folders and environment variables that a running job reads."""

import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from regret._runs.inputs.reads import Kind, Reads, state_of
from regret._runs.ownership import OWN_FOLDER, is_users, library_folders, users_modules

if TYPE_CHECKING:
    from regret._runs.inputs.survey import Survey

T = TypeVar("T")

_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.posix_spawn"}
_CONNECTS = {"socket.connect", "socket.sendto"}
_OPENS = {"open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect"}
_EVENTS = _OPENS | _STARTS_A_PROGRAM | _CONNECTS
_SYSTEM = ("/proc/", "/sys/", "/etc/")
_READS_SOURCE = ("importlib.metadata", "linecache", "tokenize")
# These pass on their caller's question.
_ASKS_OF_FILES = ("pathlib", "genericpath")
_ASKS_OF_VARIABLES = {"get", "getenv", "__contains__", "setdefault", "pop", "expandvars"}
# What these take from variables is where and how to run, not what to compute.
_MACHINERY = {*sys.stdlib_module_names, "torch", "numpy", "scipy", "dask", "distributed", "rich"}

_watches: list["Watch"] = []


class Watch:
    """Python reports each file that is opened. What compiled code opens is not seen."""

    def __init__(self, reads: Reads) -> None:
        self._reads, self._made = reads, set[str]()
        self._likely: dict[str, str] = {}
        """The state of each file that was named or looked for, and so may have been read."""
        self._ignored_threads = {thread.ident for thread in threading.enumerate()} - {
            threading.get_ident()
        }
        self._base: FrameType | None = None
        self.imported = False

    @property
    def reads(self) -> Reads:
        reads = self._reads.copy()
        for name, state in list(self._likely.items()):
            if _absolute(name) not in reads.written:
                reads.states.setdefault((Kind.FILE, name), state)
        return reads

    def expect(self, survey: "Survey") -> None:
        for cache in survey.caches:  # So that the job reads for itself what they hold.
            cache.cache_clear()
        for name in survey.files:
            self._note_as_likely(name)
        for module in users_modules() if survey.imports_by_name else ():
            if module.__name__ != "__main__":
                self._note_as_likely(module.__file__)

    def run(self, work: Callable[[], T]) -> T:
        _listen()
        environ, self._base = type(os.environ), sys._getframe()
        with (
            self._noting(os, "stat", self._on_stat),
            self._noting(environ, "__getitem__", self._on_variable),
        ):
            _watches.append(self)
            try:
                return work()
            finally:
                _watches.remove(self)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For this thread."""
        added = {threading.get_ident()} - self._ignored_threads
        self._ignored_threads |= added
        try:
            yield
        finally:
            self._ignored_threads -= added

    def notice(self, note: Callable[..., None], caller: FrameType, *given: object) -> None:
        if threading.get_ident() not in self._ignored_threads and not self._in_library_import(
            caller
        ):
            with self.paused():
                note(caller, *given)

    def on_event(self, caller: FrameType, event: str, given: tuple[object, ...]) -> None:
        importing = caller.f_code.co_filename.startswith("<frozen importlib")
        if _module(caller).startswith(_READS_SOURCE):
            return
        match event, given:
            case "open", (path, _, int(flags)) if importing:
                if not flags & os.O_CREAT and (name := _name_of(_source_of(path))):
                    self.imported = True
                    self._note(Kind.FILE, name)
            case "open", (path, _, int(flags)) if name := _name_of(path):
                if flags & (os.O_TRUNC | os.O_EXCL):
                    self._made.add(_absolute(name))
                if flags & (os.O_WRONLY | os.O_TRUNC):
                    self._reads.written.add(_absolute(name))
                elif _absolute(name) not in self._made:
                    self._note(Kind.FILE, name)
            case "os.listdir" | "os.scandir", (path,) if not importing:
                self._note(Kind.FOLDER, _name_of(path or os.curdir))
            case "os.mkdir", (path, *_) if not importing and (name := _name_of(path)):
                self._reads.written.add(_absolute(name))
            case "sqlite3.connect", (path,):
                self._note(Kind.FILE, _name_of(path))
            case _ if event in _CONNECTS:
                self._reads.states[Kind.EXTERNAL, "a network connection"] = ""
            case _ if event in _STARTS_A_PROGRAM and _asked_by_the_user(caller):
                self._reads.states[Kind.EXTERNAL, "another program"] = ""

    @contextmanager
    def _noting(self, owner: object, name: str, note: Callable[..., None]) -> Iterator[None]:
        """For a function that raises no audit event."""
        original = getattr(owner, name)

        def noted(*given: object, **named: object) -> object:
            if _watches[-1:] == [self]:
                self.notice(note, sys._getframe(1), *given)
            return original(*given, **named)

        setattr(owner, name, noted)
        try:
            yield
        finally:
            setattr(owner, name, original)

    def _on_stat(self, caller: FrameType, path: object = None) -> None:
        while _module(caller).startswith(_ASKS_OF_FILES) and caller.f_back:
            caller = caller.f_back
        if is_users(sys.modules.get(_module(caller))):
            self._note_as_likely(path)

    def _on_variable(self, caller: FrameType, environ: object, name: str | bytes) -> None:
        if caller.f_code.co_name == "copy" and caller.f_back is not None:
            copier = caller.f_back  # A library copies them all only to pass them on.
            caller = copier if is_users(sys.modules.get(_module(copier))) else caller
        while _is_machinery(caller):
            if caller.f_code.co_name not in _ASKS_OF_VARIABLES or caller.f_back is None:
                return
            caller = caller.f_back
        if not (variable := os.fsdecode(name)).endswith("_NUM_THREADS"):  # Every job has one.
            self._note(Kind.VARIABLE, variable)

    def _note(self, kind: Kind, name: str | None) -> None:
        if name is not None and (kind, name) not in self._reads.states:
            self._reads.states[kind, name] = state_of(kind, name)

    def _note_as_likely(self, path: object) -> None:
        if (name := _name_of(path)) and name not in self._likely:
            self._likely[name] = state_of(Kind.FILE, name)

    def _in_library_import(self, frame: FrameType | None) -> bool:
        while frame is not None and frame is not self._base:
            if frame.f_code.co_name == "<module>" and not is_users(sys.modules.get(_module(frame))):
                return True
            frame = frame.f_back
        return False


@functools.cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""

    def hook(event: str, given: tuple[object, ...]) -> None:
        if _watches and event in _EVENTS:
            watch = _watches[-1]
            watch.notice(watch.on_event, sys._getframe(1), event, given)

    sys.addaudithook(hook)


def _name_of(path: object) -> str | None:
    """None for what is no path or does not count. A library's files count by its version."""
    if not isinstance(path, str | bytes | os.PathLike) or not (name := os.fsdecode(path)):
        return None
    if "\0" in name or _absolute(name).startswith((*_SYSTEM, f"{OWN_FOLDER}{os.sep}")):
        return None
    return None if f"{os.path.realpath(name)}{os.sep}".startswith(library_folders()) else name


def _source_of(path: object) -> object:
    with suppress(ValueError):
        return importlib.util.source_from_cache(str(path))
    return path


def _absolute(name: str) -> str:
    return os.path.normpath(Path(name).absolute())


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _asked_by_the_user(frame: FrameType) -> bool:
    """Libraries start programs to find their own files, as OpenGL does."""
    while _is_machinery(frame) and frame.f_back is not None:
        frame = frame.f_back
    return is_users(sys.modules.get(_module(frame)))


def _is_machinery(frame: FrameType) -> bool:
    name = _module(frame)
    return name.partition(".")[0] in _MACHINERY and not is_users(sys.modules.get(name))
