"""What a piece of Python does, apart from its comments, docstrings and layout."""

import ast
import dis
import functools
import hashlib
import inspect
from collections.abc import Iterator
from itertools import zip_longest
from types import CodeType, FunctionType, ModuleType

from regret._runs.ownership import is_users

_STARS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_NOTES = {"__doc__", "__firstlineno__"}
_ANY_GLOBAL = {"globals", "eval", "exec"}
_SCOPES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)

Global = tuple[str, str, object]
"""A module's name, a name in it, and the value."""


@functools.lru_cache(maxsize=4096)
def meaning(code: CodeType) -> tuple[object, ...]:
    """Its signature and instructions, and the constants that they load. No docstring is one."""
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    words, constants = [f"{named} {code.co_flags & _STARS}"], list[object]()
    for step, following in zip_longest(_steps(code), _steps(code)[1:]):
        if following and following.opname == "STORE_NAME" and following.argval in _NOTES:
            continue
        if step.opcode in dis.hasconst:
            words.append(step.opname)
            constants.append(code.co_consts[step.arg or 0])
        elif step.opname != "NOP":
            words.append(
                f"{step.opname} {step.argrepr if step.opcode in dis.hasname else step.arg}"
            )
    return " ".join(words).encode(), code.co_exceptiontable, *constants


@functools.lru_cache(maxsize=256)
def source_meaning(source: bytes) -> bytes:
    """The same for a whole file."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    for node in ast.walk(tree):
        if isinstance(node, _SCOPES) and ast.get_docstring(node) is not None:
            del node.body[0]
    return hashlib.sha256(ast.dump(tree).encode()).digest()


def globals_read(function: FunctionType) -> Iterator[Global]:
    """For `config.PRIZE` that is `PRIZE`; for a module that is passed on, the module."""
    space = function.__globals__
    for code in _nested(function.__code__):
        steps = _steps(code)
        for place, step in enumerate(steps):
            if step.opname not in ("LOAD_GLOBAL", "LOAD_NAME") or step.argval == "__name__":
                continue
            if step.argval in space:
                found = str(space.get("__name__")), step.argval, space[step.argval]
                yield _followed(found, steps[place + 1 :])
            elif step.argval in _ANY_GLOBAL:
                yield from contents(space)


def contents(space: dict[str, object]) -> list[Global]:
    """All that a module defines."""
    module = str(space.get("__name__"))
    return [(module, name, value) for name, value in list(space.items()) if name[:2] != "__"]


def imports(function: FunctionType) -> Iterator[str]:
    """The modules that it imports when it runs."""
    package = function.__globals__.get("__package__") or ""
    for steps in map(_steps, _nested(function.__code__)):
        for place, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level = steps[place - 2].argval
                above = package.rsplit(".", level - 1)[0] if level else ""
                yield f"{above}.{step.argval}".strip(".")


def _followed(found: Global, steps: list[dis.Instruction]) -> Global:
    for step in steps:
        value = found[2]
        opens = isinstance(value, ModuleType) and is_users(value)
        if not opens or step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        if step.argval not in vars(value):
            break
        found = vars(value)["__name__"], step.argval, vars(value)[step.argval]
    return found


@functools.lru_cache(maxsize=4096)
def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
