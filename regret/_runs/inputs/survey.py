"""What a job's arguments reach outside themselves: files, variables of modules, and caches."""

import functools
import importlib
import os
import sys
import types
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch

from regret._runs.inputs.bytecode import Global
from regret._runs.inputs.fingerprint import Definition, Unkeyable, Walk
from regret._runs.ownership import is_users

_IMPORTERS = {"import_module", "__import__"}


class Variable(NamedTuple):
    """A global, or a member of a class."""

    module: str
    path: str

    def __str__(self) -> str:
        return f"{self.module}.{self.path}"

    def digest(self) -> str | None:
        """Of its value in this process; None where there is none, or it cannot be compared."""
        with suppress(Unkeyable, LookupError, AttributeError):
            return _Shallow().hashed(self.value())
        return None

    def value(self) -> object:
        owner, name = self._place()
        return vars(owner)[name]

    def assign(self, value: object) -> None:
        setattr(*self._place(), value)

    def _place(self) -> tuple[object, str]:
        *owners, name = self.path.split(".")
        module = sys.modules.get(self.module) or importlib.import_module(self.module)
        return functools.reduce(getattr, owners, module), name


class Survey(Walk):
    """The walk of a fingerprint, which skips the numbers in arrays and whatever it cannot read."""

    def __init__(self, value: object) -> None:
        super().__init__()
        self.files: set[str] = set()
        """Those that some text names. Compiled code may read them unseen."""
        self.reached: set[Variable] = set()
        self.caches: list[functools._lru_cache_wrapper[object]] = []
        self.imports_by_name = False
        self.state = ""
        """It changes when the code stores something, as in a cache of its own making."""
        with suppress(Unkeyable):
            self.state = self.hashed(value)

    def plain(self, value: object) -> None:
        super().plain(value)
        named = isinstance(value, str) and "." in value and not value.endswith(".py")
        if named and os.path.isfile(str(value)):  # noqa: PTH113 (Path raises on invalid names.)
            self.files.add(str(value))

    def compound(self, value: object) -> None:
        if type(value).__module__.startswith("regret.") and hasattr(value, "to_record"):
            return None  # Another job's outcome holds only numbers.
        if isinstance(value, torch.Tensor) or (type(value) is np.ndarray and value.dtype != object):
            return self.add(tuple(value.shape))
        if isinstance(value, functools._lru_cache_wrapper):
            self.caches += [value] * is_users(sys.modules.get(value.__module__))
        if isinstance(value, types.FunctionType) and is_users(sys.modules.get(value.__module__)):
            self.reached.add(Variable(value.__module__, value.__qualname__))
        if isinstance(value, types.CodeType):
            self.imports_by_name |= not _IMPORTERS.isdisjoint(value.co_names)
        with suppress(Unkeyable):
            super().compound(value)
        return None

    def variables(self, found: Iterable[Global]) -> None:
        found = list(found)
        self.reached |= {Variable(module, path) for module, path, _ in found}
        super().variables(found)


class _Shallow(Walk):
    """It leaves out the variables that a function or a class refers to, which count apart."""

    def definition(self, value: Definition) -> None:
        self.add(value.__name__)
        if isinstance(value, types.FunctionType):
            super().definition(value)

    def variables(self, found: Iterable[Global]) -> None:
        pass
