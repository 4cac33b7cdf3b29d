"""Running one job, in whichever process it has reached."""

import threading
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import torch

from regret._base.incidents import listening
from regret._base.progress import Checkpoint, Progress, StaleCheckpoint
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._runs.inputs.reads import Reads
from regret._runs.inputs.survey import Survey
from regret._runs.inputs.watch import Watch
from regret._runs.memory import release_memory
from regret._runs.messages import Done, Failed, Incident, Message, Stalled, Started
from regret._runs.stalls import naming_stalls

Send = Callable[[Message], None]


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
        """The first message is `Started`, and the last `Done` or `Failed`.

        `remembered` is what earlier jobs of this process read and may have kept, as in a cache.
        """
        started, lock = time.process_time(), threading.RLock()
        reads = Reads() if self.reads is None else self.reads
        watch = Watch(Reads(remembered.states | reads.states, set(reads.written)))

        def send(message: Message) -> None:
            with lock, watch.paused():
                if isinstance(message, Checkpoint | Done):
                    message.record = watch.reads.onto(message.record)
                deliver(message)

        send(Started())
        ending: Done | Failed
        try:
            with (
                naming_stalls(lambda text: send(Stalled(text))),
                listening(lambda text: send(Incident(text))),
            ):
                ending = Done(self._watched(partial(self._resumed, send), watch, remembered))
        except (Exception, SystemExit) as error:
            ending = Failed.of(error)
        release_memory()
        ending.cpu_seconds = time.process_time() - started
        send(ending)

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
