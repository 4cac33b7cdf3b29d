"""Finished work is reused only while all that it read is unchanged."""

import ctypes
import functools
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from regret._base.record import Record
from regret._runs.display import Display
from regret._runs.folder import Folder
from regret._runs.job import Job, JobKind
from regret._runs.pools import SerialPool
from regret._runs.schedule import Schedule

KEPT = {}


def work(progress, read):
    return Record({"value": read()})


def run(read, seeds=1):
    """Each job's value, and how many were run."""
    jobs = [Job(JobKind("work", work, Record), {"read": read}, n, "Work") for n in range(seeds)]
    outcomes = Schedule(jobs, Folder(Path("run"))).run(SerialPool, Display(False))
    KEPT.clear()
    return [outcomes.records[job.identity].facts["value"] for job in jobs], len(outcomes.log)


def level():
    return Path("levels", "one").with_suffix(".txt")


def unseen(name):
    """As compiled code would."""
    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.read(descriptor := libc.open(os.fsencode(name), os.O_RDONLY), buffer, 63)
    libc.close(descriptor)
    return buffer.value.decode()


@functools.cache
def cached():
    return level().read_text()


def kept():
    if not KEPT:
        KEPT["level"] = level().read_text()
    return KEPT["level"]


READERS = {
    "opened": lambda: level().read_text(),
    "by its whole path": lambda: level().resolve().read_text(),
    "named": lambda: unseen("levels/one.txt"),
    "looked for": lambda: level().exists() and unseen(level()),
    "listed": lambda: unseen(next(Path("levels").iterdir())),
    "in functools' cache": cached,
    "in a dictionary": kept,
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/levels").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    level().write_text("easy")


@pytest.mark.parametrize("how", READERS)
def test_a_file_counts_however_it_is_read(how, capsys):
    assert run(READERS[how], seeds=2) == (["easy"] * 2, 2)
    assert run(READERS[how], seeds=2) == (["easy"] * 2, 0)
    level().write_text("harder")
    assert run(READERS[how], seeds=2) == (["harder"] * 2, 2)
    assert "has changed, so the work that read it is done again" in capsys.readouterr().err


def ask_a_server():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        return "easy"


@pytest.mark.parametrize(
    "read", [ask_a_server, lambda: subprocess.check_output(["cat", level()], text=True)]
)
def test_work_whose_inputs_cannot_be_checked_is_not_reused(read, capsys):
    assert run(read) == run(read) == (["easy"], 1)
    assert "cannot be checked" in capsys.readouterr().err


def test_a_variable_counts_in_a_copy_of_them_all(monkeypatch):
    for wind in ("calm", "storm"):
        monkeypatch.setenv("WIND", wind)
        assert run(lambda: os.environ.copy()["WIND"]) == ([wind], 1)


def test_a_copy_of_the_project_reads_its_own_files(tmp_path, monkeypatch):
    run(READERS["by its whole path"])
    monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "copy"))
    assert run(READERS["by its whole path"]) == (["easy"], 0)
    level().write_text("hard")
    assert run(READERS["by its whole path"]) == (["hard"], 1)


def test_a_file_or_a_variable_that_was_absent_counts(monkeypatch):
    def read():
        return [Path("override").exists(), os.environ.get("WIND")]

    assert run(read) == ([[False, None]], 1)
    Path("override").touch()
    assert run(read) == ([[True, None]], 1)
    monkeypatch.setenv("WIND", "a secret")
    assert run(read) == ([[True, "a secret"]], 1)
    monkeypatch.setenv("UNRELATED", "1")
    assert run(read)[1] == 0
    assert not any(
        b"secret" in f.read_bytes().partition(b"reads")[2] for f in Path("run/jobs").iterdir()
    )


def test_a_module_that_the_job_imports_counts_but_for_its_words(monkeypatch):
    def read():
        import imported_late

        return imported_late.PRIZE

    def after(source):
        Path("imported_late.py").write_text(source)
        outcome = run(read, seeds=2)
        sys.modules.pop("imported_late", None)
        return outcome

    monkeypatch.syspath_prepend(Path.cwd())
    assert after("PRIZE = 1") == ([1, 1], 2)
    assert after("'Prizes.'\nPRIZE = 1  # For now.") == ([1, 1], 0)
    assert after("PRIZE = 22") == ([22, 22], 2)


def test_what_a_job_writes_is_no_input():
    def log():
        if not Path("logs").exists():
            Path("logs").mkdir()
        with Path("logs/all.csv").open("a") as file:
            file.write("a line")
        Path("scratch.bin").write_bytes(os.urandom(8))
        return len(Path("scratch.bin").read_bytes())

    assert run(log, seeds=2) == ([8, 8], 2)
    assert run(log, seeds=2) == ([8, 8], 0)


def test_one_jobs_file_is_not_anothers():
    def read(name):
        return Path(name).read_text()

    Path("other").write_text("other")
    kind = JobKind("work", work, Record)
    jobs = [Job(kind, {"read": functools.partial(read, n)}, 0, str(n)) for n in (level(), "other")]
    for _ in range(2):
        log = Schedule(jobs, Folder(Path("run"))).run(SerialPool, Display(False)).log
        level().write_text("hard")
    assert [entry["job"] for entry in log] == [f"{level()}, seed 0"]


@pytest.mark.usefixtures("checkpoint_always")
@pytest.mark.parametrize(("edited", "value"), [(False, "easy, resumed"), (True, "hard")])
def test_a_checkpoint_counts_what_was_read_before_it(edited, value):
    def train(progress):
        if progress.saved:
            return Record({"value": progress.saved.facts["value"] + ", resumed"})
        progress.report(1, lambda: Record({"value": level().read_text()}))
        if level().read_text() == "easy":
            sys.exit("Stopped")
        return Record({"value": level().read_text()})

    job = Job(JobKind("train", train, Record), {}, 0, "Train")
    for _ in range(2):
        outcomes = Schedule([job], Folder(Path("run"))).run(SerialPool, Display(False))
        level().write_text("hard" if edited else "easy")
    assert outcomes.records[job.identity].facts == {"value": value}
    level().write_text("another")
    assert Schedule([job], Folder(Path("run"))).waiting == [job]
