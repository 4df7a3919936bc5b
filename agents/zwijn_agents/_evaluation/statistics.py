"""Intervals that take the deal as the unit, since the matches of one deal are not independent."""

import math
from statistics import NormalDist

import numpy as np

from zwijn_env._internal import Array

_MANY = 150  # degrees of freedom, from which the expansion is right to six decimals


def _critical_value(samples: int) -> float:
    """Of Student's t, for a 95% interval."""
    freedom = samples - 1
    if freedom >= _MANY:  # importing SciPy would add a tenth to a whole evaluation
        z = NormalDist().inv_cdf(0.975)
        terms = z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96  # Fisher's expansion
        return sum(term / freedom**power for power, term in enumerate(terms))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def _dispersion(shares: Array) -> float:
    """The shares' variance, as a part of that of coin flips with their mean.

    Where nearly all are alike, the rare others may not have shown yet. So up to two shares of 1
    and two of 0 are added, weighted by the chance that two shares are the same.
    """
    counts = np.unique(shares.round(9), return_counts=True)[1]
    extra = 2 * np.square(counts / len(shares)).sum()
    total = len(shares) + 2 * extra
    mean, mean_square = (shares.sum() + extra) / total, (np.square(shares).sum() + extra) / total
    return float((mean_square - mean**2) / (mean * (1 - mean)))


def rate_interval(shares: Array) -> tuple[float, float]:
    """A 95% interval for the mean of independent shares between 0 and 1.

    It is Wilson's, for the number of coin flips that would have these shares' standard error. So
    it is the usual t interval for a large sample, and stays honest near 0 and 1.
    """
    if len(shares) < 2:
        return 0.0, 1.0
    rate, flips = float(shares.mean()), (len(shares) - 1) / _dispersion(shares)
    weight = _critical_value(len(shares)) ** 2 / flips
    centre = (rate + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(min(centre - margin, rate), 0.0), min(max(centre + margin, rate), 1.0)
