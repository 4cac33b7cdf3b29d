"""The work that no shortcut removes, which bounds `pong-agent`."""

import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import with_regret
from torch.utils.flop_counter import FlopCounterMode
from workloads import WORKLOADS, Advance

from regret.envs import _pong
from regret.envs._pong_emulator import Emulator
from regret.envs._pong_geometry import GEOMETRIES


@contextmanager
def _calls(owner: object, *names: str) -> Iterator[list[float]]:
    """The seconds that each call of those functions takes meanwhile."""
    seconds = list[float]()

    def clocked(function: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()  # Reading the CPU time would cost as much as a short call.
            outcome = function(*arguments)
            seconds.append(time.perf_counter() - start)
            return outcome

        return call

    with patch.multiple(owner, **{name: clocked(getattr(owner, name)) for name in names}):
        yield seconds


class Emulating:
    """A library's Pong workload, on an emulator that inherits no steps from another's cache."""

    def __init__(self, prepare: Callable[[], Advance], stack: ExitStack) -> None:
        with _calls(Emulator, "_emulate") as self.emulated:
            emulator = Emulator(GEOMETRIES["small"].field_side)
        stack.callback(emulator.close)
        self._own = patch.object(_pong, "shared_emulator", lambda side: emulator)
        with self._own:
            self._advance = prepare()
        self.emulated.clear()  # Setting up is not timed.

    def __call__(self) -> None:
        with self._own:
            self._advance()


def pong() -> dict[str, float]:
    """Means for one rollout and its update, over a whole training."""
    workload = next(each for each in WORKLOADS if each.name == "pong-agent")
    preset = workload.plan.preset
    updates = preset.steps // preset.learner.batch
    with ExitStack() as stack:
        advance = Emulating(partial(with_regret.prepare, workload, stack), stack)
        operations = statistics.fmean(_operations(advance) for _ in range(updates))
    rate = _matrix_product_rate()
    return {
        "emulator, ms": 1000 * sum(advance.emulated) / updates,
        "networks, GFLOP": operations / 1e9,
        "a large matrix product, GFLOP/s": rate / 1e9,
        "networks at that rate, ms": 1000 * operations / rate,
    }


def _operations(work: Advance) -> int:
    """Keep the work short: a counter holds on to every graph that it has seen."""
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def _matrix_product_rate(side: int = 1024) -> float:
    matrix = torch.randn(side, side)
    return 2 * side**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
