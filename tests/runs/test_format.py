"""Every later release must open the folder in format-1/. Never write it anew."""

import json
import shutil
from pathlib import Path

import pytest
from runs.helpers import DECOMPOSE, command

import regret
from regret._base.storage import read_record
from regret._report import FORMATS

FOLDER = Path(__file__).with_name("format-1")


def test_its_result_opens():
    result = regret.load_result(FOLDER)
    assert result.to_dict() == json.loads((FOLDER / "result.json").read_text())
    assert list(result.to_frame()["seed"]) == [0, 1]


@pytest.mark.parametrize("format", FORMATS)
def test_it_gives_every_report(format):
    report = command("report", FOLDER, "--format", format).stdout
    assert regret.load_result(FOLDER).verdict in report
    assert ("What the agent sees" in report) == (format == "html")


def test_its_networks_earn_the_returns_that_it_states():
    result = regret.load_result(FOLDER)
    for row in result.to_dict()["seeds"]:
        agent = regret.load_agent(FOLDER / f"agents/seed-{row['seed']}.safetensors")
        for network, key in (
            (agent, "V_test"),
            (result.retrained_agent(row["seed"]), "V_retrained"),
        ):
            returns = regret.evaluate(
                network, "CartPole-v1", shift="noise:std=0.5", episodes=4, seed=row["seed"]
            )
            assert returns.mean() == row[key]


def test_each_of_its_jobs_passes_its_checksum():
    records = [read_record(path) for path in (FOLDER / "jobs").iterdir()]
    assert sum("curve" in record.facts for record in records) == 6


def test_a_new_command_may_use_it_and_keeps_its_result(tmp_path):
    out = shutil.copytree(FOLDER, tmp_path / "run")
    assert command(*DECOMPOSE, "--seeds=1", "--out", out).exit_code == 0
    [earlier] = (out / "earlier").iterdir()
    for name in ("result.json", "episodes.csv", "agents/seed-1.safetensors"):
        assert (earlier / name).read_bytes() == (FOLDER / name).read_bytes()
    assert len(json.loads((out / "log.json").read_text())["runs"]) == 2
