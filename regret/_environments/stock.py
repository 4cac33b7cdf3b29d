"""A fast path stands for a library's own code, so it is off once any of that is replaced."""

import inspect
import sys
from types import FunctionType


def is_stock(instance: object) -> bool:
    """Whether every method is as its class's module wrote it, on the class and on the instance."""
    kind = type(instance)
    shadowed = any(callable(getattr(kind, name, None)) for name in vars(instance))
    return not shadowed and is_stock_class(kind)


def is_stock_class(kind: type) -> bool:
    return all(
        is_written_in(cls, member)
        for cls in kind.__mro__
        if cls.__module__ not in sys.stdlib_module_names
        for name, member in vars(cls).items()
        if (callable(member) or inspect.isdatadescriptor(member))
        and name not in ("__dict__", "__weakref__", "__init__", "__annotate_func__")
    )


def is_written_in(cls: type, member: object) -> bool:
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    if not isinstance(function, FunctionType):
        return False
    # Unlike its name and module, a function's globals are not copied by functools.wraps.
    return function.__globals__.get("__name__") in (cls.__module__, "contextlib")
