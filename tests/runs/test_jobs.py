"""Coroutines that await jobs."""

import pytest

from regret._base.record import Record
from regret._runs.awaiting import jobs_ahead, meanwhile, together, unless_failed
from regret._runs.display import Display
from regret._runs.folder import Folder
from regret._runs.job import Job, JobFailed, JobKind
from regret._runs.pools import SerialPool
from regret._runs.schedule import Schedule


def invert(progress, value):
    sum(range(200_000))  # Work that the CPU clock can see.
    return Record({"value": 1 / value})


def inverse(value, **more):
    return Job(JobKind("invert", invert, Record), {"value": value}, 0, str(value), **more)


def run(*awaitables, folder=None):
    schedule = Schedule(awaitables, Folder(folder))
    log = schedule.run(SerialPool, Display(False)).log
    assert all(entry["cpu_seconds"] > 0 for entry in log)
    return schedule.tasks, [entry["job"].removesuffix(", seed 0") for entry in log]


async def method():
    first, second, again = await together(map(inverse, (2, 4, 2)))
    if first.facts["value"] > 0:
        return (await inverse(second.facts["value"] + again.facts["value"])).facts["value"]
    return (await inverse(100)).facts["value"]


def test_each_job_runs_once_and_only_if_it_is_awaited(tmp_path):
    tasks, ran = run(method(), method(), folder=tmp_path)
    assert ([task.result() for task in tasks], ran) == ([4 / 3] * 2, ["2", "4", "0.75"])
    [resumed], ran = run(method(), folder=tmp_path)
    assert (resumed.result(), ran) == (4 / 3, [])


def test_a_failure_is_raised_once_the_other_jobs_have_ended():
    (failed, excused), ran = run(together([inverse(0), inverse(1)]), unless_failed(inverse(0)))
    assert (ran, excused.result()) == (["0", "1"], None)
    with pytest.raises(JobFailed):
        failed.result()


def test_spare_jobs_take_only_a_worker_that_would_be_idle():
    class TwoAtOnce(SerialPool):
        def __init__(self):
            super().__init__()
            self.held = []

        def size(self):
            return 2

        def submit(self, *job):
            self.held.append(job)

        def wait(self, deliver):
            super().submit(*self.held.pop())

    def jobs(pool):
        ahead = meanwhile(method(), [inverse(8, steps=99), inverse(0)])
        schedule = Schedule([ahead], Folder(None))
        log = schedule.run(pool, Display(False)).log
        assert schedule.tasks[0].result() == 4 / 3
        assert not schedule.outcomes.failures_of(schedule.tasks[0])
        return [entry["job"].removesuffix(", seed 0") for entry in log]

    assert jobs(SerialPool) == ["2", "4", "0.75"]
    assert jobs(TwoAtOnce) == ["4", "8", "0", "2", "0.75"]


def test_looking_ahead_follows_real_outcomes_and_assumes_the_rest():
    finished = {inverse(2).identity: Record({"value": -1})}
    ahead = jobs_ahead(method(), finished, lambda job: Record({"value": 1}))
    assert [(job.title, done) for job, done in ahead] == [("2", True), ("4", False), ("100", False)]
