"""What can go wrong with a run folder."""

import csv
import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from runs.helpers import DECOMPOSE, command, contents, decompose, jobs_run, last_run, numbers

import regret
from regret._api.store import prune
from regret._cli.terminal import default_folder
from regret._runs.folder import claimed


def fill_disk(monkeypatch, refuses):
    """The disk takes a file's name but not its content, as a full one does."""
    fsync, count = os.fsync, iter(range(10_000))

    def sync(descriptor):
        if refuses(next(count)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", sync)


def test_the_tables_agree_with_the_result(finished, undisturbed):
    def rows(name):
        return list(csv.DictReader((finished / name).read_text().splitlines()))

    data = undisturbed.to_dict()
    assert [float(row["GR"]) for row in rows("seeds.csv")] == [s["GR"] for s in data["seeds"]]
    returns = [
        float(row["return"])
        for row in rows("episodes.csv")
        if (row["seed"], row["value"]) == ("1", "V_test")
    ]
    assert (len(returns), np.mean(returns)) == (8, data["seeds"][1]["V_test"])
    assert len(rows("curves.csv")) == sum(len(curve["steps"]) for curve in data["curves"])


def test_a_full_disk_still_gives_the_result_and_harms_no_file(copied, monkeypatch, undisturbed):
    before = contents(copied)
    with monkeypatch.context() as patch:
        fill_disk(patch, lambda count: True)
        full = command(*DECOMPOSE, "--seeds=3", "--out", copied, "--json", "--tensorboard")
    assert full.exit_code == 1
    assert "No space left on device" in full.stderr
    assert "Saved in" not in full.stderr
    assert json.loads(full.stdout)["seeds"][:2] == undisturbed.to_dict()["seeds"]
    assert contents(copied).items() >= before.items()


def test_a_disk_that_is_full_for_a_while_loses_nothing(tmp_path, monkeypatch, undisturbed):
    fill_disk(monkeypatch, lambda count: 2 <= count < 6)
    decompose(tmp_path)
    assert "No space left" in last_run(tmp_path)["incidents"][0]
    assert decompose(tmp_path).to_dict() == undisturbed.to_dict()
    assert jobs_run(tmp_path) == []


def test_a_disk_that_is_full_from_the_start_trains_nothing(tmp_path, monkeypatch):
    fill_disk(monkeypatch, lambda count: True)
    with pytest.raises(regret.RunError, match="Make room"):
        decompose(tmp_path)


def first_training(out):
    return next(job for job in last_run(out)["jobs"] if job["job"].startswith("Train PPO"))


def flip_a_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize("damage", [flip_a_bit, lambda old: old[:100], lambda old: b""])
def test_a_damaged_training_is_done_again_alone(damage, copied, undisturbed):
    job = first_training(copied)
    file = copied / "jobs" / f"{job['key']}.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    assert decompose(copied).to_dict() == undisturbed.to_dict()
    assert jobs_run(copied) == [job["job"]] == ["Train PPO in Signs, seed 0"]
    [incident] = last_run(copied)["incidents"]
    assert f"{file.name} is damaged" in incident


def test_a_damaged_checkpoint_starts_its_training_again(copied, undisturbed):
    name = f"{first_training(copied)['key']}.safetensors"
    (copied / "jobs" / name).unlink()
    (copied / "checkpoints").mkdir()
    (copied / "checkpoints" / name).write_bytes(b"junk")
    assert numbers(decompose(copied)) == numbers(undisturbed)


def test_every_other_damaged_file_is_written_anew_without_training(copied):
    before = contents(copied)
    damaged = [path for path in before if path.parent.name != "jobs" and path.name != ".lock"]
    for path in damaged:
        path.write_bytes(b"\xff junk")
    decompose(copied)
    assert jobs_run(copied) == []
    assert [path.name for path in damaged if path.read_bytes() != before[path]] == ["log.json"]


@pytest.mark.parametrize(
    "changes", [None, {"format": "one"}, {"summary": 3}, {"seeds": [1]}, {"curves": [{}]}]
)
@pytest.mark.parametrize("format", ["text", "html"])
def test_a_report_on_a_damaged_result_says_so(changes, format, copied, undisturbed):
    text = json.dumps(undisturbed.to_dict() | (changes or {}))
    (copied / "result.json").write_text(text if changes else text[:200])
    refused = command("report", copied, "--format", format)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "result.json is damaged" in refused.stderr


def test_a_second_command_is_kept_out(copied):
    before = contents(copied)
    with claimed(copied):
        refused = command(*DECOMPOSE, "--out", copied)
        assert command("report", copied).exit_code == 0
    assert refused.exit_code == 2
    assert "Another command is running" in refused.stderr
    assert contents(copied) == before


def test_a_newer_format_is_left_alone(copied):
    for name in ("format.json", "result.json"):
        data = json.loads((copied / name).read_text())
        (copied / name).write_text(json.dumps(data | {"format": 4}))
    before = contents(copied)
    for refused in (command(*DECOMPOSE, "--out", copied), command("report", copied)):
        assert refused.exit_code == 2
        assert "has format 4" in refused.stderr
    assert contents(copied) == before


@pytest.mark.parametrize("name", ["thesis.tex", "result.json", "jobs/model.safetensors"])
def test_a_folder_of_other_files_is_left_alone(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(regret.InputError, match="not a run folder"):
        decompose(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


@pytest.mark.parametrize("below", ["", "run"])
def test_a_file_is_no_folder(below, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(regret.InputError, match="another --out"):
        decompose(tmp_path / "file" / below)


def test_a_report_on_an_unfinished_run_says_how_to_finish_it(copied):
    (copied / "result.json").unlink()
    assert "Run its command again" in command("report", copied).stderr


def test_without_a_folder_python_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decompose(seeds=1)
    assert list(Path.cwd().iterdir()) == []


def test_earlier_results_share_their_networks_and_can_be_pruned(copied):
    for label in ("One", "Other"):
        decompose(copied, label=label)
    older, newer = sorted((copied / "earlier").iterdir(), key=lambda path: path.stat().st_mtime)
    name = "agents/seed-0.safetensors"
    assert (older / name).samefile(copied / name)
    assert prune(copied, keep=1) > 0
    assert [*(copied / "earlier").iterdir()] == [newer]
    prune(copied)
    assert not newer.exists()
    assert regret.load_result(copied).retrained_agent(0)
    with pytest.raises(regret.InputError, match="not a run folder"):
        prune(copied / "heads")


def test_the_default_folder_is_named_by_what_decides_the_agent():
    def name(**options):
        return default_folder(["CartPole-v1"], {"steps": "1k", **options})

    assert name() == name(label="Mine", threshold=0.2, optimal=500, head_steps="2k", seeds="9")
    assert name() != name(steps="2k")
