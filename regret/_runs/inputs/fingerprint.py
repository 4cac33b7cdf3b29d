"""A hash of the values that decide a job's outcome: settings, weights and users' code."""

import copyreg
import dataclasses
import enum
import functools
import hashlib
import inspect
import logging
import os
import sys
import types
from collections.abc import Iterable, Iterator

import gymnasium as gym
import numpy as np
import torch

from regret._base.storage import raw_bytes
from regret._runs.inputs import bytecode
from regret._runs.inputs.bytecode import Global
from regret._runs.ownership import installed_version, is_users, release

_PLAIN = (type(None), bool, int, float, complex, str, range, slice, type(...), torch.dtype)
_CLASS_BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol", "__annotate_func__"}

Definition = type | types.FunctionType | types.ModuleType


class Unkeyable(Exception):
    """Something in the value cannot be read, so nothing that depends on it may be reused."""


def fingerprint(value: object) -> str:
    """Equal for equal inputs in any process.

    Users' functions and classes count by their bytecode and by whatever that refers to, so a
    docstring or an unrelated line of the same script changes nothing. Libraries count by version.
    """
    return Walk().hashed(value)


class Walk:
    """Hashes a value and all that it reaches."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._open: dict[int, int] = {}
        self._met: dict[int, tuple[int, Definition]] = {}

    def hashed(self, value: object) -> str:
        try:
            self.add(value)
        except RecursionError as error:
            raise Unkeyable("it is nested too deeply") from error
        return self._digest.hexdigest()

    def add(self, *values: object) -> None:
        for value in values:
            if isinstance(value, _PLAIN) and not isinstance(value, enum.Enum):
                self.plain(value)
            elif id(value) in self._open:
                self.add("cycle", self._open[id(value)])
            else:
                self._open[id(value)] = len(self._open)
                self.compound(value)
                del self._open[id(value)]

    def plain(self, value: object) -> None:
        self._write(repr(value).encode())

    def compound(self, value: object) -> None:
        if type(value) is bytes or type(value) is bytearray:
            self._write(bytes(value))
        elif type(value) is list or type(value) is tuple:
            self.add(type(value).__name__, len(value), *value)
        elif type(value) is dict or type(value) is types.MappingProxyType:
            self.add("dict", len(value), *value.keys(), *value.values())
        elif type(value) is set or type(value) is frozenset:
            self.add("set", *sorted(value, key=fingerprint))
        elif isinstance(value, torch.Tensor):
            self.add(value.dtype, tuple(value.shape), bytes(raw_bytes(value)))
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            self.add(str(value.dtype), value.shape, value.tobytes())
        elif isinstance(value, os.PathLike):
            self.add(os.fspath(value))
        elif isinstance(value, Definition):
            self.definition(value)
        elif isinstance(value, types.CodeType):
            self.add(bytecode.meaning(value))
        elif isinstance(value, types.MethodType):
            self.add(value.__func__, value.__self__)
        elif isinstance(value, property):
            self.add(value.fget, value.fset)
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, staticmethod | classmethod | functools._lru_cache_wrapper):
            self.add(value.__wrapped__)
        elif not isinstance(value, logging.Logger):
            self._instance(value)

    def definition(self, value: Definition) -> None:
        """In full the first time it is met."""
        if id(value) in self._met:
            return self.add("again", self._met[id(value)][0])
        self._met[id(value)] = (len(self._met), value)
        if isinstance(value, types.ModuleType):
            if is_users(value):
                return self.variables(bytecode.contents(vars(value)))
            return self.add(release(value))
        module = sys.modules.get(value.__module__)
        users = is_users(module)
        if module is not None and not users:
            self.add(release(module), value.__qualname__)
        if not isinstance(value, type):
            self._function(value, users=users)
        elif users:
            self.add(value.__bases__)
            self.variables(_members(value))
        elif issubclass(value, gym.Env):
            self.variables(_tunable(value))
        return None

    def variables(self, found: Iterable[Global]) -> None:
        for _, path, value in found:
            self.add(path.rpartition(".")[2], value)

    def _write(self, data: bytes) -> None:
        self._digest.update(len(data).to_bytes(8) + data)

    def _instance(self, value: object) -> None:
        if callable(own_key := getattr(type(value), "regret_key", None)):
            self.add(type(value), own_key(value))
        elif isinstance(value, gym.Space):  # Its generator is no input of ours.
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

    def _function(self, function: types.FunctionType, *, users: bool) -> None:
        if users or "<" in function.__qualname__:  # A library's closure may hold users' values.
            self.add(function.__code__, function.__defaults__, function.__kwdefaults__)
            self.add(*(_contents(cell) for cell in function.__closure__ or ()))
        if users:
            self.add(vars(function))
            self.variables(bytecode.globals_read(function))
            for name in bytecode.imports(function):
                if (module := sys.modules.get(name)) is not None and is_users(module):
                    self.add(module)
                else:  # The same whether or not it has been imported yet.
                    self.add(installed_version(name.partition(".")[0]))


def _members(cls: type) -> list[Global]:
    """Methods and constants, without Python's own records."""
    return [
        (cls.__module__, f"{cls.__qualname__}.{name}", member)
        for name, member in vars(cls).items()
        if name not in _CLASS_BOOKKEEPING
        and not inspect.ismemberdescriptor(member)
        and (not name.startswith("__") or inspect.isfunction(member))
    ]


def _tunable(environment: type) -> Iterator[Global]:
    """What scripts change in a library's environment, as in `lunar_lander.FPS = 25`."""
    for cls in environment.__mro__:
        module = sys.modules.get(cls.__module__)
        for found in bytecode.contents(vars(module)) if module else ():
            if found[1].isupper() and isinstance(found[2], int | float):
                yield found
        for found in _members(cls):
            _, path, member = found
            if isinstance(member, int | float) and "._" not in path:
                yield found
            elif inspect.isfunction(member) and "__name__" in member.__globals__:
                yield from [found] * is_users(sys.modules.get(member.__globals__["__name__"]))


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # Not yet assigned.
        return None
