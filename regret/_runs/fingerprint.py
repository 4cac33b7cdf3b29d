"""A hash of everything that can decide a job's outcome: values, weights and users' code."""

import copyreg
import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from regret._base.storage import raw_bytes

_PLAIN = (type(None), bool, int, float, complex, str, range, slice, type(...), torch.dtype)
_CLASS_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol"}
# Libraries wherever they lie, since researchers often install these from a checkout.
_LIBRARIES = {
    *("regret", "torch", "numpy", "scipy", "gymnasium"),
    *("skrl", "minigrid", "ale_py", "stable_baselines3", "transformers"),
}
_COMPUTE_NOTHING = {"_cli", "_report", "studies"}
_LARGEST_FILE = 100_000_000


class Unkeyable(Exception):
    """Something in the value cannot be read, so nothing that depends on it may be reused."""


def fingerprint(value: Any) -> str:
    """Equal for equal inputs in any process.

    Users' functions and classes count by their bytecode and by whatever that refers to, so a
    comment or an unrelated line of the same script changes nothing. Libraries count by version.
    """
    walk = _Walk()
    try:
        walk.add(value)
    except RecursionError as error:
        raise Unkeyable("it is nested too deeply") from error
    return walk.digest.hexdigest()


def is_users(module: types.ModuleType | None) -> bool:
    """False for regret, the standard library and installed packages."""
    if module is None:
        return True
    package = module.__name__.partition(".")[0]
    if package in _LIBRARIES or package in sys.builtin_module_names:
        return False
    place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", [])), None)
    if place is None:  # A notebook, or else a part of a compiled library.
        return package == module.__name__ and package not in sys.stdlib_module_names
    return package == "__main__" or not os.path.realpath(place).startswith(_library_folders())


@functools.cache
def own_code() -> str:
    """A hash of every file of regret, but for those that only show or declare things."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder, inner, files in os.walk(root, followlinks=True):
        inner[:] = sorted(set(inner) - _COMPUTE_NOTHING)
        for path in (Path(folder, name) for name in sorted(files) if name.endswith(".py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _library_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["purelib"], paths["platlib"], *site.getsitepackages()]
    folders += [f for f in sys.path if Path(f).name in ("site-packages", "dist-packages")]
    return tuple(os.path.realpath(f) + os.sep for f in [*folders, site.getusersitepackages()])


class _Walk:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self._open: dict[int, int] = {}
        self._code: dict[int, tuple[int, Any]] = {}

    def add(self, *values: Any) -> None:
        for value in values:
            if isinstance(value, _PLAIN) and not isinstance(value, enum.Enum):
                self._write(repr(value).encode())
                if isinstance(value, str) and "." in value:
                    self._file(value)
            elif id(value) in self._open:
                self.add("cycle", self._open[id(value)])
            else:
                self._open[id(value)] = len(self._open)
                self._compound(value)
                del self._open[id(value)]

    def _write(self, data: bytes) -> None:
        self.digest.update(len(data).to_bytes(8) + data)

    def _compound(self, value: Any) -> None:
        kind = type(value)
        if kind in (bytes, bytearray):
            self._write(bytes(value))
        elif kind in (list, tuple):
            self.add(kind.__name__, len(value), *value)
        elif kind in (dict, types.MappingProxyType):
            self.add("dict", len(value), *value.keys(), *value.values())
        elif kind in (set, frozenset):
            self.add("set", *sorted(map(fingerprint, value)))
        elif isinstance(value, torch.Tensor):
            self.add(value.dtype, tuple(value.shape), bytes(raw_bytes(value)))
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            self.add(str(value.dtype), value.shape, value.tobytes())
        elif isinstance(value, os.PathLike):
            self.add(os.fspath(value))
        elif isinstance(value, types.ModuleType):
            self.add(value.__name__ if is_users(value) else _release(value))
        elif isinstance(value, type | types.FunctionType):
            self._definition(value)
        elif isinstance(value, types.CodeType):
            self.add(value.co_code, value.co_consts, value.co_names, value.co_exceptiontable)
        elif isinstance(value, types.MethodType):
            self.add(value.__func__, value.__self__)
        elif isinstance(value, property):
            self.add(value.fget, value.fset)
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, staticmethod | classmethod | functools._lru_cache_wrapper):
            self.add(value.__wrapped__)
        else:
            self._instance(value)

    def _instance(self, value: Any) -> None:
        if callable(getattr(type(value), "regret_key", None)):
            self.add(type(value), value.regret_key())
        elif isinstance(value, spaces.Space):  # Its generator is no input of ours.
            self.add(type(value), {k: v for k, v in vars(value).items() if k != "_np_random"})
        elif dataclasses.is_dataclass(value) and type(value).__module__.startswith("regret."):
            fields = [field.name for field in dataclasses.fields(value) if field.compare]
            self.add(type(value), *(getattr(value, name) for name in fields))
        else:
            try:
                reducer = copyreg.dispatch_table.get(type(value))
                parts = reducer(value) if reducer else value.__reduce_ex__(4)
            except Exception as error:
                raise Unkeyable(f"it holds a {type(value).__name__}") from error
            self.add(*(list(part) if isinstance(part, Iterator) else part for part in parts))

    def _definition(self, value: type | types.FunctionType) -> None:
        """A class or a function, in full the first time it is met."""
        if id(value) in self._code:
            return self.add("again", self._code[id(value)][0])
        self._code[id(value)] = (len(self._code), value)
        module = sys.modules.get(value.__module__)
        users = is_users(module)
        if module is not None and not users:
            self.add(_release(module), value.__qualname__)
        if isinstance(value, type):
            if users:
                self.add(value.__bases__, _members(value))
        elif users or "<" in value.__qualname__:  # A library's closure may hold users' values.
            self.add(value.__code__, value.__defaults__, value.__kwdefaults__)
            self.add(*(_contents(cell) for cell in value.__closure__ or ()))
            if users:
                self._referred_to(value)
        return None

    def _referred_to(self, function: types.FunctionType) -> None:
        """The globals that a function reads, and what it may take from users' modules."""
        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
        found = [
            function.__globals__[step.argval]
            for step in steps
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__
        ]
        package = function.__globals__.get("__package__")
        for step in steps:
            if step.opname == "IMPORT_NAME":
                spellings = (step.argval, f"{package}.{step.argval}".rstrip("."))
                found += [sys.modules[name] for name in spellings if name in sys.modules]
        modules = set()
        for value in found:  # The list grows as users' modules are opened.
            self.add(value)
            if isinstance(value, types.ModuleType) and is_users(value) and value not in modules:
                modules.add(value)
                found += [vars(value)[name] for name in names if name in vars(value)]

    def _file(self, name: str) -> None:
        """Text that names a file stands for the file's content too."""
        if os.path.isfile(name):  # noqa: PTH113 (Path raises on text that is no valid name.)
            facts = Path(name).stat()
            if facts.st_size > _LARGEST_FILE:
                self.add(facts.st_size, facts.st_mtime_ns)
            elif os.access(name, os.R_OK) and not name.endswith(".py"):
                self._write(Path(name).read_bytes())


def _release(module: types.ModuleType) -> str:
    package = sys.modules.get(module.__name__.partition(".")[0], module)
    return f"{module.__name__} {vars(package).get('__version__')} {_source_hash(module)}"


@functools.cache
def _source_hash(module: types.ModuleType) -> str:
    """For packages that state no version, or change without one."""
    file = Path(vars(module).get("__file__") or "")
    readable = file.suffix == ".py" and file.is_file()
    return hashlib.sha256(file.read_bytes()).hexdigest() if readable else ""


def _members(cls: type) -> dict[str, Any]:
    """Methods and constants, without Python's own records."""
    return {
        name: member
        for name, member in vars(cls).items()
        if name not in _CLASS_BOOKKEEPING
        and not inspect.ismemberdescriptor(member)
        and (not name.startswith("__") or inspect.isfunction(member))
    }


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # Not yet assigned.
        return None
