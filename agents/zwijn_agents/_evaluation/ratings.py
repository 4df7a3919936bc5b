"""Bradley-Terry ratings on the Elo scale, from two-player results."""

import math

import numpy as np

from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_env._internal import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000
_NORMAL_95 = 1.96
_MOST_STEPS, _TOLERANCE = 200, 1e-9


def fit_ratings(win_rates: Array, matches: int) -> Array:
    """The likeliest ratings, with a mean of 0, for matrices of win rates over `matches` each.

    Each pairing is given one extra, tied match, so that an unbeaten agent's rating is finite.
    """
    own = np.eye(win_rates.shape[-1])
    wins = np.where(own, 0.5, (win_rates * matches + 0.5) / (matches + 1))
    strengths = np.zeros(wins.shape[:-1])
    # Newton's method, since it fits a thousand matrices at once, where SciPy takes seconds.
    for _ in range(_MOST_STEPS):
        expected = (1 + np.tanh((strengths[..., None] - strengths[..., None, :]) / 2)) / 2
        spreads = expected * (1 - expected)
        curvature = own * spreads.sum(axis=-1, keepdims=True) - spreads + 1  # the 1 holds the mean
        step = np.linalg.solve(curvature, (wins - expected).sum(axis=-1, keepdims=True))[..., 0]
        sizes = np.abs(step).max(axis=-1, keepdims=True)
        strengths += step / np.maximum(2 * sizes, 1)  # a longer step can overshoot
        if sizes.max() < _TOLERANCE:
            break
    return strengths * _ELO_PER_LOGIT


def rating_intervals(deal_wins: Array, generator: np.random.Generator) -> Array:
    """[agents, 2]: 95% intervals, from [agents, agents, deals] win rates.

    The ratings are fitted to many matrices, whose rates spread as their own intervals do and move
    together as over the deals. Resampling the deals would find no spread where all are alike.
    """
    agents, _, deals = deal_wins.shape
    above = np.triu_indices(agents, 1)
    pairings = deal_wins[above]
    rates, (low, high) = pairings.mean(axis=1), np.transpose([rate_interval(p) for p in pairings])
    covariance = np.cov(pairings) + 1e-9 * np.eye(len(rates))  # also for rates that never vary
    noise = generator.multivariate_normal(0 * rates, covariance, _RESAMPLES, method="cholesky")
    noise /= _NORMAL_95 * np.sqrt(covariance.diagonal())
    drawn = (rates + noise * np.where(noise > 0, high - rates, rates - low)).clip(0, 1)

    def fit(upper: Array) -> Array:
        matrices = np.zeros((len(upper), agents, agents))
        matrices[:, above[0], above[1]], matrices[:, above[1], above[0]] = upper, 1 - upper
        return fit_ratings(matrices, 2 * deals)

    ends, best = np.percentile(fit(drawn), [2.5, 97.5], axis=0), fit(rates[None])[0]
    return np.stack([np.minimum(ends[0], best), np.maximum(ends[1], best)], axis=1)
