"""Running a command again does only what is left, and gives what an undisturbed run would."""

import itertools
import json
from pathlib import Path

import pytest
import torch
from runs.helpers import (
    DECOMPOSE,
    FLAGS,
    SAC,
    SHORT_PENDULUM,
    TOYS,
    command,
    decompose,
    jobs_run,
    last_run,
    numbers,
)
from runs.toys import Signs

import regret
from regret._learning import fit
from regret._runs.folder import Folder


def test_a_finished_run_does_nothing_again(copied, undisturbed):
    assert decompose(copied).to_dict() == undisturbed.to_dict()
    assert jobs_run(copied) == []
    assert not (copied / "earlier").exists()


def test_an_interrupt_at_every_write_loses_no_finished_job(tmp_path, monkeypatch, undisturbed):
    replace, interrupted, written = Path.replace, set(), []

    def interrupt_once_per_file(draft, path):
        if path not in interrupted:
            interrupted.add(path)
            raise KeyboardInterrupt
        written.append(path)
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", interrupt_once_per_file)
    for _ in range(100):
        try:
            result = decompose(tmp_path, seeds=1)
            break
        except KeyboardInterrupt:
            continue
    assert result.to_dict()["seeds"] == undisturbed.to_dict()["seeds"][:1]
    jobs = [path for path in written if path.parent.name == "jobs"]
    assert len(jobs) == len(set(jobs)) == 10


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"recognition": "mico", "protocol": "paper"},
        {"train": "FrozenLake-v1", "optimal": 1, "protocol": "paper"},
        {**SHORT_PENDULUM, "protocol": "paper"},
        {**SHORT_PENDULUM, **SAC, "steps": 24, "head_steps": 24, "protocol": "paper"},
    ],
    ids=["live", "objective", "table", "continuous", "sac"],
)
@pytest.mark.usefixtures("checkpoint_always")
def test_every_training_goes_on_exactly_from_its_checkpoint(options, tmp_path, monkeypatch):
    options = {"test": None, "seeds": 1, "episodes": 2, "steps": 192, **options}
    updates, advance, save, stopped = itertools.count(), fit._advance, Folder.save, set()

    def stop_at_each_first_checkpoint(folder, kind, key, record):
        save(folder, kind, key, record)
        if kind == "checkpoints" and key not in stopped:
            stopped.add(key)
            raise KeyboardInterrupt

    monkeypatch.setattr(fit, "_advance", lambda *given: (next(updates), advance(*given)))
    decompose(tmp_path / "whole", **options)
    needed = next(updates)
    monkeypatch.setattr(Folder, "save", stop_at_each_first_checkpoint)
    out = tmp_path / "stopped"
    while not (out / "result.json").exists():
        try:
            decompose(out, **options)
        except KeyboardInterrupt:
            assert any((out / "checkpoints").iterdir())
    assert len(stopped) >= 2
    assert next(updates) - 1 == 2 * needed  # No update was made twice.
    for name in ("result.json", "agents/seed-0.safetensors", "heads/seed-0.safetensors"):
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not any((out / "checkpoints").iterdir())


def test_more_seeds_train_only_the_new_ones_and_keep_the_earlier_result(copied, undisturbed):
    more = decompose(copied, seeds=3)
    assert {job[-6:] for job in jobs_run(copied)} == {"seed 2"}
    assert more.to_dict()["seeds"][:2] == undisturbed.to_dict()["seeds"]
    [earlier] = (copied / "earlier").iterdir()
    assert regret.load_result(earlier).to_dict() == undisturbed.to_dict()


def test_fewer_seeds_leave_no_head_that_the_result_lacks(copied):
    decompose(copied, seeds=1)
    assert jobs_run(copied) == []
    assert [path.name for path in (copied / "heads").iterdir()] == ["seed-0.safetensors"]


def test_an_unrelated_command_keeps_the_networks_that_it_replaces(copied, undisturbed):
    said = command("decompose", f"--train={TOYS}:flipped", *FLAGS, "--seeds=1", "--out", copied)
    [earlier] = (copied / "earlier").iterdir()
    assert f"is kept in {earlier}" in said.stderr
    for seed in (0, 1):
        kept, first = (r.retrained_agent(seed) for r in (regret.load_result(earlier), undisturbed))
        torch.testing.assert_close(kept.state_dict(), first.state_dict())


def test_another_test_environment_trains_only_heads(copied):
    decompose(copied, test=lambda: Signs(flip=2))
    assert len(jobs_run(copied, "Train the paper")) == len(jobs_run(copied, "Train the fresh")) == 2
    assert jobs_run(copied, "Train PPO") == []


def test_a_failing_seed_is_reported_and_retried_alone(tmp_path, faults, undisturbed):
    (faults / "raise-0").touch()
    out = tmp_path / "run"
    failed = command(*DECOMPOSE, "--out", out, "--json")
    data = json.loads(failed.stdout)
    assert failed.exit_code == 1
    assert "seed 0: ValueError: the simulator broke (in _break, toys.py:" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert data["seeds"] == undisturbed.to_dict()["seeds"][1:]
    assert [failure["seed"] for failure in data["failures"]] == [0]
    assert "cover 1 of 2 seeds" in data["warnings"][0]
    assert "the simulator broke" in (out / "report.html").read_text()
    assert any("raise ValueError" in job.get("traceback", "") for job in last_run(out)["jobs"])

    (faults / "raise-0").unlink()
    assert command(*DECOMPOSE, "--out", out).exit_code == 0
    assert {job[-6:] for job in jobs_run(out)} == {"seed 0"}
    assert numbers(regret.load_result(out)) == numbers(undisturbed)


def test_when_every_seed_fails_python_raises_with_an_empty_result(faults):
    (faults / "raise-0").touch()
    with pytest.raises(regret.RunError, match="the simulator broke") as caught:
        decompose(seeds=1)
    assert caught.value.result.to_dict()["seeds"] == []
    assert "the simulator broke" in caught.value.result.table("markdown")
