"""Jobs on a Dask cluster. Everything travels over the network, so no file system is shared."""

import logging
import secrets
import sys
import time
from typing import Any

import cloudpickle

from regret._errors import InputError, RunError, describe, import_extra
from regret._runs.fingerprint import is_users, own_code
from regret._runs.job import Call, failure
from regret._runs.pools import Deliver, run_parcel

_CONNECT_SECONDS = 10


class DaskPool:
    def __init__(self, address: str) -> None:
        distributed = import_extra("distributed", "cluster", "--scheduler")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
                "scheduler`, or leave out --scheduler to use this machine."
            ) from error
        self._name = f"regret-{secrets.token_hex(8)}"
        self._messages = distributed.Queue(self._name, client=self._client)
        self._futures: dict[str, Any] = {}
        self._started: set[str] = set()
        if crowded := [name for name, threads in self._client.nthreads().items() if threads > 1]:
            self.close()
            raise InputError(
                f"The Dask worker {crowded[0]} has several threads, and jobs in one process would "
                "share random generators. Start workers with --nthreads 1 --nworkers N."
            )

    def size(self) -> int:
        # More than can run, so that a cluster that scales on demand sees the demand.
        return 256

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        try:
            parcel = _with_users_modules(call)
        except Exception as error:
            return deliver(key, "failed", failure(error))
        name = f"{self._name}-{key}-{secrets.token_hex(2)}"
        self._futures[key] = self._client.submit(
            _run, parcel, key, self._name, own_code(), key=name
        )
        return None

    def wait(self, deliver: Deliver) -> None:
        if self._client.status != "running":
            raise RunError("The Dask scheduler was lost. Run the same command again to resume.")
        finished = [key for key, future in self._futures.items() if future.done()]
        for key, message in self._messages.get(batch=True):
            kind, value = cloudpickle.loads(message)
            if kind == "started":  # Dask gives a dead worker's job to another.
                kind = "moved" if key in self._started else ""
                self._started.add(key)
            if kind and key in self._futures:
                deliver(key, kind, value)
        for key in finished:
            try:
                outcome = cloudpickle.loads(self._futures.pop(key).result())
            except Exception as error:
                outcome = "failed", (f"Dask could not run it ({describe(error)})", "")
            deliver(key, *outcome)
        if not finished:
            time.sleep(0.1)

    def close(self) -> None:
        self._futures.clear()
        self._client.close()


def _with_users_modules(call: Call) -> bytes:
    """Pickle users' code by value, since workers cannot import it."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__name__", None) == name and name not in registered
        if vars(module).get("__file__") and is_users(module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(call))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _run(parcel: bytes, job: str, queue: str, code: str) -> bytes:
    import distributed

    worker, task = distributed.get_worker(), distributed.get_worker().get_current_task()
    if code != own_code():
        raise RunError(f"the worker {worker.address} has another version of regret")
    if worker.state.nthreads > 1:
        raise RunError(f"the worker {worker.address} was not started with --nthreads 1")
    messages, last = distributed.Queue(queue), [b""]

    def send(kind: str, value: Any) -> None:
        if kind in ("done", "failed"):
            last[0] = cloudpickle.dumps((kind, value))
        elif worker.state.tasks[task].state == "cancelled":
            raise RunError("The command that asked for this job has ended.")
        else:
            messages.put((job, cloudpickle.dumps((kind, value))))

    send("started", None)
    run_parcel(parcel, send)
    return last[0]
