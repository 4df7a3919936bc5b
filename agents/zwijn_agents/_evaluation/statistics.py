"""Ratings, and the 95% intervals.

The unit is the deal, since the matches of one deal are not independent.
docs/reference/evaluation.md has the formulas.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from zwijn_env._internal import Array

_MANY = 150  # degrees of freedom, from which the expansion is right to six decimals
# Poisson's lower 5% bound for a count of one, two or three, as a part of that count.
_RARE = {1: 0.051, 2: 0.177, 3: 0.272}
_FEW_DEALS = 500  # with more, that bound hardly shows. The suites have more, and never change


def critical_value(samples: int) -> float:
    """Of Student's t."""
    freedom = samples - 1
    if freedom >= _MANY:  # importing SciPy would add a tenth to a whole evaluation
        z = NormalDist().inv_cdf(0.975)
        terms = z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96  # Fisher's expansion
        return sum(term / freedom**power for power, term in enumerate(terms))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def rate_interval(shares: Array) -> tuple[float, float]:
    """For the mean of independent shares between 0 and 1.

    It is Wilson's, for the number of coin flips that would have these shares' standard error. So
    it is the usual t interval for a large sample, and stays honest near 0 and 1.
    """
    if len(shares) < 2:
        return 0.0, 1.0
    rate, flips = float(shares.mean()), (len(shares) - 1) / _dispersion(shares)
    weight = critical_value(len(shares)) ** 2 / flips
    centre = (rate + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    low, high = min(centre - margin, rate), max(centre + margin, rate)
    if len(shares) < _FEW_DEALS:  # Wilson's makes too much of a lone win, or a lone loss
        low = min(low, rate * _RARE.get(int((shares > 0).sum()), 1))
        high = max(high, 1 - (1 - rate) * _RARE.get(int((shares < 1).sum()), 1))
    return max(low, 0.0), min(high, 1.0)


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


def group_interval(wins: Array) -> tuple[float, float]:
    """For the win rate of a group, from [runs, deals]. For one run it is `rate_interval`."""
    low, high = rate_interval(wins.mean(axis=0))
    mean, margin = float(wins.mean()), _margin_over_seeds([wins])
    return max(min(low, mean - margin), 0.0), min(max(high, mean + margin), 1.0)


def difference_interval(wins: Array, others: Array) -> tuple[float, float]:
    """For the difference of two groups' win rates, from [runs, deals] of the same deals."""
    gaps = wins.mean(axis=0) - others.mean(axis=0)
    low, high = (2 * end - 1 for end in rate_interval((gaps + 1) / 2))
    mean, margin = float(gaps.mean()), _margin_over_seeds([wins, -others])
    return max(min(low, mean - margin), -1.0), min(max(high, mean + margin), 1.0)


def _margin_over_seeds(terms: Sequence[Array]) -> float:
    """Welch's, for the sum of the terms' means, with one more variance for the deals.

    The spread of the runs holds the luck that each had by itself. Runs that play alike also share
    some luck, since they meet the same deals, and no number of seeds averages that out.
    """
    deals, groups = terms[0].shape[1], [term for term in terms if len(term) > 1]
    if deals < 2 or not groups:
        return 0.0
    total = np.sum([term.mean(axis=0) for term in terms], axis=0).var(ddof=1)
    shared, variances = total, []
    for group in groups:
        by_run = group.mean(axis=1, keepdims=True)
        variances.append(by_run.var(ddof=1) / len(group))
        shared -= (group - by_run).var(axis=0, ddof=1).sum() / (deals - 1) / len(group)
    # Runs that happen to tie are no surer than the luck of the deals allows.
    parts = np.array([*variances, max(shared / deals, total / deals - sum(variances), 0)])
    # Cochran's mean of the t values. Satterthwaite's covers too little with two or three seeds.
    values = [critical_value(samples) for samples in (*map(len, groups), deals)]
    return float(parts @ values / np.sqrt(parts.sum())) if parts.any() else 0.0


def chance_of_better(wins: Array, others: Array) -> float:
    """That a run of the first has a higher win rate than one of the others. A tie counts half."""
    leads = (wins.mean(axis=1)[:, None] - others.mean(axis=1)).round(12)
    return float((np.sign(leads).mean() + 1) / 2)


class Band(NamedTuple):
    """A learning curve, with its interval."""

    steps: Array
    mean: Array
    low: Array
    high: Array


def mean_curve(curves: Sequence[Band]) -> Band | None:
    """Of runs that were checked on deals of their own, over the steps that all of them reached."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    first, last = max(c.steps[0] for c in curves), min(c.steps[-1] for c in curves)
    steps = steps[(steps >= first) & (steps <= last)]
    if not len(steps):
        return None
    rates, lows, highs = np.stack(
        [[np.interp(steps, curve.steps, line) for line in curve[1:]] for curve in curves], axis=1
    )
    mean, runs = rates.mean(axis=0), len(curves)
    margin = critical_value(runs) * rates.std(axis=0, ddof=1) / runs**0.5 if runs > 1 else 0
    # Runs that happen to tie are no surer than their own checks are, taken together.
    below, above = (
        np.maximum(margin, np.linalg.norm(ends - rates, axis=0) / runs) for ends in (lows, highs)
    )
    return Band(steps, mean, np.maximum(mean - below, 0), np.minimum(mean + above, 1))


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


def table_ratings(tables: Sequence[Sequence[int]], wins: Sequence[Array], agents: int) -> Array:
    """[agents, 3]: Elo ratings with their 95% intervals, from matches with deals of their own.

    `tables` has each table's agents, and `wins` the sum of their shares of its wins. In this model,
    Luce's, each wins in proportion to its strength. An end that no match bounds is infinite.
    """
    from scipy.optimize import minimize  # slow to import

    seated, won = np.array(tables), np.array(wins)
    decided, beats = won.sum(axis=1, keepdims=True), np.eye(agents, dtype=bool)
    np.logical_or.at(beats, (seated[..., None], seated[:, None]), won[..., None] > 0)

    # Each also ties one match with an agent of strength 0, so that every rating is finite.
    def chances(logits: Array) -> tuple[Array, Array]:
        odds = np.exp(logits[seated])
        return odds / odds.sum(axis=1, keepdims=True), 1 / (1 + np.exp(-logits))

    def misfit(logits: Array) -> tuple[float, Array]:
        at_tables, alone = chances(logits)
        value = -(won * np.log(at_tables)).sum() - np.log(alone * (1 - alone)).sum() / 2
        errors = np.bincount(seated.ravel(), (decided * at_tables - won).ravel(), agents)
        return value, errors + alone - 0.5

    def information(logits: Array) -> Array:
        at_tables, alone = chances(logits)
        matrix = np.diag(alone * (1 - alone))
        own = np.eye(seated.shape[1]) - at_tables[:, None]
        np.add.at(
            matrix, (seated[..., None], seated[:, None]), (decided * at_tables)[..., None] * own
        )
        return matrix

    logits = minimize(misfit, np.zeros(agents), jac=True, hess=information, method="trust-exact").x
    # The mean of 0 is over the most agents among which wins lead from each to every other.
    leads_to = np.linalg.matrix_power(beats, agents)
    core = max(leads_to & leads_to.T, key=np.sum)
    core = core if core.sum() > 1 else np.ones(agents, bool)
    centring = np.eye(agents) - core / core.sum()
    variances = np.diag(centring @ np.linalg.inv(information(logits)) @ centring.T)
    best, margin = centring @ logits, NormalDist().inv_cdf(0.975) * np.sqrt(variances)
    low = np.where(leads_to[:, core].all(axis=1), best - margin, -np.inf)
    high = np.where(leads_to[core].all(axis=0), best + margin, np.inf)
    ratings: Array = np.stack([best, low, high], axis=1) * _ELO_PER_LOGIT
    return ratings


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
