"""Reading Stable-Baselines3's pickles as plain data, with no import and no call."""

import collections
import io
import pickle
from collections.abc import Callable

import numpy as np

from regret._base.names import load_module
from regret._base.types import Json
from regret._readers.files import untrusted

_LIBRARIES = {"gym", "gymnasium", "numpy", "sb3_contrib", "stable_baselines3", "torch"}


class Inert:
    """Stands in for a library's class or function. An instance only keeps its saved fields."""

    path = ""
    fields: Json

    def __init__(self, *_: object, **__: object) -> None:
        self.fields = {}

    def __setstate__(self, state: object) -> None:
        self.fields = state if isinstance(state, dict) else {}


_DATA: dict[tuple[str, str], Callable[..., object]] = {
    ("builtins", "getattr"): lambda *_: Inert,  # How older pickles name a class's method.
    ("builtins", "set"): set,
    ("builtins", "frozenset"): frozenset,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "deque"): collections.deque,
    ("numpy", "dtype"): np.dtype,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): lambda dtype, data: np.frombuffer(data, dtype)[0],
    ("numpy._core.numeric", "_frombuffer"): lambda data, dtype, shape, order, *_: np.frombuffer(
        data, dtype
    ).reshape(shape, order=order),
}


class _Restricted(pickle.Unpickler):
    def __init__(self, content: bytes, name: object, *, lenient: bool) -> None:
        super().__init__(io.BytesIO(content))
        self.name, self.lenient = name, lenient

    def find_class(self, module: str, name: str) -> object:
        if found := _DATA.get((module.replace("numpy.core.", "numpy._core."), name)):
            return found
        if module.partition(".")[0] in _LIBRARIES or self.lenient:
            return type("Inert", (Inert,), {"path": f"{module}.{name}"})
        own_code = module.startswith("cloudpickle")
        raise untrusted(self.name, "a class of its own" if own_code else f"{module}.{name}")


class _Trusting(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        load_module(module)  # The user's own modules lie in the working directory.
        return super().find_class(module, name)


def read_data(content: bytes, name: object, *, lenient: bool) -> object:
    """Arrays and plain values, with `Inert` for all else. Unless lenient, refuse foreign code."""
    return _Restricted(content, name, lenient=lenient).load()


def read_code(content: bytes) -> object:
    """Unrestricted, for a file that the user trusts."""
    return _Trusting(io.BytesIO(content)).load()
