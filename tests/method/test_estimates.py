import math

import numpy as np
import pytest

from regret._base.estimates import Interval, Scale, encoder_verdict, late_rise, verdict
from regret._base.ratios import ONE, fieller


def around(mean, margin=0.02):
    return Interval(mean, None, mean - margin, mean + margin)


def interval(samples):
    return fieller([(1.0, np.array(samples, float))], ONE)


def test_the_interval_is_students():
    found = interval([1, 2, 3, 4, 5])
    assert found == pytest.approx((3, None, 3 - 1.9632, 3 + 1.9632), abs=1e-4)


def test_five_seeds_cover_the_mean_95_times_in_100():
    found = map(interval, np.random.default_rng(0).normal(size=(2000, 5)))
    assert np.mean([each.low <= 0 <= each.high for each in found]) == pytest.approx(0.95, abs=0.015)


def test_negative_returns_keep_the_sign_and_order_of_regrets():
    scale = Scale(best=-150, worst=-1150)
    assert [scale.regret(value) for value in (-150, -400, -1150)] == [0, 0.25, 1]
    assert scale.gap(-400, -900) == 0.5


@pytest.mark.parametrize(
    ("rec", "dec", "margin", "expected"),
    [
        (0.03, 0.03, 0.02, "generalizes"),
        (0.05, 0.6, 0.02, "over-specific"),
        (0.6, 0.05, 0.02, "under-specific"),
        (0.3, 0.31, 0.02, "mixed"),
        (0.3, 0.4, 0.25, "inconclusive"),
        (0.0, 0.09, 0.02, "inconclusive"),
        (0.08, 0.08, 0.02, "inconclusive"),
    ],
)
def test_verdicts(rec, dec, margin, expected):
    terms = (around(mean, margin) for mean in (rec + dec, rec, dec, dec - rec))
    assert verdict(*terms, 0.1) == expected


def test_verdicts_on_an_encoder_alone():
    found = [encoder_verdict(around(rec), 0.1) for rec in (0.05, 0.1, 0.15)]
    assert found == ["generalizes", "inconclusive", "under-specific"]


@pytest.mark.parametrize(
    ("values", "error", "rise"),
    [
        ([0, 1, 2, 3, 4, 5, 6, 7], 0, 2),
        ([0, 5, 7, 7, 7, 7, 7, 7], 0, 0),
        ([0, 7, 0, 1, 2, 3, 4, 5], 0, 0),
        ([5, 5, 6, 5, 5, 5, 7, 5], 1, 0),
        ([0, 0, 0], 0, math.inf),
    ],
)
def test_only_a_late_gain_beyond_noise_counts_as_rising(values, error, rise):
    assert late_rise(values, [error] * len(values)) == rise
