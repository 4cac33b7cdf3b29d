"""Studies, and reports on real run folders."""

import csv
import io
import json

import pytest
from runs.helpers import DECOMPOSE, command, contents, decompose, jobs_run
from runs.toys import TINY, Signs

import regret
from regret._learning.by_hand.sac import ByHand

LABELS = ["<b>a&b</b>", "=1+1"]
SCRIPT = f"""
import regret
from runs.toys import TINY, Signs, flipped

STUDY = regret.Study(
    Signs,
    {{"50%_x": flipped, "noisy": {{"test_shift": "noise:std=1"}}}},
    agents={{{LABELS[0]!r}: {{}}, {LABELS[1]!r}: {{"recognition": "mico"}}}},
    **TINY,
)
"""
WITH_A_TABLE = """
import regret
from regret._report import Table
from runs.toys import TINY, Signs, flipped

class Counting(regret.Study):
    def _exhibits(self, results):
        return {"count": Table(["Rows"], [[len(results)]], "Rows counted")}

STUDY = Counting(Signs, flipped, out=%r, **TINY)
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The arguments of a finished `regret study`, its folder and its rows."""
    script = tmp_path_factory.mktemp("études") / "mon étude.py"
    script.write_text(SCRIPT)
    out = script.with_name("run")
    arguments = ["study", script, "--out", out, "--seeds=1"]
    return arguments, out, json.loads(command(*arguments, "--json").stdout)["rows"]


def test_a_study_has_a_row_for_each_pair_and_trains_each_agent_once(study, undisturbed):
    _, out, rows = study
    pairs = [(agent, test) for agent in LABELS for test in ("50%_x", "noisy")]
    assert [(row["agent"], row["test"]) for row in rows] == pairs
    assert rows[0]["seeds"] == undisturbed.to_dict()["seeds"][:1]
    assert len([job for job in jobs_run(out, "Train") if "head" not in job]) == 2
    frame = regret.load_result(out).to_frame()
    assert list(zip(frame["agent"], frame["test"], strict=True)) == pairs
    assert list(frame["GR"]) == [row["seeds"][0]["GR"] for row in rows]


def test_each_row_is_a_folder_that_opens_alone(study):
    _, out, rows = study
    for row, loaded in zip(rows, regret.load_result(out), strict=True):
        assert regret.load_result(out / row["folder"]).to_dict() == row
        assert loaded.retrained_agent().decision is not None


def test_labels_stay_text_in_what_a_study_writes(study):
    _, out, _ = study
    page = (out / "report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;a&amp;b&lt;/b&gt;" in page
    lines = csv.DictReader(io.StringIO((out / "seeds.csv").read_text()))
    assert {line["agent"] for line in lines} == {"<b>a&b</b>", "'=1+1"}
    assert r"=1+1, 50\%\_x &" in command("report", out, "--format=latex").stdout


def test_a_dry_run_lists_what_is_left_and_writes_nothing(study):
    arguments, out, _ = study
    before = contents(out)
    planned = json.loads(command(*arguments, "--seeds=2", "--dry-run", "--json").stdout)
    assert {(job["seed"], job["done"]) for job in planned["jobs"]} == {(0, True), (1, False)}
    trainings = [job for job in planned["jobs"] if "the paper head" in job["job"]]
    assert [job["seconds"] > 0 for job in trainings] == [not job["done"] for job in trainings]
    done = sum(job["done"] for job in planned["jobs"])
    assert f"0 of {done} jobs to run" in command(*arguments, "--dry-run").stdout
    assert 0 < planned["least_seconds"] <= planned["seconds"]
    assert contents(out) == before


def test_a_dry_run_does_not_train_to_the_end():
    jobs = regret.Study(Signs, **TINY).dry_run(steps="1G", seeds=1, protocol="paper")
    assert jobs.set_index("job").loc["Train PPO in Signs", "seconds"] > 1000


def test_a_dry_run_times_sac_s_updates_and_not_its_warm_up(monkeypatch):
    learners, update = set(), ByHand.update
    monkeypatch.setattr(ByHand, "update", lambda self, n: (learners.add(self), update(self, n)))
    few = {"seeds": 1, "episodes": 2, "protocol": "paper", "optimal": 0}
    regret.Study("Pendulum-v1", learner="sac:warm_up=1000000", **few).dry_run()
    assert len(learners) == 2  # The agent's and the head's.


def test_a_job_that_breaks_in_a_dry_run_gets_a_message(faults, tmp_path):
    (faults / "raise-0").touch()
    broken = command(*DECOMPOSE, "--dry-run", "--out", tmp_path / "run")
    assert broken.exit_code == 1
    assert "the simulator broke" in broken.stderr


def test_a_study_keeps_its_own_folder_and_writes_its_own_tables(copied, tmp_path):
    (script := tmp_path / "mine.py").write_text(WITH_A_TABLE % str(copied))
    assert "Rows counted" in command("study", script, "--tensorboard").stdout
    assert jobs_run(copied) == []
    assert (copied / "count.csv").read_text() == "Rows\n1\n"
    assert "Rows counted" in (copied / "report.html").read_text()
    assert len([*copied.glob("tensorboard/*/*/events.*")]) == 3


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "declares no study"),
        ("import regret\na, b = regret.Study('A'), regret.Study('B')", "mine.py:a"),
        ("import regret\nSTUDY = regret.Study('A', sedes=3)", "Did you mean seeds"),
        ("import regret\nSTUDY = regret.Study('A', agents=[{'sedes': 3}])", "Did you mean seeds"),
        ("import regret\nSTUDY = regret.Study('A', agents=[])", "is empty"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_study_gets_a_message(source, message, tmp_path):
    (script := tmp_path / "mine.py").write_text(source)
    refused = command("study", script, "--out", tmp_path / "run")
    assert refused.exit_code == 2
    assert message in refused.stderr
    assert not (tmp_path / "run").exists()


def test_runs_with_one_label_are_told_apart_by_their_folders(finished, copied):
    lines = csv.DictReader(io.StringIO(command("report", finished, copied, "--format=csv").stdout))
    assert [line["label"] for line in lines] == ["PPO (première course)", "PPO (run)"]


def test_runs_with_one_label_are_told_apart_by_their_shifts_first(tmp_path):
    for shift in ("affine", "noise"):
        decompose(tmp_path / shift, test=None, test_shift=shift, seeds=1)
    table = command("report", tmp_path / "affine", tmp_path / "noise", "--format=csv").stdout
    labels = [line["label"] for line in csv.DictReader(io.StringIO(table))]
    assert labels == ["PPO, Signs + affine", "PPO, Signs + noise"]


@pytest.mark.parametrize(
    ("name", "start"), [("t.tex", b"% Needs"), ("t.md", b"## PPO"), ("t.PDF", b"%PDF")]
)
def test_the_ending_of_out_chooses_the_format(finished, tmp_path, name, start):
    command("report", finished, "--out", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_report_goes_to_a_file_or_a_folder(finished, tmp_path):
    text = command("report", finished).stdout
    assert [line for line in text.splitlines() if line != line.rstrip()] == []
    command("report", finished, "--out", tmp_path / "é" / "report.txt")
    assert (tmp_path / "é" / "report.txt").read_text() == text
    command("report", finished, "--format=pdf", "--out", tmp_path / "split.pdf")
    assert (tmp_path / "split.pdf").read_bytes().startswith(b"%PDF")
    refused = command("report", finished, "--out", tmp_path)
    assert (refused.exit_code, "another --out" in refused.stderr) == (2, True)
