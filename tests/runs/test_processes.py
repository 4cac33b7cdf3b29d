"""Local worker processes, and a command that is killed."""

import gc
import os
import signal
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import psutil
import pytest
import torch
from runs.helpers import (
    DECOMPOSE,
    TOYS,
    command,
    has_ended,
    jobs_run,
    numbers,
    python,
    wait_until,
)
from runs.toys import TINY

import regret
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._runs.display import Display
from regret._runs.folder import Folder
from regret._runs.job import Job, JobKind
from regret._runs.memory import release_memory
from regret._runs.messages import Lost
from regret._runs.pools import LocalPool, SerialPool
from regret._runs.schedule import ATTEMPTS, Schedule

FRAGILE = """
import os, signal
from regret._base.record import Record

def work(progress):
    if progress.saved is None:
        progress.report(1, lambda: Record({"first": os.getpid()}))
        os.kill(os.getpid(), signal.SIGKILL)
    return Record(progress.saved.facts | {"second": os.getpid()})
"""


@pytest.mark.usefixtures("checkpoint_always")
def test_a_dead_workers_job_goes_on_in_another(tmp_path, monkeypatch):
    # Workers cannot import this module, so its code has to be sent to them.
    monkeypatch.setitem(sys.modules, "unlisted", module := ModuleType("unlisted"))
    module.__file__ = str(tmp_path / "unlisted.py")
    exec(FRAGILE, vars(module))
    job, folder = Job(JobKind("work", module.work, Record), {}, 0, "Work"), Folder(tmp_path)
    outcomes = Schedule([job], folder).run(lambda: LocalPool(2), Display(visible=False))
    workers = outcomes.records[job.identity].facts.values()
    assert len({*workers, os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, workers))
    [incident] = folder.incidents
    assert incident.startswith("A worker died during: Work, seed 0. It was killed (SIGKILL)")


def test_a_job_that_keeps_killing_its_worker_fails_alone():
    class Fatal(SerialPool):
        def submit(self, key, call, deliver):
            return super().submit(key, call, deliver) if call.seed else deliver(key, Lost())

    def work(progress):
        return Record({"worked": True})

    jobs, folder = (
        [Job(JobKind("work", work, Record), {}, seed, "Work") for seed in (0, 1)],
        Folder(None),
    )
    outcomes = Schedule(jobs, folder).run(Fatal, Display(visible=False))
    assert outcomes.records[jobs[1].identity].facts == {"worked": True}
    assert list(outcomes.failures) == [jobs[0].identity]
    assert len(folder.incidents) == ATTEMPTS


def test_a_job_that_cannot_travel_runs_in_this_process():
    def work(progress, values):
        return Record({"pid": os.getpid(), "first": next(values)})

    class Unpicklable:
        def __next__(self):
            return 7

        def __reduce__(self):
            raise TypeError

        def regret_key(self):
            return "seven"

    job = Job(JobKind("work", work, Record), {"values": Unpicklable()}, 0, "Work")
    outcomes = Schedule([job], Folder(None)).run(lambda: LocalPool(2), Display(visible=False))
    assert outcomes.records[job.identity].facts == {"pid": os.getpid(), "first": 7}


BESIDE_A_THREAD = f"""
import random, threading, time, numpy, torch, regret

def draw():
    while threading.main_thread().is_alive():
        torch.rand(1), numpy.random.random(), random.random(), time.sleep(0.002)

threading.Thread(target=draw).start()
regret.decompose({f"{TOYS}:Signs"!r}, {f"{TOYS}:flipped"!r}, workers=1, out="run", **{TINY})
"""


def test_an_unguarded_script_whose_thread_draws_gets_the_serial_numbers(tmp_path, undisturbed):
    (tmp_path / "script.py").write_text(BESIDE_A_THREAD)
    assert python("script.py", cwd=tmp_path).wait() == 0
    assert numbers(regret.load_result(tmp_path / "run")) == numbers(undisturbed)


def test_calls_from_several_threads_keep_their_own_streams():
    def drawn(seed):
        with seeded(seed):
            return [time.sleep(0.001) or torch.rand(1).item() for _ in range(9)]

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(drawn, (0, 1))) == [drawn(0), drawn(1)]


def test_a_finished_job_gives_its_memory_back():
    def work(progress):
        cycle = [np.ones(2**24)]
        cycle.append(cycle)
        gc.collect()  # It survives into the oldest generation, as a long job's simulators do.
        arrays.append(weakref.ref(cycle[0]))
        return Record()

    arrays = []
    release_memory()
    job = Job(JobKind("work", work, Record), {}, 0, "Work")
    Schedule([job], Folder(None)).run(SerialPool, Display(visible=False))
    assert arrays[0]() is None


def test_a_killed_command_leaves_no_worker_and_resumes(tmp_path, faults, undisturbed):
    (faults / "hang-1").touch()
    out = tmp_path / "mes données"
    arguments = [*DECOMPOSE, "--out", out]
    running = python("-m", "regret", *arguments, "--workers=2")
    try:
        wait_until(lambda: (faults / "hanging").exists() and len([*out.glob("jobs/*")]) >= 5)
        assert "Another command is running" in command(*arguments).stderr
        children = running.children(recursive=True)
    finally:
        running.kill()
        running.wait()
    assert len(children) >= 2
    wait_until(lambda: all(map(has_ended, children)))
    kept = len([*out.glob("jobs/*.safetensors")])
    (faults / "hang-1").unlink()
    assert command(*arguments, "--workers=1").exit_code == 0
    assert len(jobs_run(out)) == len([*out.glob("jobs/*.safetensors")]) - kept
    assert numbers(regret.load_result(out)) == numbers(undisturbed)


def test_ctrl_c_says_how_to_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(Folder, "save", lambda *given: signal.raise_signal(signal.SIGINT))
    # A background job inherits SIGINT as ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        stopped = command(*DECOMPOSE, "--out", tmp_path)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert (stopped.exit_code, stopped.stdout) == (130, "")
    assert "Run the same command again" in stopped.stderr
