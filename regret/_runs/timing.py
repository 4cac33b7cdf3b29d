"""How long a training would take, from a moment of it."""

import time
from collections.abc import Callable

from regret._base.errors import RunError
from regret._base.progress import Progress
from regret._base.record import Record
from regret._runs.job import AnyJob
from regret._runs.messages import Failed

_SECONDS = 0.5


class _Enough(BaseException):
    pass


class _Stopwatch(Progress):
    """Ends the job once its pace is known. The first update is left out, being slow."""

    dry_run = True

    def __init__(self) -> None:
        super().__init__()
        self.marks: list[tuple[float, int]] = []

    def report(self, steps: int, snapshot: Callable[[], Record] | None = None) -> None:
        if steps:
            self.marks.append((time.monotonic(), steps))
            if self.marks[-1][0] - self.marks[0][0] > _SECONDS:
                raise _Enough


def timed(job: AnyJob) -> tuple[float, Record | None]:
    """The seconds that the job would take, and its outcome if it was short enough to end."""
    watch, started = _Stopwatch(), time.monotonic()
    try:
        record = job.call().attempt(watch)
    except _Enough:
        (first, first_steps), (last, last_steps) = watch.marks[0], watch.marks[-1]
        pace = (last - first) / max(last_steps - first_steps, 1)
        return last - started + pace * max(job.steps - last_steps, 0), None
    except Exception as error:
        raise RunError(f"{job.label}: {Failed.of(error).message}") from error
    return time.monotonic() - started, record
