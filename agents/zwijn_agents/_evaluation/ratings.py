"""Bradley-Terry ratings on the Elo scale, from two-player results."""

import math

import numpy as np

from zwijn_env._internal import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000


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
    """[agents, 2]: 95% intervals, by resampling the deals of [agents, agents, deals] win rates."""
    from scipy.stats import bootstrap

    agents, _, deals = deal_wins.shape
    interval = bootstrap(
        (np.arange(deals),),
        lambda chosen: fit_ratings(deal_wins[:, :, chosen].mean(axis=2), 2 * deals),
        vectorized=False,
        n_resamples=_RESAMPLES,
        batch=10,
        method="percentile",
        rng=generator,
    ).confidence_interval
    return np.stack([interval.low, interval.high], axis=1).reshape(agents, 2)
