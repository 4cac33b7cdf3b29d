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
    from regret._runs.inputs.reads import Reads
    from regret._runs.serialised import run_serialised

    def send(message: object) -> None:
        pipe.send_bytes(cloudpickle.dumps(message))

    remembered = Reads()
    with suppress(EOFError, OSError):
        while True:
            if refusal := run_serialised(pipe.recv_bytes(), send, remembered):
                send(refusal)
            sys.stdout.flush()


def _end_with(parent: int) -> None:
    """Leave no worker behind, even after SIGKILL."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
