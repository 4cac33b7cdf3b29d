import csv
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import scipy
import torch
from readers.helpers import ZOO
from typer.testing import CliRunner

import regret
from regret._cli import app
from regret._method.planning.plan import plans
from regret._method.planning.probed import EnvCache
from regret.envs import OnePointPong
from regret.studies import _open_loop as open_loop
from regret.studies import _similarity as similarity
from regret.studies import (
    figure3,
    figure3_causes,
    table1,
    table2,
    table2_causes,
    table3,
    width,
    zoo_calibration,
)
from regret.studies._over_seeds import agreement, agreement_interval

RESULTS = Path(__file__).parents[2] / "studies/results"
TINY = {"preset": "quick", "seeds": 1, "steps": 64, "head_steps": 64, "episodes": 2, "workers": 1}
TINY |= {"protocol": "paper", "learner": "ppo:envs=2,rollout=32,epochs=1,minibatches=1"}


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def cells(path, number=float):
    def read(cell):
        try:
            return number(float(cell))
        except ValueError:
            return cell

    return [{column: read(cell) for column, cell in row.items()} for row in rows(path)]


@pytest.mark.parametrize(("door", "best"), [("north", 0.910), ("center", 0.928), ("south", 0.919)])
def test_the_routes_behind_the_matrices_are_the_shortest(door, best):
    env = gym.make("regret/KeyDoorTrain-v0", pairs=[("red", door)])
    env.reset(seed=0)
    assert sum(env.step(action)[1] for action in similarity.SOLUTIONS[door]) == pytest.approx(best)


def test_a_hidden_feature_leaves_no_distance():
    def matrix(prefilter, distances):
        encoder = regret.Agent(torch.nn.Flatten(), prefilter=prefilter)
        return similarity.matrices([encoder], distances)["all"]

    colours, doors = (np.equal.outer(part, part) for part in np.array(similarity.MAZES).T)
    assert np.array_equal(matrix("HideColors", similarity.while_solving) == 0, doors)
    assert np.array_equal(matrix("HideDoor", similarity.at_the_start) == 0, colours)
    assert np.array_equal(matrix("Identity", similarity.while_solving) == 0, colours & doors)


def test_one_list_of_actions_wins_from_every_unseen_start():
    games = (OnePointPong(null_actions=(late, late)) for late in range(1, 22))
    assert [open_loop.play(game)[2] for game in games] == [1] * 21


def test_a_head_is_taught_the_shot_only_on_features_that_tell_the_time():
    def regret_on(encoder):
        clock = regret.Agent(encoder, prefilter="JustCounter").recognition
        return open_loop.taught_regret(clock, "small", episodes=8, seed=0)

    assert regret_on(lambda seen: seen[:, -1, ::9].flatten(1)) == 0
    assert regret_on(lambda seen: 0 * seen[:, -1, 0]) > 0.5


def test_the_taller_counter_shows_five_times_the_counter_and_nothing_else_new():
    game = OnePointPong()
    game.reset(seed=0)
    seen = torch.as_tensor(np.array([game.step(0)[0] for _ in range(10)]))
    taller = table2_causes.TallCounter()(seen)
    assert torch.equal(taller[:, :, 8:], seen)
    lit = (taller[:, -2, :10] > 0).sum((1, 2))
    assert lit.tolist() == list(range(5, 55, 5))
    assert not taller[:, 1::2, :8].any()


def test_table1_sets_our_figures_beside_the_published_ones(tmp_path):
    results = table1.STUDY.run(out=tmp_path, **TINY)
    published, ours = rows(tmp_path / "table1.csv")[:2]
    assert (published["Source"], published["GR"]) == ("published", "0.911 (0.171)")
    assert ours["GR_rec"] == f"{results[0].summary['GR_rec_paper']['mean']:.3f} (0.000)"
    assert {"table1.md", "intervals.md", "spread.pdf", "table1.tex", "similarity-solving.pdf"} <= {
        file.name for file in tmp_path.iterdir()
    }


@pytest.mark.parametrize(
    "name", [file.parent.name for file in sorted(RESULTS.glob("*/result.json"))]
)
@pytest.mark.usefixtures("unrendered")
def test_the_committed_tables_follow_from_the_committed_results(name, tmp_path):
    line = ["study", name, "--from", str(RESULTS / name), "--out", str(tmp_path)]
    done = CliRunner().invoke(app, line)
    assert done.exit_code == 0, done.stderr
    drawn = {table.name: cells(table) for table in tmp_path.glob("*.csv")}
    # Unrounded numbers differ in their last digits between processors.
    nearly = partial(pytest.approx, rel=1e-9, nan_ok=True)
    committed = {table.name: cells(table, nearly) for table in (RESULTS / name).glob("*.csv")}
    committed.pop("seeds.csv", None)
    assert drawn
    assert drawn == committed


def test_measuring_the_zoo_without_its_agents_says_where_to_get_them(tmp_path, monkeypatch):
    monkeypatch.setenv("RL_ZOO", str(tmp_path))
    with pytest.raises(regret.InputError, match=r"lacks ppo/MountainCar-v0_1\. Clone github"):
        zoo_calibration.STUDY.run(out=tmp_path / "run")


@pytest.mark.skipif(not ZOO.is_dir(), reason="The third-party agents are not part of the project.")
def test_every_agent_of_the_zoo_calibration_takes_its_options(monkeypatch):
    monkeypatch.setenv("RL_ZOO", str(ZOO))
    planned = zoo_calibration.STUDY._declared({})._rows({})[0]
    assert sum(not row.plan.greedy for row in planned) == 22  # PPO and SAC, searched in two ways.


def test_the_paper_s_protocol_sets_aside_a_study_s_own_searches():
    planned = table2.STUDY._declared({})._rows({"protocol": "paper", "seeds": 1})[0]
    assert {row.plan.options.search for row in planned} == {()}


@pytest.mark.parametrize(
    ("more", "said"), [([], "other results than this study's"), (["--seeds=2"], "trains nothing")]
)
def test_tables_are_not_drawn_from_other_results(more, said, tmp_path):
    other = Path(__file__).parents[1] / "runs/format-1"
    line = ["study", "table1", "--from", str(other), "--out", str(tmp_path), *more]
    done = CliRunner().invoke(app, line)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert said in " ".join(done.stderr.split())


def test_draws_of_five_seeds_follow_the_hypergeometric_law():
    # Three seeds in ten blame the encoder. Only five alike are beyond their interval.
    rec = np.array([1.0] * 3 + [0.0] * 7)
    assert agreement(rec, 1 - rec, "over-specific", 0.1) == pytest.approx((11 / 12, 1 / 12), 0.04)
    assert agreement(rec, 1 - rec, "under-specific", 0.1) == pytest.approx((1 / 12, 0), 0.04)
    assert list(agreement(rec / 50, 0 * rec, "generalizes", 0.1)) == [1, 1]
    assert list(agreement(rec / 50, 0 * rec, "under-specific", 0.1)) == [0, 0]


def test_a_share_of_draws_is_as_uncertain_as_the_seeds_that_it_comes_from():
    # Half of 30 seeds blame the encoder, and so in 95% of resamples 10 to 20 do.
    rec = np.arange(30.0) % 2
    by_means = agreement_interval(rec, 1 - rec, "over-specific", 0.1)[:, 0]
    assert by_means == pytest.approx(scipy.stats.hypergeom.cdf(2, 30, [20, 10], 5), abs=0.05)


@pytest.mark.parametrize(
    ("study", "table", "count"),
    [
        (table2, "unseen-starts", 8),
        (table2_causes, "causes", 3),
        (figure3, "regrets", 8),
        (figure3_causes, "pong", 2),
        (width, "widths", 3),
    ],
)
@pytest.mark.usefixtures("unrendered")
def test_a_study_writes_its_table(study, table, count, tmp_path):
    short = {"train_arg": {"max_episode_steps": 12}} if study is not width else {}
    study.STUDY.run(out=tmp_path, **TINY, **short)
    assert len(rows(tmp_path / f"{table}.csv")) == count


def test_table3_has_the_published_budget_and_both_hidden_doors():
    planned = [row.plan for row in table3.STUDY._rows({"preset": "paper"})[0]]
    assert [plan.entry.label for plan in planned][3::2] == ["HideDoor", "HideDoor, released"]
    budgets = {(p.preset.steps, p.preset.head_steps, len(p.options.run_seeds)) for p in planned}
    assert budgets == {(3_200_000, 3_200_000, 5)}


@pytest.mark.parametrize(
    ("env", "shape", "steps"),
    [("PongTrain", (4, 164, 82), 3_200_000), ("PongFull", (4, 80, 80), 6_400_000)],
)
def test_pongs_paper_preset_is_the_published_one(env, shape, steps):
    (plan,) = plans({"train": env, "preset": "paper", "seeds": 1}, EnvCache())
    assert plan.train.probe.observations.shape[1:] == shape
    assert plan.preset.network == regret.Network(encoder="nature", width=512, head=(64, 64))
    assert (plan.preset.steps, plan.preset.learner) == (steps, regret.PPO(schedule="kl"))


@pytest.mark.parametrize(
    "options",
    [{"train": "PongTrain"}, {"train": "PongFull", "train_arg": {"max_episode_steps": 20}}],
)
def test_pongs_paper_preset_runs_for_a_few_updates(options):
    few = {"preset": "paper", "learner": "ppo:envs=2,rollout=8,epochs=1", "steps": 32}
    result = regret.decompose(**options | TINY | few | {"head_steps": 32}).to_dict()
    assert result["settings"]["features"] == 512
    assert {curve["steps"][-1] for curve in result["curves"]} == {32}
