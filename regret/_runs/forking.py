"""Whether a worker may begin as a copy of this process, which spares it seconds of imports."""

import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import torch

from regret._runs.folder import LOCK

_STATELESS = {os.devnull, "/dev/urandom", "/dev/random"}


def can_fork(ours: Collection[int] = ()) -> bool:
    """Only on Linux, with no accelerator started, no other thread and nothing open to be shared.

    Another thread may hold a lock, which would stay locked in the copy. Copies that read one open
    file or connection would take each other's bytes. `ours` are descriptors known to be harmless.
    """
    if sys.platform != "linux" or torch.cuda.is_initialized():
        return False
    try:
        alone = len(list(Path("/proc/self/task").iterdir())) == 1
        return alone and all(fd in ours or _is_harmless(fd, name) for fd, name in _descriptors())
    except OSError:
        return False


def leave_folder() -> None:
    """Give up the copy of the run folder's lock, which must end with the command."""
    with Path(os.devnull).open("rb") as nothing:
        for descriptor, name in _descriptors():
            if Path(name).name == LOCK:
                os.dup2(nothing.fileno(), descriptor)


def _descriptors() -> Iterator[tuple[int, str]]:
    for link in list(Path("/proc/self/fd").iterdir()):
        with suppress(FileNotFoundError):  # The listing's own.
            yield int(link.name), str(link.readlink())


def _is_harmless(descriptor: int, name: str) -> bool:
    readable = Path(f"/proc/self/fd/{descriptor}").lstat().st_mode & stat.S_IRUSR
    standard = any(os.path.sameopenfile(descriptor, stream) for stream in (0, 1, 2))
    known = name in _STATELESS or Path(name).name == LOCK or os.isatty(descriptor)
    return known or standard or not readable
