"""Sizes well above real use, past which a request is refused before anything is allocated."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

from regret._base.errors import InputError
from regret._base.types import Shape

MAX_OBSERVATION = 2**24
"""Numbers in one observation. A 1080p picture has 6.2 million, and four Atari frames 28,224."""
MAX_COPIES = 2**16
"""Environments side by side."""
MAX_EPISODES = 1_000_000
"""Behind one value."""
MAX_PARAMETERS = 2**28
"""In a network that is trained here."""

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_observation(shape: Shape, label: str) -> None:
    if (size := math.prod(shape)) > MAX_OBSERVATION:
        raise InputError(
            f"An observation of {label} has the shape {shape}, which is {size:,} numbers, and the "
            f"limit is {MAX_OBSERVATION:,}. Shrink it with a wrapper, such as "
            "gymnasium.wrappers.ResizeObservation."
        )


def check_parameters(count: int, what: str, way_out: str) -> None:
    if count > MAX_PARAMETERS:
        raise InputError(
            f"{what} would have about {count:,} weights, and the limit is {MAX_PARAMETERS:,}. "
            f"{way_out}"
        )
    # Each weight has a gradient, two moments and a best value so far, all in float32.
    check_memory(20 * count, what, way_out)


def check_memory(needed: float, what: str, way_out: str) -> None:
    """Refuse `what`, such as "A rollout of 64 steps", if its bytes cannot fit in this process."""
    if needed > (limit := memory_limit()):
        raise InputError(
            f"{what} would take {needed / 1e9:,.1f} GB of memory, and this process can have "
            f"{limit / 1e9:,.1f} GB. {way_out}"
        )


def memory_limit() -> int:
    """In bytes: the machine's memory, or less under a container's limit or `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # It is absent, or says "max".
        limits.append(int(_CONTAINER_LIMIT.read_text()))
    if psutil.LINUX:
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)
