"""The agents and heads in a run folder load, and earn the returns that the result states."""

import json

import pytest
import torch
from runs.helpers import SAC, SHORT_PENDULUM, TOYS, command, decompose
from runs.toys import Signs, flipped
from torch import nn

import regret
from regret.objectives import Objective
from regret.prefilters import HideColors, OneHot

LAKE = {"desc": ["SF", "HG"], "max_episode_steps": 9}


def value(agent, env, seed=0, episodes=8, **options):
    return regret.evaluate(agent, env, episodes=episodes, seed=seed, **options).mean()


def test_each_seeds_agent_and_head_repeat_its_values(finished, undisturbed):
    for row in undisturbed.to_dict()["seeds"]:
        seed = row["seed"]
        agent, head = (finished / kind / f"seed-{seed}.safetensors" for kind in ("agents", "heads"))
        assert value(regret.load_agent(agent), Signs, seed) == row["V_train"]
        assert value(agent, flipped, seed) == row["V_test"]
        assert value(head, flipped, seed) == row["V_retrained"]
        assert value(agent, flipped, seed, head=head) == row["V_retrained"]
        assert value(undisturbed.retrained_agent(seed), flipped, seed) == row["V_retrained"]


@pytest.mark.parametrize(
    "options",
    [
        {"train": Signs, "recognition": Objective(normalisation="max-norm", transition_weight=0)},
        {"train": Signs, "recognition": "simsr", "random_actions": 0.3},
        {"train": Signs, "masking": 0.5, "search": "fresh"},
        {"train": "FrozenLake-v1", "optimal": 1, "sampled": True, "train_arg": LAKE},
        SHORT_PENDULUM,
        {**SHORT_PENDULUM, **SAC, "steps": 12, "head_steps": 12, "recognition": "mico"},
    ],
    ids=["normalised", "random", "masked", "discrete", "continuous", "sac"],
)
def test_any_kind_of_agent_is_rebuilt_from_its_file(options, tmp_path):
    options = {"test": None, "seeds": 1, "steps": 64, "head_steps": 64, "episodes": 2, **options}
    result = decompose(tmp_path, **options)
    [row] = result.to_dict()["seeds"]
    how = {"episodes": options["episodes"], "env_arg": options.get("train_arg")}
    for agent, key in (
        (tmp_path / "agents/seed-0.safetensors", "V_train"),
        (tmp_path / "heads/seed-0.safetensors", "V_retrained"),
        (result.retrained_agent(), "V_retrained"),
    ):
        assert value(agent, options["train"], **how) == pytest.approx(row[key])


def test_a_head_for_a_users_agent_needs_that_agent(tmp_path):
    torch.manual_seed(0)
    agent, other = (regret.Agent(nn.Linear(2, 3), nn.Linear(3, 2)) for _ in range(2))
    [row] = decompose(tmp_path, agent=agent, seeds=1).to_dict()["seeds"]
    head = tmp_path / "heads/seed-0.safetensors"
    assert value(agent, flipped, head=head) == row["V_retrained"]
    with pytest.raises(regret.InputError, match="another encoder"):
        regret.load_agent(other, head=head)
    with pytest.raises(regret.InputError, match="--head"):
        regret.load_agent(head)


def test_built_in_prefilters_come_back_with_the_agent(tmp_path):
    short = {"train_arg": {"max_episode_steps": 2}, "steps": 1, "head_steps": 1, "episodes": 2}
    given = {"prefilter": ["HideColors", OneHot()], "sampled": True, "protocol": "paper"}
    result = decompose(tmp_path, "KeyDoorTrain", None, seeds=1, **short, **given)
    loaded = regret.load_agent(tmp_path / "agents/seed-0.safetensors").recognition
    keys = torch.tensor([5.0, 2.0, 0.0]).expand(1, 7, 7, 3)
    assert [type(each) for each in loaded.prefilters] == [HideColors, OneHot]
    assert torch.equal(loaded(keys), result.retrained_agent().recognition(keys))


def test_a_users_prefilter_must_be_given_again(tmp_path):
    result = decompose(tmp_path, prefilter=torch.neg, test=None, seeds=1, protocol="paper")
    file = tmp_path / "agents/seed-0.safetensors"
    assert value(file, Signs, prefilter=torch.neg) == result.summary["V_train"]["mean"]
    with pytest.raises(regret.InputError, match="behind neg"):
        regret.load_agent(file)


def test_a_saved_agent_can_be_inspected_and_split_again(finished, undisturbed):
    file, row = finished / "agents/seed-0.safetensors", undisturbed.to_dict()["seeds"][0]
    shown = command("inspect", file, f"--env={TOYS}:Signs", "--episodes=8", "--json")
    assert json.loads(shown.stdout)["mean_return"] == row["V_train"]
    assert decompose(agent=file, seeds=1).summary["GR"]["mean"] == row["GR"]


def test_a_damaged_agent_is_refused(copied):
    file = copied / "agents/seed-0.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"junk")
    with pytest.raises(regret.InputError, match="damaged"):
        regret.load_agent(file)
