"""Where jobs run: in this process, or in one-thread processes on this machine."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.process import BaseProcess
from typing import Protocol

import cloudpickle
from joblib.externals.loky.backend import get_context

from regret._runs.forking import can_fork
from regret._runs.job import Call
from regret._runs.parcels import pack, pack_with_code
from regret._runs.worker import serve, serve_forked

Deliver = Callable[[str, str, object], None]
"""Takes a job's key and a message: the job's own, or `lost` if its worker died."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Pool(Protocol):
    def size(self) -> int:
        """How many jobs it takes at once."""

    def submit(self, key: str, call: Call, deliver: Deliver) -> None: ...

    def wait(self, deliver: Deliver) -> None:
        """Pass on the messages that arrive within a moment."""

    def close(self) -> None: ...


class SerialPool:
    def size(self) -> int:
        return 1

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        call.run(partial(deliver, key))

    def wait(self, deliver: Deliver) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass
class _Worker:
    process: BaseProcess
    pipe: multiprocessing.connection.Connection
    key: str | None = None
    call: Call | None = None
    """The job, while it may yet have to be sent again with its code."""

    def post(self, parcel: bytes) -> None:
        # Sending blocks until the worker has started up, and others can start meanwhile.
        threading.Thread(target=_post, args=(self.pipe, parcel), daemon=True).start()

    def post_with_code(self) -> bool:
        """For a module that was not imported from `sys.path`. False if that cannot help."""
        call, self.call = self.call, None
        with suppress(Exception):
            if call is not None:
                self.post(pack_with_code(call))
                return True
        return False


class LocalPool:
    """A process for each slot, so that one that is killed takes only its own job with it.

    They are forked where that is safe. Otherwise loky starts them, without importing the caller's
    script again.
    """

    def __init__(self, count: int) -> None:
        self._count, self._workers = count, list[_Worker]()
        while len(self._workers) < count and self._can_fork():  # Now, before any thread starts.
            self._start()

    def size(self) -> int:
        return self._count

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        try:
            parcel = pack(call)
        except Exception:  # It holds something that exists only in this process.
            return call.run(partial(deliver, key))
        worker = next((w for w in self._workers if w.key is None), None) or self._start()
        worker.key, worker.call = key, call
        return worker.post(parcel)

    def wait(self, deliver: Deliver) -> None:
        if not any(worker.key for worker in self._workers):
            return
        ready = multiprocessing.connection.wait([w.pipe for w in self._workers], timeout=0.25)
        for worker in list(self._workers):
            key = worker.key
            try:
                if worker.pipe not in ready and worker.process.is_alive():
                    continue
                if not worker.pipe.poll():  # A child of the dead worker holds the pipe open.
                    raise EOFError
                kind, value = cloudpickle.loads(worker.pipe.recv_bytes())
            except (EOFError, OSError):
                kind, value = "lost", None
                self._stop(worker)
            if kind == "unreadable":
                if worker.post_with_code():
                    continue
                kind = "failed"
            if kind in ("done", "failed"):
                worker.key = worker.call = None
            if key is not None:
                deliver(key, kind, value)

    def close(self) -> None:
        for worker in list(self._workers):
            self._stop(worker)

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
        self._workers.append(_Worker(process, ours))
        return self._workers[-1]

    def _stop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        if worker.process.is_alive() and (pid := worker.process.pid) is not None:
            with suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        worker.process.join()
        worker.pipe.close()


def _post(pipe: multiprocessing.connection.Connection, parcel: bytes) -> None:
    with suppress(OSError):  # `wait` notices a dead worker.
        pipe.send_bytes(parcel)
