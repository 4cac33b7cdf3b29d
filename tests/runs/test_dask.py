"""A real scheduler and two workers, which see neither the run folder nor the user's code."""

import subprocess
import threading
from contextlib import suppress

import psutil
import pytest
from runs.helpers import decompose, has_ended, last_run, python, wait_until

import regret

distributed = pytest.importorskip("distributed")

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
# One process imports for both, since that takes longer than their work.
TWO_WORKERS = """
import asyncio, os, sys, distributed, regret._api.measure, torch._dynamo

async def serve():
    async with distributed.Worker(sys.argv[1], nthreads=1, host="127.0.0.1") as worker:
        await worker.finished()

if os.fork() and os.fork():
    os.wait(), os.wait()
else:
    asyncio.run(serve())
"""


@pytest.fixture
def cluster():
    """A scheduler with no workers. Its status pages are on 127.0.0.1 too."""
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs=options, **LOCAL) as started:
        yield started


@pytest.fixture
def workers(cluster, faults, tmp_path):
    (home := tmp_path / "node").mkdir()
    node = python("-c", TWO_WORKERS, cluster.scheduler_address, cwd=home, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        yield node.children()
    finally:
        for process in (*node.children(), node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()


@pytest.mark.usefixtures("checkpoint_always")
def test_dask_gives_the_serial_numbers_though_a_worker_is_killed(
    cluster, workers, faults, tmp_path, undisturbed
):
    (faults / "die-once-1").touch()
    out = tmp_path / "run"
    assert decompose(out, scheduler=cluster.scheduler_address).to_dict() == undisturbed.to_dict()
    assert sum(map(has_ended, workers)) == 1
    assert "A worker died during: Train PPO in Signs, seed 1." in last_run(out)["incidents"]
    resumed = [job["job"] for job in last_run(out)["jobs"] if job["resumed"]]
    assert resumed == ["Train PPO in Signs, seed 1"]
    assert not any((tmp_path / "node").iterdir())

    (faults / "raise-0").touch()
    with pytest.raises(regret.RunError, match="seed 0: ValueError: the simulator broke") as caught:
        decompose(scheduler=cluster.scheduler_address)
    assert caught.value.result.to_dict()["seeds"] == undisturbed.to_dict()["seeds"][1:]


def test_a_worker_with_several_threads_is_refused(cluster):
    cluster.new_spec["options"]["nthreads"] = 2
    cluster.scale(1)
    cluster.wait_for_workers(1, timeout=120)
    with pytest.raises(regret.InputError, match="--nthreads 1"):
        decompose(scheduler=cluster.scheduler_address)


def test_a_worker_with_another_simulator_is_refused(cluster, monkeypatch):
    def version(module):
        return "1" if threading.current_thread() is threading.main_thread() else "2"

    pytest.importorskip("mujoco")
    monkeypatch.setattr("regret._runs.dask_pool._version", version)
    cluster.new_spec["options"]["nthreads"] = 1
    cluster.scale(1)
    with pytest.raises(regret.RunError, match=r"another version of .*mujoco"):
        decompose(scheduler=cluster.scheduler_address, seeds=1)


def test_a_scheduler_that_is_lost_or_absent_gets_a_message(cluster, monkeypatch, capsys):
    def close_once_it_has_jobs():
        wait_until(lambda: any(key.startswith("regret") for key in [*cluster.scheduler.tasks]))
        cluster.close()

    monkeypatch.setattr("regret._runs.dask_pool._CONNECT_SECONDS", 2)
    address, closing = cluster.scheduler_address, threading.Thread(target=close_once_it_has_jobs)
    closing.start()
    with pytest.raises(regret.RunError, match="scheduler was lost"):
        decompose(scheduler=address)
    closing.join()
    assert "no workers yet" in capsys.readouterr().err
    with pytest.raises(regret.InputError, match="No Dask scheduler answers"):
        decompose(scheduler=address)
