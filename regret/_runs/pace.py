"""How much of a run is done, and how long the rest may take."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regret._runs.job import AnyJob

_SMALL_JOB = 0.03  # A job that trains nothing, as a share of the average training.
_TELLING = 0.03  # The share of the work that must be timed before there is an estimate.


@dataclass
class _Kind:
    """The jobs of one kind. A head's step can cost a tenth of an agent's."""

    left: float = 0.0
    timed: float = 0.0
    seconds: float = 0.0


class Pace:
    """Work is counted in steps. Workers' start-up and steps from checkpoints are not timed."""

    def __init__(self, jobs: Sequence[AnyJob]) -> None:
        budgets = [job.steps for job in jobs if job.steps] or [1]
        self._small = _SMALL_JOB * sum(budgets) / len(budgets)
        self._work = sum(map(self._size, jobs))
        self._kinds = defaultdict[str, _Kind](_Kind)
        for job in jobs:
            self._kinds[job.kind.name].left += self._size(job)
        self._done: dict[AnyJob, float] = {}
        self._since: dict[AnyJob, float] = {}
        self._first, self._last = math.inf, 0.0

    def start(self, job: AnyJob, now: float, *, resumed: bool) -> None:
        self._since.pop(job, None)
        if not resumed:
            self._since[job] = now
        self._first = min(self._first, now)

    def advance(self, job: AnyJob, now: float, steps: float = math.inf) -> None:
        """The job has made this many steps in all; by default, it has ended."""
        kind, done = self._kinds[job.kind.name], min(steps, self._size(job))
        gained, self._done[job] = done - self._done.get(job, 0.0), done
        kind.left -= gained
        if job in self._since:
            kind.timed += max(gained, 0.0)
            kind.seconds += now - self._since[job]
        self._since[job] = self._last = now

    @property
    def share(self) -> float:
        return 1 - sum(kind.left for kind in self._kinds.values()) / self._work

    @property
    def guessing(self) -> bool:
        """Most of what is left is of kinds that have not run yet."""
        kinds = self._kinds.values()
        return sum(k.left for k in kinds if not k.timed) > sum(k.left for k in kinds if k.timed)

    def seconds_left(self) -> float | None:
        """A kind that has not run yet is taken to go at the average pace."""
        kinds = self._kinds.values()
        timed, busy = sum(k.timed for k in kinds), sum(k.seconds for k in kinds)
        if timed <= _TELLING * self._work or not busy:
            return None
        needed = sum(k.left * (k.seconds / k.timed if k.timed else busy / timed) for k in kinds)
        return needed * (self._last - self._first) / busy  # Less, where jobs run side by side.

    def _size(self, job: AnyJob) -> float:
        return job.steps or self._small
