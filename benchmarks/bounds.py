"""The work that no shortcut removes, which bounds `pong-agent` and `cheetah-command`."""

import importlib
import time
import timeit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
import with_regret
from measured import timed
from torch.utils.flop_counter import FlopCounterMode
from workloads import WORKLOADS

import regret
from regret._learning.sac.by_hand import ByHand
from regret.envs import _control
from regret.envs._pong_emulator import Emulator, shared_emulator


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


@contextmanager
def emulating() -> Iterator[list[float]]:
    """It starts with an empty cache, so no library inherits the steps that another paid for."""
    shared_emulator.cache_clear()
    with _calls(Emulator, "_emulate") as seconds:
        yield seconds


def pong() -> dict[str, float]:
    """Means for one rollout and its update, over a whole training."""
    workload = next(each for each in WORKLOADS if each.name == "pong-agent")
    preset = workload.plan.preset
    updates = preset.steps // preset.learner.batch
    with emulating() as emulated, ExitStack() as stack:
        advance = with_regret.prepare(workload, stack)
        with FlopCounterMode(display=False) as counter:
            for _ in range(updates):
                advance()
    operations, rate = counter.get_total_flops() / updates, _matrix_product_rate()
    return {
        "emulator, ms": 1000 * sum(emulated) / updates,
        "networks, GFLOP": operations / 1e9,
        "a large matrix product, GFLOP/s": rate / 1e9,
        "networks at that rate, ms": 1000 * operations / rate,
    }


def cheetah() -> dict[str, float]:
    """The command's work, without its start-up."""

    def split() -> None:
        regret.decompose("dmc/cheetah-run", test_shift="noise", seeds=1, workers=1)

    _control._suite()  # It chooses the renderer, before MuJoCo is imported.
    with (
        _calls(importlib.import_module("mujoco"), "mj_step", "mj_step1", "mj_step2") as physics,
        _calls(ByHand, "update") as updates,
    ):
        whole = timed(split)
    return {
        "all, s": whole,
        "MuJoCo's own steps, s": sum(physics),
        "SAC's updates": len(updates),
        "SAC's updates, s": sum(updates),
    }


def _matrix_product_rate(side: int = 1024) -> float:
    matrix = torch.randn(side, side)
    return 2 * side**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
