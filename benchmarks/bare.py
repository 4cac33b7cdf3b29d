"""What a run's own work on an Atari agent would take with nothing around it."""

import time
from collections import Counter
from collections.abc import Callable
from functools import wraps
from statistics import fmean
from typing import Any

import gymnasium as gym
import torch
from measured import timed

from regret._agent import Recognition
from regret._method.work import repairing
from regret._repairs.adapter import Adapter
from regret._searches.regression import Regression
from regret.shifts._arrays import ArrayShift

_BATCH = 16
_EVERY, _STEPS, _BATCHES = 10_000, 200, 10


class Bare:
    """It counts the emulator's steps and the encoder's passes, and times both in plain loops.

    Those loops run all along, since the machine's pace drifts. The other parts are timed in place.
    """

    def __init__(self, env: gym.Env[Any, Any], encoder: Recognition) -> None:
        self._env, self._encoder = env, encoder
        self._counts, self._seconds = Counter[str](), Counter[str]()
        self._paces, self._busy = list[tuple[float, float]](), False
        self._screens = torch.from_numpy(env.reset(seed=0)[0]).float().repeat(_BATCH, 1, 1, 1)
        # Beneath any shift, so the two sides of a pair count once.
        self._count(gym.wrappers.TimeLimit, "step", "steps", lambda *_: 1)
        self._count(Recognition, "encode", "passes", lambda _, rows, state: len(rows))
        self._time(Regression, "fit", "fits, s")
        self._time(repairing, "_fitted", "fits, s")
        self._time(Adapter, "forward", "adapters, s")
        self._time(ArrayShift, "observation", "shifts, s")
        self._time(self, "_pace", "own")

    @property
    def spent(self) -> float:
        """On the plain loops, which are no part of the run."""
        return self._seconds["own"]

    def seconds(self) -> dict[str, float]:
        a_step, a_pass = map(fmean, zip(*self._paces, strict=True))
        return {
            "emulator, s": self._counts["steps"] * a_step,
            "encoder, s": self._counts["passes"] * a_pass,
        } | {part: self._seconds[part] for part in ("fits, s", "adapters, s", "shifts, s")}

    @torch.no_grad()
    def _pace(self) -> None:
        self._env.reset()
        memory = self._encoder.initial_state(_BATCH)
        steps = timed(lambda: [self._env.step(0)[1] for _ in range(_STEPS)])
        passes = timed(lambda: [self._encoder.step(self._screens, memory) for _ in range(_BATCHES)])
        self._paces.append((steps / _STEPS, passes / _BATCHES / _BATCH))

    def _count(self, owner: Any, name: str, kind: str, size: Callable[..., int]) -> None:
        method = getattr(owner, name)

        @wraps(method)
        def counted(*arguments: Any) -> Any:
            if not self._busy:
                self._counts[kind] += size(*arguments)
                if self._counts["steps"] > _EVERY * len(self._paces):
                    self._pace()
            return method(*arguments)

        setattr(owner, name, counted)

    def _time(self, owner: Any, name: str, part: str) -> None:
        method = getattr(owner, name)

        @wraps(method)
        def clocked(*arguments: Any, **options: Any) -> Any:
            if self._busy:
                return method(*arguments, **options)
            self._busy, started = True, time.process_time()
            try:
                return method(*arguments, **options)
            finally:
                self._seconds[part] += time.process_time() - started
                self._busy = False

        setattr(owner, name, clocked)
