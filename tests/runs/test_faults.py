"""What a worker lacks, and environments that stall, crash or close badly."""

import importlib
import os
import sys
import threading

import pytest
from gymnasium.envs.toy_text import frozen_lake
from runs.helpers import python

from regret._base.incidents import close_environment
from regret._base.record import Record
from regret._runs.display import Display
from regret._runs.folder import Folder
from regret._runs.job import Job, JobKind
from regret._runs.pools import LocalPool, SerialPool
from regret._runs.schedule import Schedule

TASK = """
import os, resource, signal
from gymnasium.envs.toy_text import frozen_lake
from regret._base.record import Record

PRIZE, TABLE = 1, {"a": 1}

class Doors:
    count = 1

def values(progress, env):
    return Record({"values": [PRIZE, TABLE["a"], Doors.count, frozen_lake.UP], "pid": os.getpid()})

def edited(progress):
    return Record({"version": 1, "pid": os.getpid()})

def crash(progress):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.raise_signal(signal.SIGSEGV)
"""


def job_of(function, **arguments):
    return Job(JobKind(function.__name__, function, Record), arguments, 0, function.__name__)


def run(jobs, pool=SerialPool):
    schedule = Schedule(jobs, Folder(None))
    return schedule.run(pool, Display(False)), schedule.folder.incidents


def test_a_new_worker_gets_what_the_script_set_and_its_crash_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("regret._runs.schedule.ATTEMPTS", 1)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "changed_task.py").write_text(TASK)
    task = importlib.import_module("changed_task")
    task.PRIZE, task.TABLE["a"], task.Doors.count = 5, 6, 7
    monkeypatch.setattr(frozen_lake, "UP", 8)
    file.write_text(TASK.replace('"version": 1', '"version": 22'))
    values = job_of(task.values, env=frozen_lake.FrozenLakeEnv)
    jobs = [values, job_of(task.edited), job_of(task.crash)]
    outcomes, incidents = run(jobs, lambda: LocalPool(1))
    del sys.modules["changed_task"]
    assert outcomes.records[values.identity].facts["values"] == [5, 6, 7, 8]
    assert outcomes.records[values.identity].facts["pid"] != os.getpid()
    assert outcomes.records[jobs[1].identity].facts == {"version": 1, "pid": os.getpid()}
    assert "another changed_task.edited" in incidents[0]
    assert "crashed with SIGSEGV" in outcomes.failures[jobs[2].identity]


def test_a_step_that_does_not_return_is_named(monkeypatch):
    monkeypatch.setattr("regret._runs.stalls.STALL_SECONDS", 0.05)
    monkeypatch.setattr(Display, "say", lambda display, text: "step (" in text and heard.set())
    heard = threading.Event()

    def step():
        assert heard.wait(60)

    def train(progress):
        step()
        return Record()

    outcomes, incidents = run([job_of(train)])
    assert not outcomes.failures
    assert incidents[0].startswith("train, seed 0: ")
    assert "step (test_faults.py:" in incidents[0]


def test_an_environment_that_closes_badly_costs_no_work():
    class Simulator:
        def close(self):
            raise ConnectionError("gone")

    def train(progress):
        for _ in range(2):
            close_environment(Simulator(), "Simulator")
        return Record({"trained": True})

    outcomes, incidents = run([job := job_of(train)])
    assert outcomes.records[job.identity].facts == {"trained": True}
    assert incidents == [
        "Simulator failed to close (ConnectionError: gone). No result is affected."
    ]


@pytest.mark.parametrize("stderr", ["has no reader", "is closed"])
def test_a_command_outlives_its_standard_error_and_an_ascii_locale(stderr, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = (
        "import sys; from regret._cli.terminal import prepare_process, say; prepare_process(); "
        "say('Lost'); print('Lost', file=sys.stderr); print('a \\u03c1')"
    )
    reader, writer = os.pipe()
    os.close(reader)
    closing = (lambda: os.close(2)) if stderr == "is closed" else None
    with (tmp_path / "out").open("w") as out:
        assert python("-c", script, stdout=out, stderr=writer, preexec_fn=closing).wait() == 0
    os.close(writer)
    assert (tmp_path / "out").read_text("utf-8") == "a ρ\n"
