"""A source as the user gave it, and the marks by which a reader knows its own."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from regret._base.names import label_of
from regret._readers import files
from regret._readers.copies import unwrapped
from regret._readers.policy import Policy
from regret._readers.request import Request


@dataclass(frozen=True)
class Given:
    """A name or a live object. Making one runs none of its code."""

    value: object
    label: str
    name: str = ""
    """The text, for a source that is a name or a path."""
    start: bytes = b""
    """A file's first bytes."""
    members: frozenset[str] = frozenset()
    """The names of the files in an archive, without their folders."""

    @classmethod
    def of(cls, source: object, label: str | None = None) -> Self:
        source = unwrapped(source)
        if not isinstance(source, str | os.PathLike):
            return cls(source, label or label_of(source))
        path = Path(source).expanduser()
        if not path.is_file():
            return cls(None, path.stem, os.fspath(source))
        start = files.first_bytes(files.existing_file(path))
        members = files.members(path) if start.startswith(files.ZIP) else frozenset()
        return cls(None, path.stem, os.fspath(source), start, members)

    @property
    def path(self) -> Path:
        return Path(self.name).expanduser()

    @property
    def is_folder(self) -> bool:
        return bool(self.name) and self.path.is_dir()

    def derives_from(self, *modules: str) -> bool:
        """Whether one of its base classes lives in one of these modules, with no import."""
        return any(base.__module__ in modules for base in type(self.value).__mro__)


class Reader(Protocol):
    """One kind of source. Each is a module in formats/, listed in `sources.READERS`."""

    def claims(self, given: Given, /) -> bool:
        """By name, first bytes or class names. It runs none of the source's code."""

    def read(self, given: Given, request: Request, /) -> Policy | Given:
        """The policy, or the source inside this one, such as the object that a name means."""
