"""Every later release must open the folders in format-1/ and format-2/. Never write them anew.

They were written by the releases of those formats, and `acted.json` holds what each head gave
there. Format 2's `jobs/` are left out, as are the tables of the folders that only add a head.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from runs.helpers import DECOMPOSE, command
from runs.stored import Homing, supplied

import regret
from regret._base.storage import read_record
from regret._report import FORMATS

HERE = Path(__file__).parent
FOLDER = HERE / "format-1"
WHOLE = ["format-1", "format-2/trained", "format-2/sweep"]
ACTED = json.loads((HERE / "acted.json").read_text())
SEARCHES = "paper effects realign decode invert imitate relabel refine fresh exact off-policy"


def own_agent(name):
    """The agent that was supplied to this run, if any."""
    kind = name.split("/")[1].rpartition("-")[2]
    return supplied(kind == "discrete") if kind in ("box", "discrete") else None


def rebuilt(name):
    agent = own_agent(name)
    return regret.load_agent(agent, head=HERE / name) if agent else regret.load_agent(HERE / name)


def test_every_stored_head_is_checked_and_every_search_has_one():
    heads = [path.relative_to(HERE).as_posix() for path in HERE.glob("format-*/**/heads/*")]
    assert sorted(heads) == sorted(ACTED)
    winners = {read_record(HERE / name).facts["head"]["candidate"] for name in heads}
    assert winners >= set(SEARCHES.split())


@pytest.mark.parametrize("name", ACTED)
def test_a_head_acts_as_it_did(name):
    with torch.no_grad():
        outputs = rebuilt(name)(torch.tensor(ACTED[name]["observations"]))
    np.testing.assert_allclose(outputs, ACTED[name]["outputs"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", [name for name in ACTED if own_agent(name)])
def test_a_head_for_a_supplied_agent_earns_the_stated_return(name):
    folder = (HERE / name).parents[1]
    shifted = "actions" if folder.name.startswith(("effects", "relabel")) else "view"
    arguments = {"buttons": folder.name.endswith("discrete"), "shifted": shifted}
    returns = regret.evaluate(
        rebuilt(name), Homing, env_arg=arguments, episodes=8, actions="greedy"
    )
    stated = regret.load_result(folder).summary["V_retrained"]["mean"]
    assert returns.mean() == pytest.approx(stated, abs=1e-3)


def test_every_result_opens():
    for file in [FOLDER / "result.json", *HERE.glob("format-2/**/result.json")]:
        result, stored = regret.load_result(file.parent), json.loads(file.read_text())
        rows = stored.get("rows", [stored])
        assert result.to_dict().get("rows", [result.to_dict()]) == rows
        assert len(result.to_frame()) == sum(len(row["seeds"]) for row in rows)
        assert rows[0]["verdict"] in result.table()


@pytest.mark.parametrize("folder", WHOLE[:2])
@pytest.mark.parametrize("format", FORMATS)
def test_it_gives_every_report(folder, format):
    report = command("report", HERE / folder, "--format", format).stdout
    assert regret.load_result(HERE / folder).verdict in report
    assert ("What the agent sees" in report) == (format == "html")


@pytest.mark.parametrize("folder", WHOLE[:2])
def test_its_networks_earn_the_returns_that_it_states(folder):
    result = regret.load_result(HERE / folder)
    for row in result.to_dict()["seeds"]:
        agent = regret.load_agent(HERE / folder / f"agents/seed-{row['seed']}.safetensors")
        for network, key in (
            (agent, "V_test"),
            (result.retrained_agent(row["seed"]), "V_retrained"),
        ):
            returns = regret.evaluate(
                network, "CartPole-v1", shift="noise:std=0.5", episodes=4, seed=row["seed"]
            )
            assert returns.mean() == row[key]


@pytest.mark.filterwarnings("ignore:The file acts greedily")
@pytest.mark.parametrize(
    "folder",
    ["format-1", "format-2/trained", "format-2/refine-on-decode-box", "format-2/effects-discrete"],
)
def test_its_head_exports(folder, tmp_path):
    name = f"{folder}/heads/seed-0.safetensors"
    given = {"env": "CartPole-v1"} if folder == "format-1" else {"agent": own_agent(name)}
    program = torch.export.load(regret.export(HERE / folder, tmp_path / "a.pt2", **given)).module()
    actions, outputs = program(torch.tensor(ACTED[name]["observations"])), ACTED[name]["outputs"]
    greedy = np.clip(outputs, -1, 1) if folder.endswith("box") else np.argmax(outputs, -1)
    np.testing.assert_allclose(actions, greedy, atol=1e-3)


def test_each_job_of_format_1_passes_its_checksum():
    records = [read_record(path) for path in (FOLDER / "jobs").iterdir()]
    assert sum("curve" in record.facts for record in records) == 6


@pytest.mark.parametrize("folder", WHOLE)
def test_a_new_command_may_use_it_and_keeps_its_result(folder, tmp_path):
    out = shutil.copytree(old := HERE / folder, tmp_path / "run")
    assert command(*DECOMPOSE, "--seeds=1", "--protocol=paper", "--out", out).exit_code == 0
    [earlier] = (out / "earlier").iterdir()
    for pattern in ("result.json", "episodes.csv", "seed-*.safetensors"):
        for file in old.rglob(pattern):
            assert (earlier / file.relative_to(old)).read_bytes() == file.read_bytes()
    assert len(json.loads((out / "log.json").read_text())["runs"]) == 2
