"""Bradley-Terry ratings on the Elo scale, from two-player results."""

import math

import numpy as np

from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_env._internal import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000
_NORMAL_95 = 1.96


def fit_ratings(win_rates: Array, matches: int) -> Array:
    """The likeliest ratings, with a mean of 0, for a matrix of win rates over `matches` each.

    Each pairing is given one extra, tied match, so that an unbeaten agent's rating is finite.
    """
    from scipy.optimize import minimize  # slow to import
    from scipy.special import expit, log_expit

    wins = (win_rates * matches + 0.5) / (matches + 1)
    np.fill_diagonal(wins, 0)

    def loss_and_gradient(strengths: Array) -> tuple[float, Array]:
        gaps = strengths[:, None] - strengths
        surprises = wins * expit(-gaps)
        return -(wins * log_expit(gaps)).sum(), surprises.sum(axis=0) - surprises.sum(axis=1)

    fitted: Array = minimize(loss_and_gradient, np.zeros(len(wins)), jac=True, method="BFGS").x
    centred: Array = (fitted - fitted.mean()) * _ELO_PER_LOGIT
    return centred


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
        matrix = np.zeros((agents, agents))
        matrix[above], matrix.T[above] = upper, 1 - upper
        return fit_ratings(matrix, 2 * deals)

    ends, best = np.percentile([fit(upper) for upper in drawn], [2.5, 97.5], axis=0), fit(rates)
    return np.stack([np.minimum(ends[0], best), np.maximum(ends[1], best)], axis=1)
