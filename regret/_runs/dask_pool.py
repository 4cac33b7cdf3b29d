"""Jobs on a Dask cluster. Everything travels over the network, so no file system is shared."""

import functools
import importlib.metadata
import logging
import secrets
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import cloudpickle

from regret._base.errors import InputError, RunError, describe, import_extra
from regret._runs.call import Call
from regret._runs.inputs.reads import Reads
from regret._runs.job import library_versions
from regret._runs.messages import Done, Failed, Lost, Message, Started
from regret._runs.ownership import is_users, own_code
from regret._runs.pools import Deliver
from regret._runs.serialised import Mismatch, SerialisedJob, Unloadable, run_serialised

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 10
_OPTIONAL_LIBRARIES = (
    *("mujoco", "dm_control", "Box2D", "pybullet", "procgen", "gymnasium_robotics", "cv2"),
    *("stable_baselines3", "sb3_contrib", "transformers", "onnxruntime"),
)
_ONE_THREAD = (
    "The Dask worker {} has several threads, and jobs in one process would share random "
    "generators. Start workers with --nthreads 1 --nworkers N."
)


class DaskPool:
    """Each job is one Dask task. Its progress and checkpoints come back through a queue."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        self._dask = import_extra("distributed", "cluster", "--scheduler")
        self._name = f"regret-{secrets.token_hex(8)}"
        self._tasks: dict[str, tuple[str, Future[bytes]]] = {}  # With the job's key.
        self._started: set[str] = set()
        with ExitStack() as stack:
            log = logging.getLogger("distributed")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            self._client = stack.enter_context(self._connect(address))
            self._messages = self._dask.Queue(self._name, client=self._client)
            stack.callback(self._messages.close)
            workers = self._client.nthreads()
            if crowded := [name for name, threads in workers.items() if threads > 1]:
                raise InputError(_ONE_THREAD.format(crowded[0]))
            self._resources = stack.pop_all()
        if not workers:
            say(f"The Dask scheduler at {address} has no workers yet. Waiting for one.")

    def size(self) -> int:
        # More than can run, so that a cluster that scales on demand sees the demand.
        return 256

    def submit(self, key: str, call: Call, deliver: Deliver) -> None:
        try:
            packed = _packed(call)
        except Exception as error:
            deliver(key, Failed.of(error))
            return
        self._check_connection()
        task = f"regret-{secrets.token_hex(16)}"
        build = _build(sys.modules.keys() & _OPTIONAL_LIBRARIES)
        self._tasks[task] = key, self._client.submit(_run, packed, self._name, build, key=task)

    def wait(self, deliver: Deliver) -> None:
        self._check_connection()
        finished = [task for task, (_, future) in self._tasks.items() if future.done()]
        try:
            messages = [cloudpickle.loads(sent) for sent in self._messages.get(batch=True)]
            messages += [(task, self._outcome(task)) for task in finished]
        except (OSError, CancelledError) as error:
            raise _disconnected() from error
        for task, message in messages:
            if task not in self._tasks:
                continue
            key = self._tasks[task][0]
            if isinstance(message, Started):
                # Dask restarts a dead worker's task from its beginning; we have a checkpoint.
                message = Lost() if task in self._started else message
                self._started.add(task)
            if isinstance(message, Done | Failed | Lost):
                self._tasks.pop(task)[1].release()
            deliver(key, message)
        if not finished:
            time.sleep(0.1)

    def close(self) -> None:
        self._tasks.clear()
        self._resources.close()

    def _connect(self, address: str) -> "Client":
        try:
            client: Client = self._dask.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
                "scheduler`, or leave out --scheduler to use this machine."
            ) from error
        return client

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise _disconnected()

    def _outcome(self, task: str) -> Message:
        future = self._tasks[task][1]
        if (error := future.exception()) is None:
            ending: Message = cloudpickle.loads(future.result())
            return ending
        return Lost() if isinstance(error, self._dask.KilledWorker) else Failed(describe(error))


def _disconnected() -> RunError:
    return RunError("The Dask scheduler was lost. Run the same command again to resume.")


def _packed(call: Call) -> bytes:
    """With the values that a script may have set in a module, which a worker would lack."""
    checked = SerialisedJob.checked(call)
    plain = {v: v.value() for v in checked.digests if isinstance(v.value(), int | float | str)}
    libraries = {v: plain[v] for v in plain if not is_users(sys.modules[v.module])}
    try:
        digests = {v: checked.digests[v] for v in libraries}
        return SerialisedJob(call, digests, libraries).pack_with_code()
    except Exception:  # A module holds what cannot travel, but workers may have it installed.
        return SerialisedJob(call, checked.digests, plain).pack()


def _build(optional: Iterable[str]) -> dict[str, str]:
    """What a job's key assumes of the process that runs it."""
    versions = library_versions() | {name: _version(name) for name in optional}
    return {"regret": own_code()} | {name: v.partition("+")[0] for name, v in versions.items()}


@functools.cache
def _version(module: str) -> str:
    return " ".join(map(importlib.metadata.version, _distributions().get(module, ())))


_distributions = functools.cache(importlib.metadata.packages_distributions)


def _run(packed: bytes, queue: str, build: dict[str, str]) -> bytes:
    import distributed

    worker = distributed.get_worker()
    own = _build(build.keys() & _OPTIONAL_LIBRARIES)
    if others := [name for name in build if own.get(name) != build[name]]:
        raise RunError(
            f"The Dask worker {worker.address} has another version of {', '.join(others)}. "
            "Install the same there, and restart it."
        )
    if worker.state.nthreads > 1:
        raise RunError(_ONE_THREAD.format(worker.address))
    task, messages, endings = worker.get_current_task(), distributed.Queue(queue), list[Message]()

    def send(message: Message) -> None:
        if isinstance(message, Done | Failed):
            endings.append(message)
        elif worker.state.tasks[task].state == "cancelled":
            raise RunError("The command that asked for this job has ended.")
        else:
            messages.put(cloudpickle.dumps((task, message)))

    with closing(messages):
        match run_serialised(packed, send, Reads()):
            case Unloadable(failed):
                send(failed)
            case Mismatch() as mismatch:
                send(Failed(f"{mismatch}."))
    return bytes(cloudpickle.dumps(endings[0]))
