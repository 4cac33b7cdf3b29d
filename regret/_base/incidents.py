"""Faults that cost no work, but that the user should hear of."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from regret._base.errors import describe

_listeners: list[Callable[[str], None]] = []


class Closable(Protocol):
    def close(self) -> object: ...


def close_environment(env: Closable, label: str) -> None:
    """What it played stands, even if it closes badly."""
    try:
        env.close()
    except (Exception, SystemExit) as error:
        mention(f"{label} failed to close ({describe(error)}). No result is affected.")


def mention(incident: str) -> None:
    """In a job it reaches the terminal and the run's log. Elsewhere it is a Python warning."""
    (_listeners[-1] if _listeners else warnings.warn)(incident)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
