import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_an_encoder_that_drops_the_useful_input_ranks_last():
    keeps, drops = run("own_encoder")["results"]
    assert drops.to_dict()["agent"] == "drops the first number"
    assert keeps.summary["R_rec"]["mean"] < 0.1
    assert 0.4 < drops.summary["R_rec"]["mean"] < 0.6


def test_negated_observations_are_the_heads_fault():
    summary = run("sb3_agent")["result"].summary
    assert summary["GR_rec"]["mean"] < 0.2
    assert summary["GR_dec"]["mean"] > 0.8


def test_hiding_a_misleading_hint_removes_the_regret():
    misled, sheltered = run("own_environment")["results"]
    assert misled.summary["GR_dec"]["mean"] > 0.5
    assert sheltered.summary["GR"]["mean"] < 0.2
