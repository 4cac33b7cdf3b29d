"""Metric learning as a user meets it: through the command line and the public functions."""

import json
from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from metrics.toys import TINY, Targets, stacked_dots, task_of
from scipy import stats
from typer.testing import CliRunner

import regret
from regret._cli import app
from regret._cli.studies import find_study
from regret._values.denoising import denoising_factor
from regret.envs import _control
from regret.envs._noise import GaussianDimensions
from regret.objectives import Objective, euclidean_distance
from regret.objectives._resolve import resolve
from regret.studies import metric_ablation, metric_benchmark, metric_isolated
from regret.studies._metric_exhibits import _ranked

SMALL = {"seeds": 1, "steps": 24, "head_steps": 16, "episodes": 2, "workers": 1, "learner": TINY}
SCALE = {"optimal": 0, "worst": -14, "protocol": "paper"}
NOISE = "gaussian-dimensions:dimensions=2"


def command(line, *more):
    return CliRunner().invoke(app, [*line.split(), *map(str, more), "--json"])


def test_a_saved_sac_agent_has_the_denoising_factors_of_its_result(tmp_path):
    split = command(
        f"decompose --train Pendulum-v1 --train-arg max_episode_steps=5 --train-shift {NOISE} "
        f"--test-shift {NOISE},std=3 --recognition dbc-normed --optimal 0 --worst -80 --seeds 1 "
        "--learner sac:envs=2,warm_up=8,batch=8 --steps 16 --head-steps 8 --episodes 2 "
        "--actions greedy --workers 1 --out",
        tmp_path,
    )
    (seed,) = json.loads(split.stdout)["seeds"]
    assert seed["GR"] == pytest.approx(seed["GR_rec"] + seed["GR_dec"])
    measured = command(
        f"denoising --env Pendulum-v1 --env-arg max_episode_steps=5 --shift {NOISE} "
        f"--test-shift {NOISE},std=3 --actions greedy --agent",
        tmp_path / "agents" / "seed-0.safetensors",
    )
    factors = json.loads(measured.stdout)
    assert (factors["DF"], factors["DF_ood"]) == pytest.approx((seed["DF"], seed["DF_ood"]))
    assert factors["DF_ood"] < factors["DF"]


def test_a_user_s_metric_changes_what_ppo_learns():
    def curve(objective):
        options = SMALL | SCALE | {"learner": regret.PPO(envs=2, rollout=8, epochs=1), "steps": 64}
        return regret.decompose(Targets, recognition=objective, **options).to_dict()["curves"][0]

    assert curve(Objective(distance=euclidean_distance)) != curve("none")


def test_isolated_encoders_get_a_recognition_regret_from_pictures():
    results = regret.decompose(
        stacked_dots,
        train_shift="gaussian-background",
        isolated=["critic-loss", "mico"],
        **SMALL | SCALE | {"learner": replace(TINY, updates_per_step=0.1)},
    )
    runs = results.to_frame()
    assert list(runs["agent"]) == ["critic-loss (isolated)", "mico (isolated)"]
    assert runs["R_rec"].between(0, 1).all()
    assert runs["DF"].nunique() == 2


def test_an_isolated_encoder_is_denoised_on_its_agents_episodes(tmp_path):
    pendulum = {"train_arg": {"max_episode_steps": 5}, "train_shift": NOISE, "actions": "greedy"}
    run = partial(regret.decompose, "Pendulum-v1", **pendulum, **SMALL, optimal=0, worst=-80)
    run(out=tmp_path)
    agent, isolated = (
        regret.load_agent(tmp_path / "agents/seed-0.safetensors"),
        run(isolated="mico"),
    )
    task = task_of(partial(gym.make, "Pendulum-v1", 5), partial(GaussianDimensions, dimensions=2))
    encoder = regret.Agent(isolated.retrained_agent().recognition)
    on_its_episodes = denoising_factor(encoder, task, actor=agent)
    assert isolated.summary["DF"]["mean"] == on_its_episodes != denoising_factor(encoder, task)


@pytest.mark.usefixtures("renderer")
def test_an_empty_background_folder_is_a_mistake_in_the_input(tmp_path):
    done = command(
        "decompose --train dmc/cartpole-balance-pixels --train-shift",
        f"video-background:folder={tmp_path}",
        "--out",
        tmp_path / "run",
    )
    assert done.exit_code == 2
    assert "holds no pictures or videos" in " ".join(done.stderr.split())


def test_the_exact_metric_of_a_named_environment():
    metric = regret.exact_metric("FrozenLake-v1", "mico", transition_weight=0.5)
    bisimulation = regret.exact_metric("FrozenLake-v1", transition_weight=0.5)
    assert np.diag(metric.distances).max() > 0 == np.diag(bisimulation.distances).max()
    assert metric.agreement(lambda cells: cells.reshape(-1, 1)).spearman > 0
    with pytest.raises(regret.InputError, match="CartPole-v1 has no exact metric"):
        regret.exact_metric("CartPole-v1")


def test_the_paper_preset_has_the_case_study_s_noise_and_layernorm_rows():
    ablation = metric_ablation._declare("paper")
    agents = dict(ablation._agents)
    assert {test["train_shift"] for _, test in ablation._tests} == {
        "gaussian-dimensions:dimensions=32,std=8"
    }
    for method in ("SAC", "DeepMDP", "DBC", "DBC-normed", "MICo", "RAP"):
        objective = resolve(agents[f"{method} with LayerNorm, projected"]["recognition"])
        assert objective.normalisation.startswith("layernorm")


@pytest.mark.usefixtures("dm_control")
def test_the_paper_preset_has_twenty_tasks_that_exist():
    tests = metric_benchmark._declare("paper")._tests
    assert len({_control.find(test["train"]).args for _, test in tests}) == 20


def test_a_study_writes_its_tables_and_figures(tmp_path):
    # The toy stands in for DeepMind Control, which is slow to load.
    study = find_study("metric-ablation")
    rows = study.run(train=Targets, out=tmp_path, **SMALL | SCALE | {"steps": 10, "head_steps": 2})
    assert len((tmp_path / "ablation.csv").read_text().splitlines()) == len(rows) + 1 == 12
    assert {"ablation.md", "ablation.tex", "effects.png"} <= {f.name for f in tmp_path.iterdir()}
    assert len(metric_benchmark._exhibits(rows)["benchmark"].rows) == 11
    assert len(metric_isolated._exhibits(rows)["correlation"].rows) == 1


def test_a_rank_correlation_s_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    truth = 6 / np.pi * np.arcsin(0.6 / 2)  # Of two normals that correlate by 0.6.
    for sample in rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (600, 21)):
        cell = _ranked(stats.spearmanr(*sample.T).statistic, 21).replace("\N{MINUS SIGN}", "-")
        low, high = json.loads(cell[cell.index("[") :])
        covered.append(low <= truth <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
