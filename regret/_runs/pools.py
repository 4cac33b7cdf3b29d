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
from regret._runs.forking import can_fork
from regret._runs.parcels import Parcel
from regret._runs.reads import Reads
from regret._runs.worker import serve, serve_forked

Deliver = Callable[[str, str, object], None]
"""Takes a job's key and a message: the job's own, or `lost` with how its worker died."""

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
    forked: bool
    job: tuple[str, Call] | None = None
    objections: dict[str, object] = field(default_factory=dict)
    """Why it has turned down this job so far."""

    def post(self, call: Call) -> bool:
        """Packed to meet its objections. False if the job holds what exists only here."""
        different = self.objections.get("different")
        setting = different if isinstance(different, list) else []
        try:
            parcel = Parcel(call) if self.forked else Parcel.checked(call, setting)
            packed = parcel.pack_with_code() if "unreadable" in self.objections else parcel.pack()
        except Exception:
            return False
        # Sending blocks until the worker has started up, and others can start meanwhile.
        threading.Thread(target=_post, args=(self.pipe, packed), daemon=True).start()
        return True

    def receive(self, *, ready: bool) -> tuple[str, object] | None:
        if not ready and self.process.is_alive():
            return None
        with suppress(EOFError, OSError):
            if self.pipe.poll():  # A child of a dead worker may hold the pipe open.
                kind, value = cloudpickle.loads(self.pipe.recv_bytes())
                return kind, value
        self.process.join(1)
        return "lost", _cause_of_death(self.process.exitcode)


class LocalPool:
    """A process for each slot, so that one that is killed takes only its own job with it.

    They are forked where that is safe. Otherwise loky starts them, without importing the caller's
    script again.
    """

    def __init__(self, count: int) -> None:
        self._count, self._workers, self._here = count, list[_Worker](), SerialPool()
        while len(self._workers) < count and self._can_fork():  # Now, before any thread starts.
            self._start()

    def size(self) -> int:
        return self._count

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        worker = next((w for w in self._workers if w.job is None), None) or self._start()
        worker.job, worker.objections = (key, call), {}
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
            if message[0] == "lost":
                self._stop(worker)
            if worker.job is not None:
                self._pass_on(worker, *worker.job, *message, deliver)

    def close(self) -> None:
        for worker in list(self._workers):
            self._stop(worker)

    def _pass_on(
        self, worker: _Worker, key: str, call: Call, kind: str, value: object, deliver: Deliver
    ) -> None:
        if kind not in ("unreadable", "different"):
            if kind in ("done", "failed"):
                worker.job = None
            return deliver(key, kind, value)
        repeated, worker.objections[kind] = kind in worker.objections, value
        if repeated or not worker.post(call):
            worker.job = None
            deliver(key, "incident", _stays_here(value))
            self._here.submit(key, call, deliver)
        return None

    def _can_fork(self) -> bool:
        lines = [(worker.pipe.fileno(), worker.process.sentinel) for worker in self._workers]
        return can_fork([descriptor for line in lines for descriptor in line])

    def _start(self) -> _Worker:
        process: BaseProcess
        forks = self._can_fork()
        ours, theirs = multiprocessing.Pipe()
        line = theirs, os.getpid()
        if forks:
            process = multiprocessing.get_context("fork").Process(target=serve_forked, args=line)
        else:
            process = get_context("loky").Process(target=serve, args=line, env=_ONE_THREAD)
        # Ignored from birth, so that Ctrl-C prints no traceback from a worker that is starting.
        interruptible = threading.current_thread() is threading.main_thread()
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN) if interruptible else None
        try:
            process.start()
        finally:
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
        theirs.close()
        self._workers.append(_Worker(process, ours, forks))
        return self._workers[-1]

    def _stop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        if worker.process.is_alive() and (pid := worker.process.pid) is not None:
            with suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        worker.process.join()
        worker.pipe.close()


def _stays_here(objection: object) -> str:
    match objection:
        case list([variable, *_]):
            reason = f"A worker finds another {variable} than this process has"
        case (message, _):
            reason = f"A worker cannot load your code ({message})"
    return f"{reason}, so the jobs that need it run here, one at a time."


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return "It closed its line" if status is None else f"It exited with status {status}"
    if -status == getattr(signal, "SIGKILL", None):
        return "It was killed (SIGKILL), as happens when memory runs out"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"It crashed with {name} ({signal.strsignal(-status)})"


def _post(pipe: multiprocessing.connection.Connection, parcel: bytes) -> None:
    with suppress(OSError):  # `wait` notices a dead worker.
        pipe.send_bytes(parcel)
