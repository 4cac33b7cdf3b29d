import json
import subprocess
import sys
from pathlib import Path

import pytest

import regret

QUICK = "--preset quick --seeds 1 --steps 512 --head-steps 512 --json"
OWN_PACKAGE = """
import gymnasium as gym

def plain():
    return gym.make("Pendulum-v1", max_episode_steps=20)

def negated():
    return gym.wrappers.TransformObservation(plain(), lambda seen: -seen, None)

def no_speed(observations):
    return observations[:, :2]
"""


def result_of(outcome):
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


def test_help_has_examples_and_does_not_import_torch():
    line = [sys.executable, "-X", "importtime", "-m", "regret", "decompose", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "regret decompose --train KeyDoorTrain" in done.stdout
    assert " torch\n" not in done.stderr


def test_list_names_what_the_options_take(command):
    names = result_of(command("list --json"))
    assert {"KeyDoorTrain", "PongTrain"} <= names["environments"].keys()
    assert {"Identity", "HideColors", "HideDoor", "Blind", "OneHot"} <= names["prefilters"].keys()
    assert {"table1", "calibration", "metric-maze"} <= names["studies"].keys()


def test_the_json_is_the_stored_result_and_pythons(command):
    found = result_of(command(f"decompose --train keydoortrain --test KeyDoorTest {QUICK} --out a"))
    (seed,) = found["seeds"]
    assert found == json.loads(Path("a/result.json").read_text())
    assert found["format"] == 3
    assert seed["GR"] == pytest.approx(seed["GR_rec"] + seed["GR_dec"])
    assert seed["GR"] == pytest.approx((0.919 - seed["V_test"]) / 0.919)
    assert seed["GE"] == pytest.approx((seed["V_train"] - seed["V_test"]) / 0.919)
    budgets = {"preset": "quick", "seeds": 1, "steps": 512, "head_steps": 512}
    assert regret.decompose("KeyDoorTrain", "KeyDoorTest", **budgets).to_dict()["seeds"] == [seed]


def test_a_users_envs_package_and_prefilter_with_a_trained_reference(command):
    Path("envs").mkdir()
    Path("envs/__init__.py").touch()
    Path("envs/mine.py").write_text(OWN_PACKAGE)
    names = "--train envs.mine:plain --test envs.mine:negated --prefilter envs.mine:no_speed"
    found = result_of(command(f"decompose {names} {QUICK}"))
    assert found["reference"]["source"] == "trained"
    assert found["settings"]["prefilter"] == ["envs.mine:no_speed"]
    assert found["seeds"][0]["V_test"] < 0


def test_without_a_test_environment_the_split_is_of_r(command):
    found = result_of(command(f"decompose --train MiniGrid-Empty-5x5-v0 {QUICK}"))
    (seed,) = found["seeds"]
    assert found["reference"]["value"] == pytest.approx(1 - 0.9 * 5 / 100)
    assert seed["R"] == pytest.approx(seed["R_rec"] + seed["R_dec"])
    assert seed.get("GR") is None


@pytest.mark.parametrize(
    ("test", "source"), [("--test-shift noise", "given"), ("--test CartPole-v1", "best seed")]
)
def test_optimal_serves_for_training_too_only_in_the_same_task(command, test, source):
    train = "--train CartPole-v1 --train-arg max_episode_steps=30 --network divisor=2"
    found = result_of(command(f"decompose {train} {test} --optimal 500 --episodes 2 {QUICK}"))
    assert found["train_reference"]["source"] == source
    assert not found["settings"]["network"]["scaler"]


def test_prune_deletes_earlier_results_and_keeps_the_latest(command):
    line = f"decompose --train KeyDoorTrain --protocol paper {QUICK} --out a"
    for threshold in (0.1, 0.2):
        result_of(command(f"{line} --threshold {threshold}"))
    assert "Freed 0 bytes in a." in command("prune a --keep 1").stderr
    assert len(list(Path("a/earlier").iterdir())) == 1
    assert command("prune a").exit_code == 0
    assert not list(Path("a").glob("earlier/*"))
    assert regret.load_result("a").to_dict()["settings"]["threshold"] == 0.2
