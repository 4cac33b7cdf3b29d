"""Progress on standard error: bars in a terminal, a line now and then in a log."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.table import Column

from regret._runs.job import Job

_LINE_SECONDS = 15
_SMALL_JOB = 0.03  # A job that trains nothing, as a share of the average training.


class Display:
    def __init__(self, visible: bool | None) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        watched = self._console.is_terminal or self._console.is_jupyter
        self._visible = watched if visible is None else visible
        self._live = self._visible and watched

    @contextmanager
    def showing(self, jobs: Sequence[Job], total: int) -> Iterator[None]:
        budgets = [job.steps for job in jobs if job.steps] or [1]
        self._small = _SMALL_JOB * sum(budgets) / len(budgets)
        self._work, self._done = sum(map(self._size, jobs)), dict[Job, float]()
        self._total, self._finished = total, total - len(jobs)
        self._printed = time.monotonic()
        # The pace leaves out the workers' start, and the steps that checkpoints already held.
        self._started, self._resuming, self._restored = math.inf, set[Job](), 0.0
        if self._visible and self._finished:
            self.say(f"Resuming: {self._finished} of {total} jobs are already done.")
        self._bars = Progress(
            TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=50, no_wrap=True)
            ),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            transient=True,
            disable=not self._live,
            refresh_per_second=4,
        )
        self._overall = self._bars.add_task("Starting", total=self._work, left="")
        self._tasks: dict[Job, TaskID] = {}
        if self._live:
            self._bars.start()
        try:
            yield
        finally:
            if self._live:
                self._bars.stop()

    def started(self, job: Job, *, resumed: bool) -> None:
        self._started = min(self._started, time.monotonic())
        if job not in self._tasks:
            self._tasks[job] = self._bars.add_task(job.label, total=job.steps or None, left="")
            if resumed:
                self._resuming.add(job)

    def advanced(self, job: Job, steps: int) -> None:
        if job in self._resuming:
            self._resuming.remove(job)
            self._restored += steps
        self._bars.update(self._tasks[job], completed=steps)
        self._update(job, min(steps, job.steps))

    def finished(self, job: Job) -> None:
        self._finished += 1
        if job in self._tasks:
            self._bars.remove_task(self._tasks.pop(job))
        self._update(job, self._size(job))

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def _size(self, job: Job) -> float:
        return job.steps or self._small

    def _update(self, job: Job, done: float) -> None:
        self._done[job] = done
        total, now = sum(self._done.values()), time.monotonic()
        count, remaining = f"{self._finished} of {self._total} jobs", ""
        if (fresh := total - self._restored) > 0.03 * self._work and now > self._started:
            left = (now - self._started) * (self._work - total) / fresh
            remaining = f"about {duration(left)} left"
        self._bars.update(self._overall, completed=total, description=count, left=remaining)
        if self._visible and not self._live and now - self._printed >= _LINE_SECONDS:
            self.say(", ".join(filter(None, [count, f"{total / self._work:.0%}", remaining])))
            self._printed = now


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
