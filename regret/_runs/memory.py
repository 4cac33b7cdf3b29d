"""Gives a finished job's memory back to the system."""

import ctypes
import gc
import platform

import psutil

_SLACK = 32 * 2**20  # Bytes. A full collection takes longer than most small jobs do.
_baseline = 0


def release_memory() -> None:
    """Simulators sit in reference cycles, and glibc keeps large freed blocks for itself."""
    global _baseline
    process = psutil.Process()
    resident = process.memory_info().rss
    if resident > _baseline + _SLACK:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        _baseline = process.memory_info().rss
    _baseline = min(_baseline, resident)
