import csv
import shutil

import pytest
from stable_baselines3 import PPO

import regret
from regret.studies import atlas

BRIEF = {"head_steps": 64, "steps": 64, "episodes": 4, "workers": 1, "search": "relabel"}
BRIEF |= {"learner": "ppo:envs=2,rollout=32,epochs=1", "control": "none", "optimal": 20}
BRIEF |= {"train_arg": {"max_episode_steps": 20}, "drop_only": True}


@pytest.mark.usefixtures("unrendered")
def test_every_zoo_folder_gets_its_suite_and_the_tables_are_redrawn(tmp_path, monkeypatch):
    run = tmp_path / "agents/ppo/CartPole-v1_1"
    (run / "CartPole-v1").mkdir(parents=True)
    (run / "CartPole-v1/config.yml").write_text("policy: MlpPolicy\n")
    (run / "CartPole-v1/args.yml").write_text("env: CartPole-v1\n")
    PPO("MlpPolicy", "CartPole-v1", seed=0).save(run / "CartPole-v1.zip")
    monkeypatch.setenv("REGRET_AGENTS", str(tmp_path / "agents"))
    results = atlas.STUDY.run(out=tmp_path / "run", **BRIEF)
    points = [(row.findings.agent, row.findings.point.severity) for row in results]
    assert points == [("ppo/CartPole-v1_1", 0.5)] * 6

    shutil.rmtree(tmp_path / "agents")
    atlas.STUDY._redrawn(str(tmp_path / "run"), tmp_path / "again", {})
    with (tmp_path / "again/by-shift.csv").open() as file:
        shifts = [row["Shift"] for row in csv.DictReader(file)]
    names = "affine", "delay", "dynamics", "mask", "noise", "rewire"
    assert shifts == [f"{name}, on vectors" for name in names]
    with pytest.raises(regret.InputError, match="holds no folder of the RL Zoo's kind"):
        atlas.STUDY.run()
