"""CPU time, here or in another process."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

OURS = "regret"
ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / ".venv"


class Comparison(NamedTuple):
    seconds: dict[str, float]
    """Of CPU time, for regret and for each peer."""
    figures: dict[str, float | str] | None = None
    """What else was measured on the way."""

    @property
    def ratio(self) -> float:
        """Against the fastest peer."""
        peers = (seconds for name, seconds in self.seconds.items() if name != OURS)
        return min(peers) / self.seconds[OURS]


class Ran(NamedTuple):
    seconds: float
    output: str


def python(*arguments: str, path: Path = ROOT) -> Ran:
    """Packages in `path` come before any installed ones."""
    before = _spent()
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(path)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return Ran(_spent() - before, done.stdout)


def timed(work: Callable[[], object]) -> float:
    """In this process."""
    started = time.process_time()
    work()
    return time.process_time() - started


def in_turns(peers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Medians. Taking turns lets a slow spell of the machine fall on all alike."""
    times = [{name: run() for name, run in peers.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in peers}


def _spent() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
