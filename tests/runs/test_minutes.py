"""Budgets that fit a time, by a forecast on a made-up clock."""

import numpy as np
import pytest
from searches.test_pictures import Lamps, RedColumns
from searches.toys import Homing, Showing, best_agent, linear, rotated

import regret
from regret._method.forecast import Forecast


@pytest.fixture
def pace(monkeypatch):
    def set_to(seconds):
        def cost(self, job, glimpse):
            return seconds * job.steps * (job.kind.name not in ("examine", "explain"))

        monkeypatch.setattr(Forecast, "_seconds", cost)

    return set_to


def shifted():
    return Showing(Homing(), rotated)


def settings(**options):
    given = {"agent": best_agent(), "optimal": 0, "workers": 1, "search": "decode", **options}
    return regret.decompose(Homing, shifted, control="none", **given).to_dict()["settings"]


def test_budgets_shrink_to_fit_and_a_rerun_keeps_them_on_a_faster_machine(pace, tmp_path):
    pace(0.1)  # The usual 22,000 steps of supervised work would take 37 minutes.
    first = settings(minutes=22, out=tmp_path)
    assert (first["seeds"], first["head_steps"], first["episodes"]) == ([0], 39_200, 31)
    pace(1e-9)
    assert settings(minutes=22, out=tmp_path) == first


def test_what_the_user_chose_stays(pace):
    pace(0.1)
    chosen = settings(minutes=22, seeds=2, episodes=6)
    assert (chosen["seeds"], chosen["episodes"], chosen["head_steps"]) == ([0, 1], 6, 39_200)


def test_too_little_time_is_refused_with_the_least_that_would_do(pace):
    pace(0.1)
    with pytest.raises(regret.InputError, match=r"too little.*about --minutes [34]\."):
        settings(minutes=1)


def test_a_larger_budget_lengthens_a_forecast_only_where_searches_fall_short(pace):
    pace(1)

    def forecast(head_steps):
        study = regret.Study(Homing, shifted, agent=best_agent(), optimal=0, seeds=1, workers=1)
        return study._dry_run({"search": "decode", "control": "none", "head_steps": head_steps})

    usual, larger = forecast(80_000), forecast(800_000)
    assert larger["most_seconds"] > 4 * usual["most_seconds"]
    assert larger["least_seconds"] < 1.5 * usual["least_seconds"]


def test_on_pictures_time_is_allowed_for_a_head_whose_examples_double_up_to_its_budget(pace):
    pace(1)
    agent = regret.Agent(RedColumns(), linear(40 * np.eye(4)))
    study = regret.Study(Lamps, agent=agent, seeds=1, workers=1)
    jobs = study._dry_run({"test_shift": "blur", "head_steps": 3200})["jobs"]
    assert [job["seconds"] for job in jobs if "imitate" in job["job"]] == [3200]
