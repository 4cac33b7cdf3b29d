"""Several checkpoints as one method, and the difference between two methods."""

import csv
import io

import numpy as np
import pytest
from profiles.toys import FAST, Naming, namer
from runs.helpers import command
from scipy import stats

import regret


def split(agent, **options):
    return regret.decompose(Naming, test_shift="noise:std=0.4", agent=agent, **FAST | options)


def difference(*folders):
    return [*csv.DictReader(io.StringIO(command("report", *folders, "--format=csv").stdout))][-1]


def interval(row, key):
    return [float(row[f"{key}_difference_{end}"]) for end in ("low", "high")]


def test_each_checkpoint_is_a_run_and_the_interval_covers_them():
    result = split([namer(3), namer(2), namer(1)])
    rows = result.to_dict()["seeds"]
    alone = split(namer(2), seed=1, seeds=1).to_dict()["seeds"][0]
    shared_scale = {key: rows[1][key] for key in alone if key.startswith("drop")}
    assert rows[1] == alone | shared_scale | {"checkpoint": "number 2"}
    expected = stats.ttest_1samp([row["GR"] for row in rows], 0).confidence_interval()
    assert [result.summary["GR"][end] for end in ("low", "high")] == pytest.approx(expected)
    assert "the agent's training" in result.to_dict()["interval"]
    assert result.retrained_agent(2).recognition.encoder.weight[0].tolist() == [1, 1, 1]


def test_a_glob_names_checkpoints_and_their_spaces_must_agree(tmp_path):
    regret.decompose(Naming, seeds=[2, 10], out=tmp_path / "a", **FAST)
    rows = split(str(tmp_path / "a/agents/*")).to_dict()["seeds"]
    assert [row["checkpoint"].split("-")[-1] for row in rows] == ["2.safetensors", "10.safetensors"]
    regret.decompose("CartPole-v1", seeds=1, out=tmp_path / "b", **FAST | {"episodes": 2})
    with pytest.raises(regret.InputError, match=r"checkpoint .*b/agents/seed-0"):
        split(str(tmp_path / "*/agents/*"))
    with pytest.raises(regret.InputError, match="matches no file"):
        split(str(tmp_path / "*.zip"))


def test_repeated_checkpoints_and_seeds_of_their_own_are_pointed_out():
    assert any("the same agent" in each for each in split([namer(), namer()]).warnings)
    with pytest.raises(regret.InputError, match="Leave out --seeds"):
        split([namer(), namer(2)], seeds=5)


def test_two_agents_are_compared_episode_by_episode(tmp_path):
    returns = []
    for name, agent in {"a": namer(3), "b": namer(2)}.items():
        split(agent, seeds=1, out=tmp_path / name)
        returns.append(regret.evaluate(agent, Naming, shift="noise:std=0.4", episodes=48))
    row = difference(tmp_path / "a", tmp_path / "b")
    expected = np.array(stats.ttest_rel(returns[1], returns[0]).confidence_interval())
    assert row["difference_basis"] == "paired episodes"
    assert interval(row, "V_test") == pytest.approx(expected)
    assert interval(row, "GR") == pytest.approx(-expected[::-1])
    assert "Difference from" in command("report", tmp_path / "a", tmp_path / "b").stdout
    (tmp_path / "b/episodes.csv").unlink()
    assert "GR_difference_low" not in difference(tmp_path / "a", tmp_path / "b")


def test_two_methods_are_compared_run_by_run_and_other_tasks_not_at_all(tmp_path):
    methods = {"a": [namer(3), namer(2), namer(1)], "b": [namer(2), namer(1), namer(3)]}
    a, b = (split(each, out=tmp_path / name).to_frame()["GR"] for name, each in methods.items())
    row = difference(tmp_path / "a", tmp_path / "b")
    assert interval(row, "GR") == pytest.approx(stats.ttest_rel(b, a).confidence_interval())
    regret.decompose(Naming, test_shift="mask", agent=namer(), seeds=1, out=tmp_path / "c", **FAST)
    assert "difference_from" not in difference(tmp_path / "a", tmp_path / "c")


def test_two_profiles_are_overlaid(tmp_path):
    for name, knows in {"a": 3, "b": 2}.items():
        scale = {"shift": "noise", "severities": [0, 1]}
        regret.sweep(Naming, agent=namer(knows), out=tmp_path / name, **scale, **FAST)
    page = command("report", tmp_path / "a", tmp_path / "b", "--format=html").stdout
    assert "Profile of Linear (a) and Linear (b)" in page
    assert page.count('<polyline class="part"') == 2
    assert float(difference(tmp_path / "a", tmp_path / "b")["GR_difference_low"]) > 0


def test_one_name_for_two_environments_is_no_ground_to_compare(tmp_path):
    for name, pay in {"a": 1.0, "b": 1.0, "c": 0.5}.items():
        test = lambda pay=pay: Naming(pay)  # noqa: E731
        regret.decompose(Naming, test, agent=namer(), seeds=1, out=tmp_path / name, **FAST)
    assert float(difference(tmp_path / "a", tmp_path / "b")["V_test_difference_low"]) == 0
    assert "difference_from" not in difference(tmp_path / "a", tmp_path / "c")
    assert "It is not compared" in command("report", tmp_path / "a", tmp_path / "c").stdout
