import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

import regret

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def benchmark(name):
    return runpy.run_path(str(EXAMPLES / "benchmarks" / f"{name}.py"))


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


def test_a_memory_of_four_cards_holds_popgyms_answer():
    pytest.importorskip("popgym")
    encoder = benchmark("popgym_memory")["LastCards"](4)
    agent = regret.Agent(encoder, lambda cards: cards[:, -4:])
    returns = regret.evaluate(agent, "popgym-RepeatPreviousEasy-v0", episodes=2, actions="greedy")
    assert returns == pytest.approx([1, 1])


@pytest.mark.parametrize(
    "name", ["ale_modes", "distracting_cartpole", "hackatari_pong", "highway_traffic"]
)
def test_a_slow_benchmarks_study_is_declared_without_running(name):
    assert isinstance(benchmark(name)["STUDY"], regret.Study)


@pytest.mark.parametrize(
    ("name", "module", "rows"),
    [
        ("babyai_distractors", "minigrid", 1),
        ("cartpole_contexts", "gymnasium", 2),
        ("fetch_reach", "gymnasium_robotics", 1),
        ("minatar_breakout", "minatar", 1),
        ("popgym_memory", "popgym", 3),
    ],
)
def test_a_benchmarks_study_passes_the_checks_before_training(name, module, rows):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed.")
    assert len(benchmark(name)["STUDY"]._rows({})[0]) == rows
