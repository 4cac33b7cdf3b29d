"""Running one job, in whichever process it has reached."""

import threading
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, Self

import torch

from regret._base.errors import InputError, RunError, describe
from regret._base.incidents import listening
from regret._base.progress import Progress, Send, StaleCheckpoint
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._runs.reads import Reads
from regret._runs.stalls import naming_stalls
from regret._runs.survey import Survey
from regret._runs.watch import Watch


class Storable(Protocol):
    def to_record(self) -> Record: ...

    @classmethod
    def from_record(cls, record: Record) -> Self: ...


@dataclass
class Call:
    """A job with its inputs at hand, ready to travel to a worker."""

    name: str
    function: Callable[..., Storable]
    arguments: Mapping[str, object]
    seed: int
    saved: Record | None = None
    checkpoint_interval: float | None = None
    reads: Reads | None = None
    """What it has read up to its checkpoint. None where its outcome will not be stored."""

    def run(self, deliver: Send, remembered: Reads) -> None:
        """Send `started`; in the end `spent`, then `done` with a record or `failed` with why.

        `remembered` is what earlier jobs of this process read and may have kept, as in a cache.
        """
        started, lock = time.process_time(), threading.RLock()
        reads = Reads() if self.reads is None else self.reads
        watch = Watch(Reads(remembered.states | reads.states, set(reads.written)))

        def send(kind: str, value: object) -> None:
            with lock, watch.paused():
                deliver(kind, watch.reads.onto(value) if isinstance(value, Record) else value)

        send("started", None)
        ending: tuple[str, object]
        try:
            with naming_stalls(partial(send, "stalled")), listening(partial(send, "incident")):
                ending = "done", self._watched(partial(self._resumed, send), watch, remembered)
        except (Exception, SystemExit) as error:
            ending = "failed", failure(error)
        send("spent", time.process_time() - started)
        send(*ending)

    def attempt(self, progress: Progress) -> Record:
        with (
            seeded(self.seed, self.name),
            torch.enable_grad(),
            warnings.catch_warnings(action="ignore"),
        ):
            return self.function(progress, **self.arguments).to_record()

    def survey(self) -> Survey:
        return Survey((self.function, self.arguments))

    def _resumed(self, send: Send) -> Record:
        try:
            return self.attempt(Progress(send, self.saved, self.checkpoint_interval))
        except StaleCheckpoint:
            return self.attempt(Progress(send, None, self.checkpoint_interval))

    def _watched(self, work: Callable[[], Record], watch: Watch, remembered: Reads) -> Record:
        if self.reads is None:
            return work()
        watch.expect(before := self.survey())
        try:
            return watch.run(work)
        finally:
            states = watch.reads.states
            if states and (watch.imported or self.survey().state != before.state):
                remembered.states |= states


def failure(error: BaseException) -> tuple[str, str]:
    """One line, which names the place where someone else's code raised, and the whole trace."""
    message, frames = describe(error), traceback.extract_tb(error.__traceback__)
    if frames and not isinstance(error, InputError | RunError):
        last = frames[-1]
        message += f" (in {last.name}, {Path(last.filename).name}:{last.lineno})"
    return message, "".join(traceback.format_exception(error))
