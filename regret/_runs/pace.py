"""How much of a run is done, and how long the rest may take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regret._runs.job import AnyJob

_TELLING = 0.03  # The share of the work that must be timed before there is an estimate.


class Pace:
    """Work is counted in steps, and timed for each kind of job: a head's step can cost a tenth of
    an agent's. Workers' start-up and steps from checkpoints are not timed."""

    def __init__(self) -> None:
        self._left, self._timed, self._seconds = (dict[str, float]() for _ in range(3))
        self._least, self._done = dict[str, float](), dict[str, float]()
        self._since: dict[str, float] = {}
        self._first, self._last = math.inf, 0.0

    def expect(self, jobs: Sequence[AnyJob], fewest: Sequence[AnyJob]) -> None:
        """All the jobs that may still have to end, and those that will if the next one succeeds."""
        self._left, self._least = {}, {}
        for totals, listed in ((self._left, jobs), (self._least, fewest)):
            for job in listed:
                _add(totals, job, _size(job) - self._done.get(job.identity, 0))

    def start(self, job: AnyJob, now: float, *, resumed: bool) -> None:
        self._since.pop(job.identity, None)
        if not resumed:
            self._since[job.identity] = now
        self._first = min(self._first, now)

    def advance(self, job: AnyJob, now: float, steps: float = math.inf) -> None:
        """The job has made this many steps in all; by default, it has ended."""
        done = min(steps, _size(job))
        gained, self._done[job.identity] = done - self._done.get(job.identity, 0.0), done
        _add(self._left, job, -gained)
        _add(self._least, job, -gained)
        if job.identity in self._since:
            _add(self._timed, job, gained)
            _add(self._seconds, job, now - self._since[job.identity])
        self._since[job.identity] = self._last = now

    @property
    def share(self) -> float:
        done = sum(self._done.values())
        return done / max(done + sum(self._left.values()), 1)

    @property
    def guessing(self) -> bool:
        """Most of what is left is of kinds that have not run yet."""
        unknown = sum(left for kind, left in self._left.items() if not self._timed.get(kind))
        return 2 * unknown > sum(self._left.values())

    def seconds_left(self) -> tuple[float, float] | None:
        """The least and the most. A kind that has not run yet is taken to go at the usual pace."""
        timed, busy = sum(self._timed.values()), sum(self._seconds.values())
        if timed <= _TELLING * (timed + sum(self._left.values())) or not busy:
            return None
        paces = {kind: self._seconds[kind] / steps for kind, steps in self._timed.items() if steps}
        least, most = (
            sum(left * paces.get(kind, busy / timed) for kind, left in totals.items())
            * ((self._last - self._first) / busy)  # Less, where jobs run side by side.
            for totals in (self._least, self._left)
        )
        return min(least, most), most


def _size(job: AnyJob) -> float:
    return max(job.steps + job.episodes * job.episode_length, 1)


def _add(totals: dict[str, float], job: AnyJob, amount: float) -> None:
    kind = job.kind.name + " from examples" * job.supervised
    totals[kind] = max(totals.get(kind, 0.0) + amount, 0.0)
