"""Whole commands: their time and memory as steps, seeds, episodes and workers grow."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_MAZE = "--train KeyDoorTrain --test KeyDoorTest"
_POLE = "--train CartPole-v1 --train-arg max_episode_steps=50 --optimal 50 --protocol paper"
_BASE = {"steps": 20_000, "seeds": 1, "episodes": 200}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""


def cost(arguments: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "regret", "decompose", *arguments.split(), "--out", folder]
        start, peak = time.perf_counter(), 0
        command = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while command.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, *(p.memory_info().rss for p in [command, *command.children()]))
            time.sleep(0.1)
        if command.returncode:
            raise subprocess.CalledProcessError(command.returncode, line)
        return Cost(time.perf_counter() - start, peak / 1e6)


def measure() -> dict[str, float]:
    """CartPole goes through the general path, and the maze through its table."""
    runs = {"start-up alone": cost(_pole(steps=1, seeds=1, episodes=2))}
    runs["CartPole"] = cost(_pole(**_BASE))
    for name, size in _BASE.items():
        runs[f"CartPole, 10× the {name}"] = cost(_pole(**_BASE | {name: 10 * size}))
    runs["maze, one worker"] = one = cost(f"{_MAZE} --workers 1")
    runs["maze, two workers"] = two = cost(f"{_MAZE} --workers 2")
    seeds = _BASE | {"seeds": 10 * _BASE["seeds"]}
    runs["CartPole, 10× the seeds, two workers"] = shared = cost(_pole(**seeds, workers=2))
    figures = {f"{name}, s": run.seconds for name, run in runs.items()}
    figures |= {f"{name}, MB": run.megabytes for name, run in runs.items()}
    return figures | {
        "two-worker speed-up, maze": one.seconds / two.seconds,
        "two-worker speed-up, CartPole": runs["CartPole, 10× the seeds"].seconds / shared.seconds,
    }


def _pole(steps: int, seeds: int, episodes: int, workers: int = 1) -> str:
    budgets = f"--steps {steps} --head-steps {steps} --seeds {seeds} --episodes {episodes}"
    return f"{_POLE} {budgets} --workers {workers}"
