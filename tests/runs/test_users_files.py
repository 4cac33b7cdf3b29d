"""No command costs the user a file, and nothing that they hand on holds a path of theirs."""

import json
import os
import shutil
from pathlib import Path

import pytest
from runs.helpers import TOYS, command, contents, decompose

import regret
from regret._api.store import prune
from regret._base.paths import without_paths
from regret._runs import folder as run_folder

PAPER = {"protocol": "paper", "seeds": 1}


def labels_in_earlier(out):
    return sorted(regret.load_result(f).findings.label for f in out.glob("earlier/*/result.json"))


def holding(folder, content):
    return [path for path, found in contents(folder).items() if content in found]


@pytest.mark.parametrize("old", [None, "format-2/trained"])
def test_a_users_files_outlive_a_new_result_and_a_prune(old, copied, tmp_path):
    out = shutil.copytree(Path(__file__).parent / old, tmp_path / "old") if old else copied
    own = [
        "heads/seed-0-best.safetensors",
        "heads/seed-7.safetensors",
        "notes.csv",
        ".a.unfinished",
    ]
    for name in own:
        (out / name).write_text("Mine")
    decompose(out, **PAPER)
    [earlier] = (out / "earlier").iterdir()
    (earlier / "why.txt").write_text("Mine")
    prune(out)
    assert set(holding(out, b"Mine")) == {earlier / "why.txt", *(out / name for name in own)}
    assert [*earlier.iterdir()] == [earlier / "why.txt"]


@pytest.mark.parametrize("changes", [{}, PAPER])
def test_an_edited_file_is_set_aside_and_never_pruned(changes, copied):
    for edit in (b"First edit", b"Second edit"):
        (copied / "seeds.csv").write_bytes(edit)
        decompose(copied, **changes)
    prune(copied)
    assert "GR" in (copied / "seeds.csv").read_text()
    assert [len(holding(copied / "earlier", edit)) for edit in (b"First", b"Second")] == [1, 1]


def test_a_folder_shows_one_result(copied):
    def shown():
        return {p.name for p in copied.iterdir() if p.name[0] != "."} - {"jobs", "log.json"}

    command("report", copied, "--format", "tensorboard")
    command("report", copied, "--out", copied / "table.tex")
    before = shown()
    shutil.copy(copied / "agents/seed-0.safetensors", agent := copied.parent / "a.safetensors")
    options = {"head_steps": 8, "episodes": 2, "learner": "ppo:envs=2,rollout=4", "workers": 1}
    regret.Study(f"{TOYS}:Signs", agents=[agent], optimal=5, **options, **PAPER).run(out=copied)
    stays = {"format.json", "table.tex"}
    assert shown() == stays | {"earlier", "rows", "result.json", "seeds.csv", "report.html"}
    [earlier] = (copied / "earlier").iterdir()
    assert {path.name for path in earlier.iterdir()} >= before - stays
    decompose(copied)
    assert shown() == before - {"tensorboard"} | {"earlier"}


def test_prune_goes_by_when_a_result_was_replaced(tmp_path):
    for label in "ABAC":
        decompose(tmp_path, label=label, **PAPER)
    for place in (tmp_path / "earlier").iterdir():  # As a copy would leave them.
        os.utime(place, (0, regret.load_result(place).findings.label == "B"))
    prune(tmp_path, keep=1)
    assert labels_in_earlier(tmp_path) == ["A"]


def test_an_interrupted_replacement_loses_nothing(copied, monkeypatch):
    before, write = contents(copied), run_folder.write_atomically

    def stopping(path, content):
        if path == copied / "report.html":
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(run_folder, "write_atomically", stopping)
        decompose(copied, steps=128, **PAPER)
    decompose(copied, steps=128, **PAPER)
    [earlier] = (copied / "earlier").iterdir()
    for name in ("result.json", "seeds.csv", "agents/seed-0.safetensors"):
        assert (earlier / name).read_bytes() == before[copied / name]
    prune(copied)
    assert not earlier.exists()


def test_an_input_is_never_replaced_or_pruned(copied):
    before, supplied = contents(copied), {"network": None, **PAPER}
    with pytest.raises(regret.InputError, match="is an input of this run"):
        decompose(copied, agent=copied / "agents/seed-1.safetensors", **supplied)
    assert contents(copied) == before
    decompose(copied, label="Other", **PAPER)
    [agent] = copied.glob("earlier/*/agents/seed-1.safetensors")
    decompose(copied, agent=agent, **supplied)
    prune(copied)
    assert agent.exists()
    assert labels_in_earlier(copied) == ["PPO"]


def test_a_report_replaces_only_its_own_file(copied, tmp_path):
    def report(out, format="latex"):
        return command("report", copied, "--format", format, "--out", out)

    (table := tmp_path / "table.tex").touch()
    assert report(table, "csv").exit_code == report(table).exit_code == 0
    assert "tabular" in table.read_text()
    table.write_text(table.read_text() + "% Checked.")
    (tmp_path / "link").symlink_to(table)
    before = contents(tmp_path)
    for out in (
        table,
        tmp_path / "link",
        *(copied / n for n in ("result.json", "log.json")),
        copied,
    ):
        refused = report(out)
        assert (refused.exit_code, "Choose another --out" in refused.stderr) == (2, True)
    assert contents(tmp_path) == before


def test_a_redrawn_study_writes_nothing_over_a_users_table(tmp_path):
    stored = Path(regret.studies.__file__).with_name("results") / "worked-examples"
    redraw = ("study", "worked-examples", "--from", stored, "--out", tmp_path)
    assert command(*redraw).exit_code == command(*redraw).exit_code == 0
    first, *_, last = sorted(tmp_path.glob("*.*[dv]"))
    first.unlink()
    last.write_text("Mine")
    assert "has been edited" in command(*redraw).stderr
    assert (first.exists(), last.read_text()) == (False, "Mine")


def test_no_file_holds_a_path_of_this_machine(finished, tmp_path, monkeypatch):
    (private := tmp_path / "private project").mkdir()
    for seed in (0, 1):
        (private / str(seed)).mkdir()
        shutil.copy(finished / f"agents/seed-{seed}.safetensors", private / f"{seed}/a.safetensors")
    env, out = f"{shutil.copy(TOYS, private)}:Signs", private / "run"
    monkeypatch.chdir(private)
    options = "--head-steps 8 --episodes 2 --learner ppo:envs=2,rollout=4 --protocol paper"
    line = ["sweep", "--agent", private / "*/a.safetensors", "--env", env, "--out", out]
    line += f"--shift noise --severities 1 --optimal 5 --workers 1 --tensorboard {options}".split()
    monkeypatch.setattr("sys.argv", ["regret", *map(str, line)])
    assert command(*line).exit_code == 0
    [row] = json.loads((out / "result.json").read_text())["rows"]
    assert [seed["checkpoint"] for seed in row["seeds"]] == ["0/a.safetensors", "1/a.safetensors"]
    assert row["settings"]["train"] == "toys.py:Signs"
    monkeypatch.chdir(private.rename(moved := tmp_path / "moved").parent)
    assert command("export", moved / "run", "--seed=1", "--out", moved / "run/a.pt2").exit_code == 0
    for path in (tmp_path, Path(regret.__file__).parent, Path(pytest.__file__).parents[1]):
        assert holding(moved / "run", os.fsencode(path)) == []


def test_only_paths_are_cut_down(tmp_path):
    (folder := tmp_path / "my runs" / "é").mkdir(parents=True)
    assert without_paths({"a": [f"Env(map={folder}/a b.txt) in '{folder}/', 3"]}) == {
        "a": ["Env(map=a b.txt) in 'é/', 3"]
    }
    for text in ("ALE/Pong-v5", "a / b", "runs/tmp/a", "../tmp/a", "tcp://127.0.0.1:1/x", "/"):
        assert without_paths(text) == text
