"""What bounds `pong-agent`: the emulator's time and the networks' arithmetic."""

import time
import timeit
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
import with_regret
from torch.utils.flop_counter import FlopCounterMode
from workloads import WORKLOADS

from regret.envs._pong_emulator import Emulator, Moment, shared_emulator


def measure() -> dict[str, float]:
    """Means for one rollout and its update, over a whole training."""
    workload = next(each for each in WORKLOADS if each.name == "pong-agent")
    preset, emulate, emulating = workload.plan.preset, Emulator._emulate, list[float]()
    updates = preset.steps // preset.learner.batch

    def timed(*arguments: Any) -> Moment:
        start = time.perf_counter()
        moment = emulate(*arguments)
        emulating.append(time.perf_counter() - start)
        return moment

    shared_emulator.cache_clear()
    with patch.object(Emulator, "_emulate", timed), ExitStack() as stack:
        advance = with_regret.prepare(workload, stack)
        with FlopCounterMode(display=False) as counter:
            for _ in range(updates):
                advance()
    operations, rate = counter.get_total_flops() / updates, _matrix_product_rate()
    return {
        "emulator, ms": 1000 * sum(emulating) / updates,
        "networks, GFLOP": operations / 1e9,
        "a large matrix product, GFLOP/s": rate / 1e9,
        "networks at that rate, ms": 1000 * operations / rate,
    }


def _matrix_product_rate(side: int = 1024) -> float:
    matrix = torch.randn(side, side)
    return 2 * side**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
