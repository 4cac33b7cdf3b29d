"""Coroutines that await jobs, so that a method reads as one program while its jobs run apart.

There is no event loop: whoever runs the jobs resumes each `Task` with their outcomes.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Generic

from regret._base.record import Record
from regret._runs.job import AnyJob, Finished, JobFailed, Result, Waiting


class Task(Generic[Result]):
    """An awaitable, run up to the jobs that it waits for.

    Attributes:
        waiting: Empty once it has ended.
        awaited: Every job that has ended for it, by identity: its label and its seed.
    """

    def __init__(self, awaitable: Awaitable[Result]) -> None:
        self._steps: Waiting[Result] = awaitable.__await__()
        self._failure: JobFailed | None = None
        self.awaited: dict[str, tuple[str, int]] = {}
        self.waiting = self._advanced(self._steps.__next__)

    def resume(self, finished: Finished) -> None:
        """If any of the jobs that it waits for is among these."""
        if ended := [job for job in self.waiting if job.identity in finished]:
            self.awaited |= {job.identity: (job.label, job.seed) for job in ended if not job.spare}
            self.waiting = self._advanced(lambda: self._steps.send(finished))

    def result(self) -> Result:
        if self._failure is not None:
            raise self._failure
        return self._result

    def _advanced(self, step: Callable[[], list[AnyJob]]) -> list[AnyJob]:
        try:
            return step()
        except StopIteration as end:
            self._result: Result = end.value
        except JobFailed as failure:
            self._failure = failure
        return []


class together(Generic[Result]):
    """The results of awaitables that run side by side. A failure is raised once all have ended."""

    def __init__(self, awaitables: Iterable[Awaitable[Result]]) -> None:
        self._awaitables = awaitables

    def __await__(self) -> Waiting[list[Result]]:
        tasks = [*map(Task, self._awaitables)]
        while waiting := [job for task in tasks for job in task.waiting]:
            finished = yield waiting
            for task in tasks:
                task.resume(finished)
        return [task.result() for task in tasks]


class meanwhile(Generic[Result]):
    """The result of `main`. Until it ends, idle workers start on jobs that may be awaited later."""

    def __init__(self, main: Awaitable[Result], later: Iterable[AnyJob]) -> None:
        self._main, self._later = main, later

    def __await__(self) -> Waiting[Result]:
        task, spare = Task(self._main), [replace(job, spare=True) for job in self._later]
        while task.waiting:
            finished = yield [*task.waiting, *spare]
            spare = [job for job in spare if job.identity not in finished]
            task.resume(finished)
        return task.result()


async def unless_failed(awaitable: Awaitable[Result]) -> Result | None:
    try:
        return await awaitable
    except JobFailed:
        return None


def jobs_ahead(
    awaitable: Awaitable[object], finished: Finished, assume: Callable[[AnyJob], Record]
) -> list[tuple[AnyJob, bool]]:
    """Each job that would be awaited, and whether it is done, if the others ended as assumed."""
    task, jobs = Task(awaitable), dict[str, tuple[AnyJob, bool]]()
    while task.waiting:
        waiting = {job.identity: job for job in task.waiting if not job.spare}
        jobs |= {identity: (job, identity in finished) for identity, job in waiting.items()}
        task.resume({i: finished[i] if i in finished else assume(j) for i, j in waiting.items()})
    return list(jobs.values())
