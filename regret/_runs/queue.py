"""The order in which jobs start."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from regret._runs.job import AnyJob


class Queue:
    """First the jobs that others wait for, then the longest, so workers end together."""

    def __init__(self, jobs: Sequence[AnyJob]) -> None:
        self._jobs, self._places = jobs, {job.identity: place for place, job in enumerate(jobs)}
        self._unmet = {
            job: {need.identity for need in job.needs if need.identity in self._places}
            for job in jobs
        }
        self._followers = defaultdict[str, list[AnyJob]](list)
        for job, needs in self._unmet.items():
            for need in needs:
                self._followers[need].append(job)
        self._ready: list[tuple[bool, int, int]] = []
        for job in jobs:
            if not self._unmet[job]:
                self.put(job)

    def put(self, job: AnyJob) -> None:
        rank = not self._followers[job.identity], -job.steps, self._places[job.identity]
        heapq.heappush(self._ready, rank)

    def take(self) -> AnyJob | None:
        return self._jobs[heapq.heappop(self._ready)[-1]] if self._ready else None

    def done(self, job: AnyJob) -> None:
        for follower in self._followers[job.identity]:
            self._unmet[follower].remove(job.identity)
            if not self._unmet[follower]:
                self.put(follower)
