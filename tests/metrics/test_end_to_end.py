"""Metric learning as a user meets it: through the command line and the public functions."""

import json
from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from metrics.toys import TINY, Targets, stacked_dots, task_of
from typer.testing import CliRunner

import regret
from regret._cli import app
from regret._values.denoising import denoising_factor
from regret.envs._noise import GaussianDimensions
from regret.objectives import Objective, euclidean_distance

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
