"""Bradley-Terry ratings on the Elo scale, from two-player results."""

import math
from statistics import NormalDist

import numpy as np

from zwijn_agents._evaluation.statistics import critical_value
from zwijn_env._internal import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000
_MADE_UP_DEALS = 2  # the mean weight of the made-up deal, in the resamples that have one
_MOST_STEPS, _TOLERANCE = 200, 1e-6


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
    """[agents, 2]: 95% intervals, from [agents, agents, deals] win rates. Ends may be infinite."""
    agents, _, deals = deal_wins.shape
    rates = deal_wins.mean(axis=2)
    # The extra match would keep the refits from the extremes, so here it has next to no weight.
    refits = fit_ratings(_resample(deal_wins, generator), 1000 * deals)
    tail = NormalDist().cdf(-critical_value(deals))  # few deals understate their own spread
    low, high = np.quantile(refits, [tail, 1 - tail], axis=0)
    # Whether a chain of wins leads from one agent to another. If not, no match bounds their gap.
    leads_to = np.linalg.matrix_power((rates > 0) | np.eye(agents, dtype=bool), agents)
    best = fit_ratings(rates, 2 * deals)
    low = np.where(leads_to.all(axis=1), np.minimum(low, best), -np.inf)
    high = np.where(leads_to.all(axis=0), np.maximum(high, best), np.inf)
    return np.stack([low, high], axis=1)


def _resample(deal_wins: Array, generator: np.random.Generator) -> Array:
    """Matrices of win rates, by the Bayesian bootstrap: each weighs the deals at random.

    Where all deals are alike, the rare others may not have shown yet. So every other matrix has
    one more deal, which the agents win by a random ranking.
    """
    agents, deals = len(deal_wins), int(deal_wins.shape[2])
    by_pairing, matrices = deal_wins.reshape(-1, deals), []
    for number in range(_RESAMPLES):
        weights, ranks = generator.exponential(size=deals), generator.random(agents)
        extra = generator.exponential(_MADE_UP_DEALS) if number % 2 else 0
        wins = (by_pairing @ weights).reshape(agents, agents) + extra * (ranks[:, None] > ranks)
        matrices.append(wins / (weights.sum() + extra))
    return np.array(matrices)
