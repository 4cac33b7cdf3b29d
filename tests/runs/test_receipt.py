"""A finished command is shown without torch, but only while nothing has changed."""

import os
from pathlib import Path
from subprocess import PIPE

import pytest
from runs.helpers import FLAGS, last_run, python

from regret._runs import receipt
from regret._runs.folder import claimed
from regret._runs.receipt import Command

CHANGES = {
    "an input": lambda: Path("agent.bin").write_text("other weights"),
    "a file that was looked for": lambda: Path("statistics.bin").touch(),
    "a listed folder": lambda: Path("checkpoints/2.bin").touch(),
    "an output": lambda: Path("run/result.json").write_text("{} "),
    "a missing output": lambda: Path("run/result.json").unlink(),
    "the receipt": lambda: Path("run/.receipt.json").write_text("[1"),
    "a variable": lambda: os.environ.update(LEVEL="2"),
}


def command(seeds=1):
    return Command({"seeds": seeds}, Path("run"))


def work(read=()):
    Path("agent.bin").read_text(), Path("statistics.bin").exists(), [*Path("checkpoints").iterdir()]
    with claimed(Path("run").absolute()) as folder:
        folder.write("result.json", "{}")
        folder.log(0, {"machine": "", "workers": 1, "read": [*read], "jobs": ["trained"]})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEVEL", "1")
    Path("agent.bin").write_text("weights")
    Path("checkpoints").mkdir()


@pytest.fixture
def only_known_code(monkeypatch):
    """Tests are users' code, and have loaded all kinds of environments and readers."""
    monkeypatch.setattr(receipt, "users_modules", list)
    monkeypatch.setattr(receipt, "_subclasses", lambda cls: [])
    monkeypatch.setattr(receipt, "_READ_UNSEEN", set())
    monkeypatch.setattr(receipt, "_loaded_files", lambda: [receipt.__file__])


@pytest.mark.usefixtures("only_known_code")
@pytest.mark.parametrize("changed", CHANGES)
def test_any_change_voids_the_receipt(changed):
    command().run(work)
    assert command().is_finished()
    assert last_run(Path("run"))["jobs"] == []
    assert not command(seeds=2).is_finished()
    CHANGES[changed]()
    assert not command().is_finished()


def test_users_code_gets_no_receipt():
    command().run(work)
    assert not command().is_finished()


@pytest.mark.usefixtures("only_known_code")
def test_jobs_that_read_files_get_no_receipt():
    command().run(lambda: work(read=["pictures"]))
    assert not command().is_finished()


def test_a_command_loads_no_compiler_and_its_repeat_no_torch():
    def run():
        arguments = "-X importtime -m regret decompose --train CartPole-v1 --test-shift noise"
        done = python(*arguments.split(), *FLAGS, "--seeds=1", stdout=PIPE, stderr=PIPE, text=True)
        shown, said = done.communicate()
        assert done.returncode == 0, said[-2000:]
        return shown, {line.rpartition("|")[2].strip() for line in said.splitlines()}

    (first, loaded), (second, loaded_again) = run(), run()
    assert first == second
    assert "torch" in loaded - loaded_again
    assert "torch._dynamo" not in loaded
