"""Intervals for a ratio, against Student's t and against simulation."""

import numpy as np
import pytest
from scipy import stats

from regret._base.ratios import ONE, difference, fieller


def test_over_a_known_scale_it_is_students_interval():
    sample = np.random.default_rng(0).normal(3, 2, 5)
    found = fieller([(1, sample)], [(2, np.ones(1))])
    expected = stats.ttest_1samp(sample / 2, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_noise_that_both_share_cancels():
    best = np.random.default_rng(0).normal(10, 3, 50)
    found = fieller([(0.25, best)], [(1, best)])
    assert (found.low, found.high) == pytest.approx((0.25, 0.25))


def test_exact_values_give_a_point():
    assert fieller([(1, np.array([3.0]))], ONE) == (3, None, 3, 3)


@pytest.mark.parametrize("heads", [64, 5])
def test_it_covers_though_both_ends_of_the_scale_are_noisy(heads):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        best, worst = rng.normal(10, 6, 64), rng.normal(0, 4, 64)
        head = rng.normal(7, 0.5, heads)
        found = fieller(difference(best, head), difference(best, worst))
        covered.append(found.low <= 0.3 <= found.high)
    assert 0.93 <= np.mean(covered) <= 0.98
