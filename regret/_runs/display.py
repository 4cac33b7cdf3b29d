"""Progress on standard error: bars in a terminal, a line now and then in a log."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.table import Column

from regret._runs.pace import Pace

if TYPE_CHECKING:
    from regret._runs.job import AnyJob

_LINE_SECONDS = 15
_MANY_ROWS = 200
_LARGE_RUN = 30_000_000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The run goes on when its reader has left. Rich would exit."""
        self.quiet = True


class Display:
    """
    Args:
        ahead: Lists the jobs that may still run; with True, only if the next search succeeds.
    """

    def __init__(
        self, visible: bool | None, ahead: Callable[[bool], Sequence[AnyJob]] = lambda _: ()
    ) -> None:
        self._ahead = ahead
        self._console = _Console(stderr=True, highlight=False, markup=False, emoji=False)
        watched = self._console.is_terminal or self._console.is_jupyter
        self._visible = watched if visible is None else visible
        self._live = self._visible and watched

    @contextmanager
    def showing(self, done: int) -> Iterator[None]:
        self._finished, self._pace, self._printed = done, Pace(), time.monotonic()
        jobs = self._look_ahead()
        if self._visible and self._finished:
            self.say(f"Resuming: {done} of at most {self._total} jobs are already done.")
        if self._visible and (steps := sum(job.steps for job in jobs)) >= _LARGE_RUN:
            self.say(
                f"Up to {len(jobs):,} jobs have budgets of {steps / 1e6:,.0f} million "
                "transitions in all. --dry-run estimates the time."
            )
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
        self._overall = self._bars.add_task("Starting", total=1, left="")
        self._tasks: dict[AnyJob, TaskID] = {}
        if self._live:
            self._bars.start()
        try:
            yield
        finally:
            if self._live:
                self._bars.stop()

    def started(self, job: AnyJob, *, resumed: bool) -> None:
        self._pace.start(job, time.monotonic(), resumed=resumed)
        if job not in self._tasks:
            self._tasks[job] = self._bars.add_task(job.label, total=job.steps or None, left="")

    def advanced(self, job: AnyJob, steps: int) -> None:
        self._bars.update(self._tasks[job], completed=steps)
        self._pace.advance(job, time.monotonic(), steps)
        self._update()

    def finished(self, job: AnyJob) -> None:
        self._finished += 1
        if job in self._tasks:
            self._bars.remove_task(self._tasks.pop(job))
        self._pace.advance(job, time.monotonic())
        if time.monotonic() >= self._next_look:
            self._look_ahead()
        self._update()

    def checking(self, rows: int) -> None:
        if self._visible and rows >= _MANY_ROWS:
            self.say(f"Checking {rows:,} rows before any training, which may take some minutes.")

    def say(self, text: str) -> None:
        with suppress(OSError, ValueError):  # The terminal is gone, or the stream was closed.
            self._console.print(text, soft_wrap=True)

    def _look_ahead(self) -> Sequence[AnyJob]:
        """Each result may spare later jobs. Listing them again takes a fiftieth of the time."""
        started = time.monotonic()
        jobs, fewest = (self._ahead(each) if self._visible else () for each in (False, True))
        self._pace.expect(jobs, fewest)
        self._total = self._finished + len(jobs)
        self._next_look = started + 50 * (time.monotonic() - started)
        return jobs

    def _update(self) -> None:
        pace, now = self._pace, time.monotonic()
        count, remaining = f"{self._finished} of at most {self._total} jobs", ""
        if (left := pace.seconds_left()) is not None:
            ends = " to ".join(dict.fromkeys(map(duration, left)))
            remaining = f"{'very roughly' if pace.guessing else 'about'} {ends} left"
        self._bars.update(self._overall, completed=pace.share, description=count, left=remaining)
        if self._visible and not self._live and now - self._printed >= _LINE_SECONDS:
            self.say(", ".join(filter(None, [count, f"{pace.share:.0%} of the steps", remaining])))
            self._printed = now


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
