"""Run each job once, after those it needs, and keep what finishes."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from regret._base.progress import CHECKPOINT_SECONDS, Advanced, Checkpoint
from regret._base.record import Record
from regret._base.storage import checksum
from regret._runs.display import Display
from regret._runs.folder import KEY_LENGTH, Folder
from regret._runs.inputs.reads import Kind, Present, Reads
from regret._runs.job import AnyJob, Job, Outcome, with_needs
from regret._runs.messages import Done, Failed, Incident, Lost, Message, Stalled, Started
from regret._runs.pools import Pool
from regret._runs.queue import Queue

ATTEMPTS = 3
"""How often a job may lose its worker, with no checkpoint between, before it has failed."""


class Entry(TypedDict):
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
    """By `Job.identity`. A job in neither mapping was not run, because one that it needs failed."""

    records: dict[str, Record] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    log: list[Entry] = field(default_factory=list)
    """What was run this time, and how long it took."""
    read: set[str] = field(default_factory=set)
    """The files and folders that the outcomes rest on."""

    def record_of(self, job: AnyJob) -> Record | None:
        return self.records.get(job.identity)

    def of(self, job: Job[Outcome] | None) -> Outcome | None:
        if job is None or (record := self.record_of(job)) is None:
            return None
        return job.kind.returns.from_record(record)


@dataclass
class _Running:
    job: AnyJob
    resumed: bool
    since: float = field(default_factory=time.monotonic)


class Schedule:
    """On creation it takes from the folder whatever is finished; `waiting` is the rest."""

    def __init__(self, jobs: Iterable[AnyJob], folder: Folder) -> None:
        self.jobs, self.folder, self.outcomes = with_needs(jobs), folder, Outcomes()
        self._checksums: dict[str, str] = {}
        self._written: dict[str, set[str]] = {}
        self._present = Present()
        self.waiting = [job for job in self.jobs if not self._reuse(job)]
        self._queue = Queue(self.waiting)
        self._running: dict[str, _Running] = {}
        self._losses = Counter[str]()

    def run(self, open_pool: Callable[[], Pool], display: Display) -> Outcomes:
        self._display, self._announced = display, 0
        self._announce()
        if self.waiting:
            with closing(open_pool()) as pool, display.showing(self.waiting, len(self.jobs)):
                while True:
                    if len(self._running) < pool.size() and (job := self._queue.take()):
                        self._start(job, pool)
                    elif self._running:
                        pool.wait(self._deliver)
                    else:
                        break
        return self.outcomes

    def _start(self, job: AnyJob, pool: Pool) -> None:
        if self._reuse(job):  # What it needs was damaged, and came out the same again.
            self._queue.done(job)
            return self._display.finished(job)
        key, call = self._key(job), job.bind(self.outcomes.record_of)
        if self.folder.path is not None:
            call.saved, call.reads = self._load("checkpoints", key) or (None, Reads())
            call.reads.written.update(*(self._written[need.identity] for need in job.needs))
            call.checkpoint_interval = CHECKPOINT_SECONDS
        self._running[key] = _Running(job, resumed=call.saved is not None)
        return pool.submit(key, call, self._deliver)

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
                self._queue.done(job)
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
                    self._queue.put(self._running.pop(key).job)
                else:
                    self._fail(key, Failed(f"Its worker died {ATTEMPTS} times.{how}"))
        self._announce()

    def _fail(self, key: str, failed: Failed) -> None:
        job = self._running[key].job
        self.outcomes.failures[job.identity] = failed.message
        self._display.say(f"Failed: {job.label}: {failed.message}")
        entry = self._finish(key, failed.cpu_seconds)
        entry.update({"error": failed.message, "traceback": failed.traceback})

    def _finish(self, key: str, cpu_seconds: float) -> Entry:
        ended = self._running.pop(key)
        entry = Entry(
            job=ended.job.label,
            key=key,
            seconds=round(time.monotonic() - ended.since, 2),
            cpu_seconds=round(cpu_seconds, 3),
            resumed=ended.resumed,
        )
        self.outcomes.log.append(entry)
        self._display.finished(ended.job)
        return entry

    def _announce(self) -> None:
        for incident in self.folder.incidents[self._announced :]:
            self._display.say(f"Warning: {incident}")
        self._announced = len(self.folder.incidents)

    def _reuse(self, job: AnyJob) -> bool:
        ready = all(map(self.outcomes.record_of, job.needs))
        if ready and (found := self._load("jobs", self._key(job))) is not None:
            self._keep(job, *found)
        return job.identity in self.outcomes.records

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
        self._written[job.identity] = reads.written
        self.outcomes.read |= {
            name for kind, name in reads.states if kind in (Kind.FILE, Kind.FOLDER)
        }
        self.outcomes.records[job.identity] = record
        self._checksums[job.identity] = checksum(record)

    def _key(self, job: AnyJob) -> str:
        """By the content of what it needs, since a GPU may not train the same agent twice."""
        inputs = [job.identity, *(self._checksums[need.identity] for need in job.needs)]
        return hashlib.sha256(" ".join(inputs).encode()).hexdigest()[:KEY_LENGTH]
