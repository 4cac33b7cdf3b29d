"""What a run would do and how long it would take, from a moment of each kind of job."""

import time
from collections.abc import Callable, Sequence
from typing import TypedDict

from regret._base.errors import RunError
from regret._base.progress import Progress
from regret._base.record import Record
from regret._runs.job import AnyJob
from regret._runs.messages import Failed

_SECONDS = 0.5


class Rehearsed(TypedDict):
    job: str
    seed: int
    steps: int
    done: bool
    seconds: float


class _Enough(BaseException):
    pass


class _Stopwatch(Progress):
    """Ends the job once its pace is known. The first update is left out, being slow."""

    rehearsal = True

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def report(self, steps: int, snapshot: Callable[[], Record] | None = None) -> None:
        if steps:
            self.marks.append((time.monotonic(), steps))
            if self.marks[-1][0] - self.marks[0][0] > _SECONDS:
                raise _Enough


def rehearse(jobs: Sequence[AnyJob], waiting: Sequence[AnyJob]) -> list[Rehearsed]:
    """A row for each job. Heads are timed on an untrained agent."""
    seconds, left = dict[str, float](), set(waiting)
    for job in waiting:
        if job.title not in seconds:
            seconds[job.title] = _estimate(job)
    return [
        {
            "job": job.title,
            "seed": job.seed,
            "steps": job.steps,
            "done": job not in left,
            "seconds": round(seconds[job.title], 2) if job in left else 0.0,
        }
        for job in jobs
    ]


def _estimate(job: AnyJob) -> float:
    watch, started = _Stopwatch(), time.monotonic()
    try:
        job.bind(lambda need: None).attempt(watch)
    except _Enough:
        (first, first_steps), (last, last_steps) = watch.marks[0], watch.marks[-1]
        pace = (last - first) / max(last_steps - first_steps, 1)
        return last - started + pace * max(job.steps - last_steps, 0)
    except Exception as error:
        raise RunError(f"{job.label}: {Failed.of(error).message}") from error
    return time.monotonic() - started
