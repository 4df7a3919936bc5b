"""Statistics of runs that played the same deals. Each array of wins is [runs, deals]."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_env._internal import Array


class Band(NamedTuple):
    """A mean learning curve, with its 95% interval over the seeds."""

    steps: Array
    mean: Array
    low: Array
    high: Array


def mean_interval(wins: Array) -> tuple[float, float]:
    """A 95% interval for a group's win rate. For one run it is that of `evaluate`."""
    if len(wins) == 1 or (wins == wins.flat[0]).all():
        return rate_interval(wins[0])
    return _interval([wins], 0)


def difference_interval(wins: Array, others: Array) -> tuple[float, float]:
    return _interval([wins, -others], -1)


def _interval(terms: Sequence[Array], lowest: float) -> tuple[float, float]:
    """Welch's interval for the sum of the terms' means, with one more variance for the deals.

    The spread of the runs holds the luck that each had by itself. Runs that play alike also share
    some luck, since they meet the same deals, and no number of seeds averages that out.
    """
    deals = terms[0].shape[1]
    if deals < 2:
        return lowest, 1.0
    by_deal = np.sum([term.mean(axis=0) for term in terms], axis=0)
    shared, variances, freedoms = by_deal.var(ddof=1), [], []
    for term in (term for term in terms if len(term) > 1):
        by_run = term.mean(axis=1, keepdims=True)
        variances.append(by_run.var(ddof=1) / len(term))
        freedoms.append(len(term) - 1)
        shared -= (term - by_run).var(axis=0, ddof=1).sum() / (deals - 1) / len(term)
    # Runs that happen to tie are no surer than the luck of the deals allows.
    least = by_deal.var(ddof=1) / deals - sum(variances)
    parts = np.array([*variances, max(shared / deals, least, 0)])
    mean, margin = float(by_deal.mean()), 0.0
    if parts.sum() > 0:
        # Cochran's mean of the t values. Satterthwaite's covers too little with two or three seeds.
        margin = float(parts @ stats.t.ppf(0.975, [*freedoms, deals - 1]) / np.sqrt(parts.sum()))
    return max(mean - margin, lowest), min(mean + margin, 1.0)


def chance_of_better(wins: Array, others: Array) -> float:
    """That a run of the first has a higher win rate than one of the others. A tie counts half."""
    rates = wins.mean(axis=1).round(12), others.mean(axis=1).round(12)
    return float(stats.mannwhitneyu(*rates).statistic / (len(wins) * len(others)))


def mean_curve(curves: Sequence[Array]) -> Band | None:
    """From each run's [steps, win rates], over the steps that all of them reached."""
    if not curves or not all(curve.size for curve in curves):
        return None
    steps = np.unique(np.concatenate([curve[0] for curve in curves]))
    steps = steps[
        (steps >= max(c[0, 0] for c in curves)) & (steps <= min(c[0, -1] for c in curves))
    ]
    if not len(steps):
        return None
    rates = np.array([np.interp(steps, *curve) for curve in curves])
    mean, runs = rates.mean(axis=0), len(rates)
    margin = stats.t.ppf(0.975, runs - 1) * stats.sem(rates) if runs > 1 else 0
    return Band(steps, mean, np.maximum(mean - margin, 0), np.minimum(mean + margin, 1))
