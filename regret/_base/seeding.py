"""Random streams: one for each run seed and purpose, none shared with the caller."""

import functools
import hashlib
import random
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import numpy as np
import threadpoolctl
import torch

from regret._base.types import Json

_SEEDS = 2**31  # Some simulators take a signed 32-bit seed.
_STRIDE = 1_000_003
_TURN = threading.RLock()
_ROUNDS = 8


def derive(seed: int, *purpose: object) -> int:
    """A seed of its own for one purpose within a run."""
    digest = hashlib.sha256(repr((int(seed), *purpose)).encode()).digest()
    return int.from_bytes(digest[:8], "big") % _SEEDS


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *purpose))


def episode_seeds(seed: int, count: int, purpose: str = "score") -> list[int]:
    """The reset seed of each episode. Run seed 0 is scored on 0, 1, 2, ..."""
    first = seed * _STRIDE if purpose == "score" else derive(seed, purpose)
    return [(first + episode) % _SEEDS for episode in range(count)]


def global_state() -> Json:
    """Python's, NumPy's and torch's own generators, as JSON values."""
    version, words, spare = random.getstate()
    legacy = np.random.get_state(legacy=True)
    assert isinstance(legacy, tuple)
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    state = {
        "python": [version, list(words), spare],
        "numpy": [legacy[0], legacy[1].tolist(), *legacy[2:]],
        "torch": list(map(_as_text, (torch.get_rng_state(), *cuda))),
    }
    return state | ({"mps": _as_text(torch.mps.get_rng_state())} if _has_mps() else {})


def set_global_state(state: Json) -> None:
    version, words, spare = state["python"]
    random.setstate((version, tuple(words), spare))
    np.random.set_state(tuple(state["numpy"]))
    cpu, *cuda = map(_from_text, state["torch"])
    torch.set_rng_state(cpu)
    if cuda:
        torch.cuda.set_rng_state_all(cuda)
    if "mps" in state and _has_mps():
        torch.mps.set_rng_state(_from_text(state["mps"]))


def draws_globally(
    function: Callable[[], object],
    generators: Collection[str] = ("python", "numpy", "torch", "mps"),
) -> bool:
    """Whether a function draws from one of these global generators. It may be called many times.

    Other threads, such as a Dask worker's, move them too. So a generator counts only if it moves
    during every call, and never while this thread waits for as long.
    """
    suspects, state = set(generators), global_state()
    for _ in range(_ROUNDS):
        start = time.perf_counter()
        function()
        took, after = time.perf_counter() - start, global_state()
        if not (suspects := {name for name in suspects if after.get(name) != state.get(name)}):
            return False
        if threading.active_count() == 1:
            return True
        time.sleep(took)
        state = global_state()
        if not (suspects := {name for name in suspects if after.get(name) == state.get(name)}):
            return False
    return True


@contextmanager
def seeded(seed: int, *purpose: object) -> Iterator[None]:
    """Seed the global generators and use one thread; put the caller's state back afterwards.

    The generators belong to the whole process, so calls from several threads take turns.
    """
    with _TURN:
        yield from _seeded(derive(seed, *purpose))


def _seeded(stream: int) -> Iterator[None]:
    state, threads = global_state(), torch.get_num_threads()
    random.seed(stream)
    np.random.seed(stream)
    torch.default_generator.manual_seed(stream)
    if _has_cuda():
        torch.cuda.manual_seed_all(stream)  # If it has not started, this takes effect when it does.
    if _has_mps():
        torch.mps.manual_seed(stream)
    torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)
        set_global_state(state)
        if _has_cuda() and len(state["torch"]) == 1:  # It had not started, so it had no state.
            torch.cuda.manual_seed_all(torch.initial_seed())


@functools.cache
def _blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@functools.cache
def _has_cuda() -> bool:
    """Unlike `is_available`, this does not start the CUDA driver."""
    return torch.cuda.device_count() > 0


def _has_mps() -> bool:
    return bool(torch.backends.mps.is_available())


def _as_text(state: torch.Tensor) -> str:
    return state.numpy().tobytes().hex()


def _from_text(text: str) -> torch.Tensor:
    return torch.tensor(bytearray.fromhex(text), dtype=torch.uint8)
