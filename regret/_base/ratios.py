"""Intervals for a regret, which is one difference of noisy means divided by another."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy

from regret._base.estimates import Interval, Returns

Sum: TypeAlias = Sequence[tuple[float, Returns]]
"""Σ weight · mean(sample). Samples of one length are paired, and one of length 1 is exact."""

ONE: Sum = [(1.0, np.ones(1))]


def difference(higher: Returns, lower: Returns) -> Sum:
    return [(1.0, higher), (-1.0, lower)]


def fieller(numerator: Sum, denominator: Sum) -> Interval:
    """Every r for which numerator − r · denominator is within noise of 0 (Fieller, 1954).

    Each length of sample has its own Student quantile t (Banerjee, 1961). With means n and d, and
    Q = Σ t² · covariance, the ends are the roots of (n − r d)² = Q_nn − 2 r Q_nd + r² Q_dd.
    """
    blocks = defaultdict[int, Returns]()
    for row, terms in enumerate((numerator, denominator)):
        for weight, sample in terms:
            blocks.setdefault(len(sample), np.zeros((2, len(sample))))[row] += weight * sample
    n, d = np.sum([block.mean(-1) for block in blocks.values()], axis=0)
    noise = np.zeros((2, 2))
    for size, block in blocks.items():
        if size > 1:
            # About the estimate itself, which spares the roots a loss of precision.
            centred = np.stack([block[0] - n / d * block[1], block[1]])
            noise += scipy.special.stdtrit(size - 1, 0.975) ** 2 * np.cov(centred) / size
    # A denominator within noise of 0 has no bounded interval; this gives a very wide one.
    firm = max(d * d - noise[1, 1], 1e-2 * d * d)
    centre, reach = -noise[0, 1] / firm, math.sqrt(noise[0, 1] ** 2 + firm * noise[0, 0]) / firm
    ratio = float(n / d)
    return Interval(ratio, None, float(ratio + centre - reach), float(ratio + centre + reach))
