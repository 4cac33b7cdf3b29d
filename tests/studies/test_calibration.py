import pytest
import torch
from report.samples import findings

import regret
from regret._api.sweeps import Sweep
from regret._base.estimates import standard_error
from regret.studies import _calibration_problems
from regret.studies._calibration_problems import STEPS, best_accuracy, problems
from regret.studies.calibration import Score, study

KNOWN = problems()


def test_a_third_is_set_aside_with_both_its_vectors_and_its_pictures():
    aside = [(each.encoder, each.shift) for each in KNOWN.values() if each.set_aside]
    assert (len(KNOWN), len(aside), len(set(aside))) == (36, 12, 6)


@pytest.mark.parametrize(
    ("name", "with_encoder", "with_any"),
    [
        ("pictures, narrow: mirror", 1, 1),
        ("vectors, narrow: recolour", 1 / 3, 1),
        ("pictures, wide: recolour", 1, 1),
        ("vectors, narrow: flicker", 2 / 3, 2 / 3),
        ("vectors, narrow: blink + recolour top + mirror", 2 / 3, 5 / 6),
        ("pictures, narrow: blackout", 1 / 3, 1 / 3),
    ],
)
def test_counting_agrees_with_reasoning(name, with_encoder, with_any):
    truth = KNOWN[name].truth
    assert (truth.retrained, truth.repaired) == pytest.approx(
        (STEPS * with_encoder, STEPS * with_any)
    )


def test_the_features_tell_apart_what_the_first_layer_does():
    for problem in KNOWN.values():
        encoder, _ = _calibration_problems._networks(problem.encoder, problem.pictures)
        shown = _calibration_problems._observations(problem.shift, problem.pictures)
        features = encoder(torch.tensor(shown).float()).detach().numpy().round(2)
        found = best_accuracy(features, _calibration_problems._right_actions(problem.shift))
        assert problem._value(found) == pytest.approx(problem.truth.retrained)


@pytest.mark.parametrize(
    "name",
    ["vectors, narrow: rewire", "pictures, narrow: flicker", "pictures, wide: blink + mirror"],
)
def test_the_true_values_are_what_episodes_give(name):
    options, truth = KNOWN[name].options(), KNOWN[name].truth
    for env, value in (("train", truth.train), ("test", truth.test)):
        returns = regret.evaluate(options["agent"], options[env], episodes=256, num_envs=64)
        assert abs(returns.mean() - value) < 4 * standard_error(returns)


@pytest.mark.parametrize(
    ("name", "verdict", "outcome"),
    [
        ("narrow: mirror", "over-specific", "right"),
        ("narrow: mirror", "under-specific", "wrong share"),
        ("narrow: mirror", "mixed", "otherwise wrong"),
        ("narrow: blackout", "generalizes", "otherwise wrong"),
        ("narrow: blackout", "inconclusive", "inconclusive"),
        ("narrow: tint", "unrecovered", "wrong share"),
        ("wide: blink + mirror", "mixed", "right"),
        ("wide: blink + mirror", "unrecovered", "wrong share"),
    ],
)
def test_verdicts_are_marked_against_the_truth(name, verdict, outcome):
    result = regret.Result(findings(verdict=verdict), None)
    assert Score(KNOWN[f"vectors, {name}"], result).outcome == outcome


def test_a_share_that_is_missing_counts_against_the_method():
    score = Score(KNOWN["vectors, narrow: blackout"], regret.Result(findings(), None))
    assert (score.error("drop_unrecovered"), score.covers("drop_head")) == (pytest.approx(1), False)


def test_the_budgets_are_those_of_a_sweep():
    given = KNOWN["vectors, narrow: tint"].options()
    sweep = Sweep(given["train"], {"agent": given["agent"], "shift": "noise", "severities": 1})
    [row], _ = sweep._rows({})
    [ours], _ = study([KNOWN["vectors, narrow: tint"]], ["sweep"])._rows({})
    assert ours.plan.preset == row.plan.preset
    for name in ("seeds", "drop_only", "max_head_steps"):
        assert getattr(ours.plan.options, name) == getattr(row.plan.options, name)
