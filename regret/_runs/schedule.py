"""Run the jobs that coroutines await, each once, and keep what finishes."""

import itertools
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Generic, NotRequired, TypedDict

from regret._base.findings import Failure
from regret._base.progress import CHECKPOINT_SECONDS, Advanced, Checkpoint
from regret._base.record import Record
from regret._runs.awaiting import Task
from regret._runs.display import Display
from regret._runs.folder import KEY_LENGTH, Folder
from regret._runs.inputs.reads import Kind, Present, Reads
from regret._runs.job import AnyJob, Result
from regret._runs.messages import Done, Failed, Incident, Lost, Message, Stalled, Started
from regret._runs.pools import Pool

ATTEMPTS = 3
"""How often a job may lose its worker, with no checkpoint between, before it has failed."""


class LogEntry(TypedDict):
    """A job that was run, as `log.json` has it."""

    job: str
    key: str
    seconds: float
    cpu_seconds: float
    resumed: bool
    error: NotRequired[str]
    traceback: NotRequired[str]


@dataclass
class Outcomes:
    records: dict[str, Record | None] = field(default_factory=dict)
    """By `Job.identity`: None for a job that failed, and only the facts of a bulky one."""
    failures: dict[str, str] = field(default_factory=dict)
    log: list[LogEntry] = field(default_factory=list)
    """What was run this time, and how long it took."""
    read: set[str] = field(default_factory=set)
    """The files and folders that the outcomes rest on."""

    def failures_of(self, task: Task[Result]) -> list[Failure]:
        failed = (identity for identity in task.awaited if identity in self.failures)
        found = (Failure(*task.awaited[identity], self.failures[identity]) for identity in failed)
        return sorted(found, key=lambda failure: (failure.seed, failure.job))


@dataclass
class _Running:
    job: AnyJob
    resumed: bool
    since: float = field(default_factory=time.monotonic)


def key_of(job: AnyJob) -> str:
    """The name of its files in the run folder."""
    return job.identity[:KEY_LENGTH]


class Schedule(Generic[Result]):
    """On creation, each task goes as far as the folder's finished jobs take it."""

    def __init__(self, awaitables: Iterable[Awaitable[Result]], folder: Folder) -> None:
        self.tasks, self.folder, self.outcomes = [*map(Task, awaitables)], folder, Outcomes()
        self._ended: dict[str, Record | None] = {}
        self._missing, self._written, self._present = set[str](), set[str](), Present()
        self._running: dict[str, _Running] = {}
        self._losses = Counter[str]()
        self._resume()

    @property
    def waiting(self) -> list[AnyJob]:
        """The jobs that could start now, or have."""
        return [job for task in self.tasks for job in task.waiting]

    def run(self, open_pool: Callable[[], Pool], display: Display) -> Outcomes:
        self._display, self._announced = display, 0
        self._announce()
        if self.waiting:
            with closing(open_pool()) as pool, display.showing(len(self.outcomes.records)):
                while True:
                    if len(self._running) < pool.size() and (job := self._next()):
                        self._start(job, pool)
                    elif self._running and self.waiting:  # A spare job may be left unfinished.
                        pool.wait(self._deliver)
                    else:
                        break
        return self.outcomes

    def _next(self) -> AnyJob | None:
        """Earlier tasks first, so that few hold their data at once; then the longest job."""
        for spare, task in itertools.product((False, True), self.tasks):
            jobs = (job for job in task.waiting if job.spare is spare)
            if ready := [job for job in jobs if key_of(job) not in self._running]:
                return max(ready, key=lambda job: job.steps)
        return None

    def _start(self, job: AnyJob, pool: Pool) -> None:
        key, call = key_of(job), job.call()
        if self.folder.path is not None:
            call.saved, call.reads = self._load("checkpoints", key) or (None, Reads())
            call.reads.written |= self._written
            call.checkpoint_interval = CHECKPOINT_SECONDS
        self._running[key] = _Running(job, resumed=call.saved is not None)
        pool.submit(key, call, self._deliver)

    def _deliver(self, key: str, message: Message) -> None:
        running = self._running[key]
        job = running.job
        match message:
            case Started():
                running.since = time.monotonic()
                self._display.started(job, resumed=running.resumed)
            case Advanced(steps):
                self._display.advanced(job, steps)
            case Checkpoint(record):
                self.folder.save("checkpoints", key, record)
                self._losses[key] = 0
            case Done(record, cpu_seconds):
                self.folder.save("jobs", key, record)
                self._keep(job, *Reads.off(record))
                self._finish(key, cpu_seconds)
            case Failed():
                self._fail(key, message)
            case Incident(incident):
                self.folder.mention(incident)
            case Stalled(stall):
                kept = " Finished work is kept." * (self.folder.path is not None)
                self.folder.mention(f"{job.label}: {stall}{kept}")
            case Lost(cause):
                how = f" {cause}." if cause else ""
                self.folder.incidents.append(f"A worker died during: {job.label}.{how}")
                self._losses[key] += 1
                if self._losses[key] < ATTEMPTS:
                    del self._running[key]
                else:
                    self._fail(key, Failed(f"Its worker died {ATTEMPTS} times.{how}"))
        self._announce()

    def _fail(self, key: str, failed: Failed) -> None:
        job = self._running[key].job
        self.outcomes.failures[job.identity] = failed.message
        self._ended[job.identity] = self.outcomes.records[job.identity] = None
        self._display.say(f"Failed: {job.label}: {failed.message}")
        entry = self._finish(key, failed.cpu_seconds)
        entry.update({"error": failed.message, "traceback": failed.traceback})

    def _finish(self, key: str, cpu_seconds: float) -> LogEntry:
        ended = self._running.pop(key)
        entry = LogEntry(
            job=ended.job.label,
            key=key,
            seconds=round(time.monotonic() - ended.since, 2),
            cpu_seconds=round(cpu_seconds, 3),
            resumed=ended.resumed,
        )
        self.outcomes.log.append(entry)
        self._resume()
        self._display.finished(ended.job)
        return entry

    def _announce(self) -> None:
        for incident in self.folder.incidents[self._announced :]:
            self._display.say(f"Warning: {incident}")
        self._announced = len(self.folder.incidents)

    def _resume(self) -> None:
        """Hand every task the outcomes that it waits for, until each needs a worker."""
        for task in self.tasks:
            while ended := [job for job in task.waiting if self._has_ended(job)]:
                task.resume(self._ended)
                for identity in {job.identity for job in ended if job.kind.bulky}:
                    if not any(job.identity == identity for job in self.waiting):
                        self._ended.pop(identity, None)

    def _has_ended(self, job: AnyJob) -> bool:
        if job.identity not in self._ended and job.identity not in self._missing:
            if (found := self._load("jobs", key_of(job))) is None:
                self._missing.add(job.identity)
            else:
                self._keep(job, *found)
        return job.identity in self._ended

    def _load(self, kind: str, key: str) -> tuple[Record, Reads] | None:
        """Stored work, if all that it read is unchanged."""
        if (stored := self.folder.load(kind, key)) is None:
            return None
        record, reads = Reads.off(stored)
        if (reason := self._present.why_stale(reads)) is None:
            return record, reads
        self.folder.mention(reason)
        return None

    def _keep(self, job: AnyJob, record: Record, reads: Reads) -> None:
        self._written |= reads.written
        self.outcomes.read |= {
            name for kind, name in reads.states if kind in (Kind.FILE, Kind.FOLDER)
        }
        self._missing.discard(job.identity)
        self._ended[job.identity] = record
        self.outcomes.records[job.identity] = Record(record.facts) if job.kind.bulky else record
