from types import SimpleNamespace

import numpy as np
import pytest

import regret
from regret._base.estimates import standard_error
from regret.studies._calibration_problems import problems
from regret.studies.calibration import _declare, _intervals, _Score

KNOWN = problems()
PROBLEMS = (
    "sort 6×3: aliased",
    "bet 5×4: noisy",
    "lock 3×3: cue only",
    "route 3×2: near even",
    "corridor 20: aliased",
)


def test_there_are_105_problems_with_splits_of_every_kind():
    rec, total = np.array(
        [(each.regret(each.retrained), each.regret(each.own)) for each in KNOWN.values()]
    ).T
    assert len(rec) == 105
    assert ((rec > -1e-9) & (rec <= total)).all()
    near_even = np.isclose(abs(total - 2 * rec), 0.06, atol=0.005)
    assert min((total < 0.1).sum(), near_even.sum(), (rec > total / 2).sum()) >= 12


@pytest.mark.parametrize(
    ("name", "retrained"),
    [
        ("sort 6×3: aliased", 4 / 6),
        ("lock 3×3: aliased", (2 / 3) ** 3),
        ("sort 6×3: noisy", 0.6 + 0.4 / 3),
    ],
)
def test_enumeration_agrees_with_reasoning(name, retrained):
    assert KNOWN[name].retrained == pytest.approx(retrained)


def test_the_best_head_in_the_aliased_corridor_is_a_random_one():
    problem = KNOWN["corridor 20: aliased"]
    deterministic = problem.task.values(np.eye(2)[[[0, 0, 0], [1, 1, 0]]])
    assert deterministic.max() == -20 < -8 < problem.retrained


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_true_value_is_what_episodes_give(name):
    problem = KNOWN[name]
    returns = regret.evaluate(problem.agent, problem.options()["test"], episodes=500, num_envs=64)
    assert abs(returns.mean() - problem.own) < 4 * standard_error(returns)


@pytest.mark.parametrize(
    ("name", "verdict", "outcome"),
    [
        ("sort 6×3: permuted", "over-specific", "right"),
        ("sort 6×3: permuted", "under-specific", "wrong half"),
        ("sort 6×3: permuted", "mixed", "otherwise wrong"),
        ("sort 6×3: aliased", "over-specific", "wrong half"),
        ("sort 6×3: aliased", "inconclusive", "inconclusive"),
        ("sort 6×3: near even", "mixed", "right"),
        ("sort 6×3: near even", "under-specific", "wrong half"),
    ],
)
def test_verdicts_are_marked_against_the_truth(name, verdict, outcome):
    result = SimpleNamespace(to_dict=lambda: {"verdict": verdict})
    assert _Score(KNOWN[name], result, "").outcome == outcome


def test_the_error_s_interval_counts_tasks_and_not_problems():
    scores = {}
    for place, (name, problem) in enumerate(list(KNOWN.items())[:21]):
        mean = problem.regret(problem.retrained) + (place // 7 + 1) / 10
        estimate = {"mean": mean, "low": mean, "high": mean}
        result = SimpleNamespace(summary={"GR": estimate, "GR_rec": estimate})
        scores[name] = _Score(problem, result, "")
    # Errors of 0.1, 0.2 and 0.3 in three tasks: 4.303 × 0.1 / √3 is 0.248.
    assert _intervals({"tight": scores}).rows[0][1] == "0.200 [-0.048, 0.448]"


def test_a_stuck_head_misleads_the_papers_protocol_and_not_the_tight_one():
    study = _declare("standard", {"sort 6×3: permuted": KNOWN["sort 6×3: permuted"]})
    results = study.run(seeds=1, steps=2048, head_steps=2048, episodes=64, workers=1)
    measures = {name: values for name, *values in results._exhibits["calibration"].rows}
    tight, paper = measures["GR_rec: mean absolute error"]
    assert results[0].to_dict()["settings"]["values"] == "sampled"
    assert tight <= 0.03 < 0.5 < paper
    assert measures["Verdicts: wrong half"] == [0, 1]
