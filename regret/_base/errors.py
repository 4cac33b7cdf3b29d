"""The two ways a call can fail."""

import difflib
import importlib
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

_LAST_PYTHON = {"dm_control": (3, 12), "Box2D": (3, 13)}
"""On a later Python, the markers in pyproject.toml leave these out of their extras."""


class InputError(ValueError):
    """A mistake in the input. The message names the cause and the way out."""


class RunError(RuntimeError):
    """A failure while running. `result` holds what did finish, if anything did."""

    result: Any = None
    """A `Result`, `Results` or None."""


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> InputError:
    """The error for a misspelt name, with the nearest real ones."""
    by_lower = {option.lower(): option for option in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=3, cutoff=0.5)
    if close:
        advice = f"Did you mean {' or '.join(by_lower[option] for option in close)}?"
    elif 0 < len(by_lower) <= 30:
        advice = f"Choose from {', '.join(by_lower.values())}."
    else:
        advice = ""
    return InputError(" ".join(filter(None, [f"Unknown {kind} {name!r}.", advice, hint])))


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        if (last := _LAST_PYTHON.get(package)) and sys.version_info[:2] > last:
            raise InputError(
                f"{purpose} needs {package} ({error}), which the {extra!r} extra can install only "
                f"up to Python {last[0]}.{last[1]}. Use that Python, or see docs/install.md."
            ) from error
        raise InputError(
            f"{purpose} needs the {extra!r} extra ({error}). "
            f'In your clone of regret, run: pip install ".[{extra}]"'
        ) from error


def describe(error: BaseException) -> str:
    """One line for an error raised by someone else's code."""
    if isinstance(error, InputError | RunError):
        return str(error)
    return f"{type(error).__name__}: {error}"
