"""An RL Zoo folder needs no environment."""

import json
from pathlib import Path

import pytest
from readers.helpers import pendulum
from readers.test_zoo import run_folder

import regret

BRIEF = {"seeds": 1, "head_steps": 8, "episodes": 2, "optimal": 0, "protocol": "paper"}
BRIEF |= {"learner": "ppo:envs=2,rollout=4", "workers": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("zoo")
    run_folder(path, "Pendulum-v0", env=pendulum(), arguments="{g: 3, max_episode_steps: 4}")
    return path


def test_the_calls_take_the_folders_environment_under_the_users_arguments(folder):
    named = regret.evaluate(folder, "Pendulum-v1", episodes=2, env_arg="g=5,max_episode_steps=4")
    assert list(regret.evaluate(folder, episodes=2, env_arg="g=5")) == list(named)
    for result in (
        regret.decompose(agent=folder, **BRIEF),
        regret.recognition_regret(folder, **BRIEF),
        regret.Study(agents=[folder], **BRIEF).run()[0],
    ):
        settings = result.to_dict()["settings"]
        assert settings["train"].startswith("Pendulum-v1(g=3")
        assert "retired" in " ".join(settings["source"]["notes"])


def test_inspect_plays_in_it(command, folder):
    found = json.loads(command(f"inspect {folder} --episodes 2 --json").stdout)
    assert found["mean_return"] == regret.evaluate(folder, episodes=2).mean()
    assert found["mean_return"] != regret.evaluate(folder, episodes=2, actions="sample").mean()
    assert found["actions"] == "greedy"
    assert "retired" in " ".join(found["notes"])


def test_inspect_shows_the_cuts_even_if_it_cannot_be_built(command):
    run_folder(Path(), "Unheard-v0")
    found = json.loads(command("inspect . --json").stdout)
    assert found["cuts"]
    assert "Unheard" in " ".join(found["warnings"])
    assert command("inspect . --episodes 2").exit_code == 2
