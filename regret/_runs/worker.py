"""A local worker process. This module imports nothing slow, so that it can end at any moment."""

import faulthandler
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle


def serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError, ValueError, RuntimeError):
        faulthandler.enable(2, all_threads=False)  # It shows where a simulator crashed.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    from regret._runs.parcels import run_parcel
    from regret._runs.reads import Reads

    def send(kind: str, value: object) -> None:
        pipe.send_bytes(cloudpickle.dumps((kind, value)))

    remembered = Reads()
    with suppress(EOFError, OSError):
        while True:
            run_parcel(pipe.recv_bytes(), send, remembered)
            sys.stdout.flush()


def serve_forked(pipe: Connection, parent: int) -> None:
    from regret._runs.forking import leave_folder

    leave_folder()
    serve(pipe, parent)


def _end_with(parent: int) -> None:
    """Leave no worker behind, even after SIGKILL."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
