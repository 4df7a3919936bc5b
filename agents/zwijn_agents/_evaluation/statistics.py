"""Intervals that take the deal as the unit, since the matches of one deal are not independent."""

import math

from zwijn_env._internal import Array


def _critical_value(samples: int) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(samples - 1, 0.975))


def rate_interval(shares: Array) -> tuple[float, float]:
    """A 95% interval for the mean of independent shares between 0 and 1.

    It is Wilson's, for the number of coin flips that would have these shares' standard error. So
    it is the usual t interval for a large sample, and stays honest near 0 and 1.
    """
    if len(shares) < 2:
        return 0.0, 1.0
    rate, error_squared = float(shares.mean()), float(shares.var(ddof=1)) / len(shares)
    flips = rate * (1 - rate) / error_squared if error_squared > 1e-20 else len(shares)
    weight = _critical_value(len(shares)) ** 2 / flips
    centre = (rate + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(min(centre - margin, rate), 0.0), min(max(centre + margin, rate), 1.0)
