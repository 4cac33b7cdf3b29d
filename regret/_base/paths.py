"""Keeping the folders of this machine out of what users hand on."""

import os
import re
from pathlib import Path
from typing import TypeVar, cast

Data = TypeVar("Data")

_ROOT = re.compile(r"(?<![\w.~)\]/\\])(?:[A-Za-z]:)?[/\\]+(?=[^\s/\\])")
_SEPARATOR = re.compile(r"""[/\\](?=[^\s/\\'",;)])""")


def without_paths(data: Data) -> Data:
    """Text or JSON in which each absolute path is cut down to its last name."""
    return cast(Data, _shortened(data))


def without_shared_folder(names: list[str]) -> list[str]:
    """Absolute paths from where they part, so that they still differ."""
    if not all(Path(name).is_absolute() for name in names):
        return names
    shared = os.path.commonpath([Path(name).parent for name in names])
    return [Path(name).relative_to(shared).as_posix() for name in names]


def _shortened(data: object) -> object:
    if isinstance(data, dict):
        return {without_paths(key): without_paths(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(without_paths, data))
    if isinstance(data, str):
        for root in reversed(list(_ROOT.finditer(data))):
            if (end := _end_of_folder(data, root)) is not None:
                data = data[: root.start()] + data[end:]
    return data


def _end_of_folder(text: str, root: re.Match[str]) -> int | None:
    """Names may hold spaces, so only the disk can say how far a path goes."""
    end = None
    for separator in _SEPARATOR.finditer(text, root.end()):
        if not os.path.isdir(text[root.start() : separator.start()]):  # noqa: PTH112 (Path raises.)
            break
        end = separator.end()
    return end
