"""CPU time, here or in other processes, on today's code or on the first release."""

import compileall
import io
import os
import resource
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

TODAY, RELEASE = "regret", "release"
ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / ".venv"
_COMMIT = "1c5fe04"


class Comparison(NamedTuple):
    target: float
    seconds: dict[str, float]
    """Of CPU time, for today's code and for each rival."""
    figures: dict[str, float] | None = None
    """What else was measured on the way."""

    @property
    def ratio(self) -> float:
        """Against the fastest rival."""
        rivals = (seconds for name, seconds in self.seconds.items() if name != TODAY)
        return min(rivals) / self.seconds[TODAY]


class Ran(NamedTuple):
    seconds: float
    output: str


def python(tree: str, *arguments: str, folder: str = ".", path: Path | None = None) -> Ran:
    """Run it in that folder of the tree, with the tree's `regret` before any installed one."""
    root = _installed(tree)
    before = _spent()
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=root / folder,
        env=os.environ | {"PYTHONPATH": str(path or root)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed in {root}:\n{done.stderr}")
    return Ran(_spent() - before, done.stdout)


def timed(work: Callable[[], object]) -> float:
    """In this process."""
    started = time.process_time()
    work()
    return time.process_time() - started


def in_turns(rivals: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Medians. Taking turns lets a slow spell of the machine fall on all alike."""
    times = [{name: run() for name, run in rivals.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in rivals}


def _spent() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@cache
def _installed(tree: str) -> Path:
    """Compiled, as pip leaves a package."""
    folder = ROOT if tree == TODAY else SCRATCH / _COMMIT
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", _COMMIT], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    for package in ("regret", "regret/envs", "regret/prefilters", "regret/studies"):
        compileall.compile_dir(folder / package, quiet=2)
    return folder
