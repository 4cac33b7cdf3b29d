"""The time that is left, on a made-up clock."""

import pytest

from regret._method.work import evaluating, searching
from regret._runs.job import Job
from regret._runs.pace import Pace


def paced(jobs, fewest=None):
    (pace := Pace()).expect(jobs, jobs[:fewest])
    return pace


def planned(kind, count):
    return [Job(kind, {}, seed, "", steps=100) for seed in range(count)]


def test_heads_are_timed_apart_from_agents():
    (agent,), heads = planned(evaluating.TRAIN, 1), planned(searching.RETRAIN, 3)
    pace = paced([agent, *heads], fewest=2)
    pace.start(agent, 5, resumed=False)
    assert pace.seconds_left() is None
    pace.advance(agent, 105)
    assert (pace.seconds_left(), pace.guessing) == ((100, 300), True)
    pace.start(heads[0], 105, resumed=False)
    pace.advance(heads[0], 110, steps=50)
    assert (pace.seconds_left(), pace.guessing) == (pytest.approx((5, 25)), False)
    assert pace.share == 150 / 400


def test_two_workers_halve_the_time():
    agents = planned(evaluating.TRAIN, 4)
    pace = paced(agents)
    for agent in agents[:2]:
        pace.start(agent, 0, resumed=False)
    for agent in agents[:2]:
        pace.advance(agent, 60)
    assert pace.seconds_left() == pytest.approx((60, 60))


def test_steps_from_a_checkpoint_do_not_count_as_speed():
    agents = planned(evaluating.TRAIN, 1)
    pace = paced(agents)
    pace.start(agents[0], 0, resumed=True)
    pace.advance(agents[0], 0, steps=80)
    assert (pace.seconds_left(), pace.share) == (None, 0.8)
    pace.advance(agents[0], 10, steps=90)
    assert pace.seconds_left() == pytest.approx((10, 10))
