"""Where jobs run: in this process, or in one-thread processes on this machine."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Protocol

import cloudpickle
from joblib.externals.loky.backend import get_context

from regret._runs.call import Call
from regret._runs.inputs.reads import Reads
from regret._runs.messages import Done, Failed, Incident, Lost, Message
from regret._runs.serialised import Mismatch, Refusal, SerialisedJob, Unloadable
from regret._runs.worker import serve

Deliver = Callable[[str, Message], None]
"""Takes a job's key and a message about it."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Pool(Protocol):
    def size(self) -> int:
        """How many jobs it takes at once."""

    def submit(self, key: str, call: Call, deliver: Deliver) -> None: ...

    def wait(self, deliver: Deliver) -> None:
        """Pass on the messages that arrive within a moment."""

    def close(self) -> None: ...


class SerialPool:
    def __init__(self) -> None:
        self._remembered = Reads()

    def size(self) -> int:
        return 1

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        call.run(partial(deliver, key), self._remembered)

    def wait(self, deliver: Deliver) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass
class _Worker:
    process: BaseProcess
    pipe: multiprocessing.connection.Connection
    job: tuple[str, Call] | None = None
    refusals: list[Refusal] = field(default_factory=list)
    """Of this job, so far."""

    def post(self, call: Call) -> bool:
        """Send the job with what its refusals showed to be missing. False if it cannot be sent."""
        setting = [
            v for each in self.refusals if isinstance(each, Mismatch) for v in each.variables
        ]
        with_code = any(isinstance(each, Unloadable) for each in self.refusals)
        try:
            job = SerialisedJob.checked(call, setting)
            packed = job.pack_with_code() if with_code else job.pack()
        except Exception:
            return False
        # Sending blocks until the worker has started up, and others can start meanwhile.
        threading.Thread(target=_post, args=(self.pipe, packed), daemon=True).start()
        return True

    def receive(self, *, ready: bool) -> Message | Refusal | None:
        if not ready and self.process.is_alive():
            return None
        with suppress(EOFError, OSError):
            if self.pipe.poll():  # A child of a dead worker may hold the pipe open.
                message: Message | Refusal = cloudpickle.loads(self.pipe.recv_bytes())
                return message
        self.process.join(1)
        return Lost(_cause_of_death(self.process.exitcode))


class LocalPool:
    """A process for each slot, so that one that is killed takes only its own job with it.

    loky spawns them. Unlike multiprocessing, it does not run the caller's script again in each.
    """

    def __init__(self, count: int) -> None:
        self._count, self._workers, self._here = count, list[_Worker](), SerialPool()

    def size(self) -> int:
        return self._count

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        worker = next((w for w in self._workers if w.job is None), None) or self._start()
        worker.job, worker.refusals = (key, call), []
        if not worker.post(call):
            worker.job = None
            self._here.submit(key, call, deliver)

    def wait(self, deliver: Deliver) -> None:
        if not any(worker.job for worker in self._workers):
            return
        ready = multiprocessing.connection.wait([w.pipe for w in self._workers], timeout=0.25)
        for worker in list(self._workers):
            if (message := worker.receive(ready=worker.pipe in ready)) is None:
                continue
            if isinstance(message, Lost):
                self._stop(worker)
            if worker.job is not None:
                self._pass_on(worker, *worker.job, message, deliver)

    def close(self) -> None:
        for worker in list(self._workers):
            self._stop(worker)

    def _pass_on(
        self, worker: _Worker, key: str, call: Call, message: Message | Refusal, deliver: Deliver
    ) -> None:
        if not isinstance(message, Refusal):
            if isinstance(message, Done | Failed):
                worker.job = None
            deliver(key, message)
            return
        repeated = type(message) in map(type, worker.refusals)
        worker.refusals.append(message)
        if repeated or not worker.post(call):
            worker.job = None
            deliver(key, Incident(f"{message}, so the jobs that need it run here, one at a time."))
            self._here.submit(key, call, deliver)

    def _start(self) -> _Worker:
        ours, theirs = multiprocessing.Pipe()
        spawn = get_context("loky").Process
        process = spawn(target=serve, args=(theirs, os.getpid()), env=_ONE_THREAD)
        # Ignored from birth, so that Ctrl-C prints no traceback from a worker that is starting.
        interruptible = threading.current_thread() is threading.main_thread()
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if interruptible else None
        try:
            process.start()
        finally:
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
        theirs.close()
        self._workers.append(_Worker(process, ours))
        return self._workers[-1]

    def _stop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        if worker.process.is_alive() and (pid := worker.process.pid) is not None:
            with suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        worker.process.join()
        worker.pipe.close()


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return "It closed its line" if status is None else f"It exited with status {status}"
    if -status == getattr(signal, "SIGKILL", None):
        return "It was killed (SIGKILL), as happens when memory runs out"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"It crashed with {name} ({signal.strsignal(-status)})"


def _post(pipe: multiprocessing.connection.Connection, packed: bytes) -> None:
    with suppress(OSError):  # `wait` notices a dead worker.
        pipe.send_bytes(packed)
