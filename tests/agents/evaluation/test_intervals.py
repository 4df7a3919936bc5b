"""Every interval holds the truth about 95 times in 100, on made-up results whose truth is known."""

import itertools

import numpy as np
import pytest
from scipy import stats

from zwijn_agents._evaluation import statistics
from zwijn_agents._evaluation.statistics import (
    Band,
    chance_of_better,
    critical_value,
    difference_interval,
    group_interval,
    mean_curve,
    rate_interval,
)

DEALS = 300


def coverage(intervals, truth):
    low, high = np.moveaxis(list(intervals), -1, 0)
    return np.mean((low <= truth) & (truth <= high), axis=0)


@pytest.mark.parametrize("samples", [2, 150, 151, 1000, 10**7])
def test_the_critical_value_is_student_s(samples):
    assert critical_value(samples) == pytest.approx(stats.t.ppf(0.975, samples - 1), abs=1e-6)


@pytest.mark.parametrize(("players", "deals"), [(2, 10), (2, 25), (4, 5), (6, 4)])
def test_from_20_matches_up_a_win_rate_s_interval_covers_every_rate(players, deals):
    samples = np.array(list(itertools.combinations_with_replacement(range(players + 1), deals)))
    counts = np.array([np.bincount(sample, minlength=players + 1) for sample in samples])
    low, high = np.transpose([rate_interval(sample / players) for sample in samples])
    rare = np.geomspace(1e-4, 0.5, 60)
    for rate in (*rare, *(1 - rare)):
        by_deal = stats.binom.pmf(range(players + 1), players, rate)
        chances = stats.multinomial.pmf(counts, deals, by_deal / by_deal.sum())
        assert chances[(low <= rate) & (rate <= high)].sum() > 0.94, rate


@pytest.mark.parametrize(
    ("deals", "outcomes", "chances", "most"),
    [
        (100, [0, 0.5, 1], [0.2, 0.6, 0.2], 0.97),
        (300, [0, 0.25, 0.5, 0.75], [0.27, 0.49, 0.21, 0.03], 0.97),
        (600, [0, 0.5, 1], [0.01, 0.98, 0.01], 0.985),
        (600, [0.5, 1], [0.995, 0.005], 1),
        (600, [0.5, 1], [0.985, 0.015], 0.985),
        (600, [0.25, 0.5], [0.99, 0.01], 1),
        (600, [0, 0.5], [0.99, 0.01], 0.995),
        (600, [0, 1], [0.01, 0.99], 0.985),
    ],
)
def test_intervals_cover_ordinary_nearly_equal_and_lopsided_tables(deals, outcomes, chances, most):
    samples = np.random.default_rng(0).choice(outcomes, (1000, deals), p=chances).astype(float)
    true = np.dot(outcomes, chances)
    assert 0.93 <= coverage(map(rate_interval, samples), true) <= most


@pytest.mark.parametrize(("usual", "other"), [(0.5, 1), (0.25, 0), (0, 0.5), (1, 0.5)])
def test_the_interval_widens_smoothly_as_deals_begin_to_differ(usual, other):
    samples = (np.where(np.arange(1800) < count, other, usual) for count in range(10))
    widths = np.diff([rate_interval(sample.astype(float)) for sample in samples]).ravel()
    assert (widths[1:] / widths[:-1]).tolist() == pytest.approx([1.1] * 9, abs=0.11)
    assert 3 * abs(other - usual) / 1800 < widths[0] < 0.003


def test_few_deals_never_claim_certainty():
    assert rate_interval(np.ones(1)) == (0, 1)
    assert rate_interval(np.ones(10)) == (pytest.approx(0.7, abs=0.1), pytest.approx(1))
    assert rate_interval(np.zeros(10)) == (pytest.approx(0), pytest.approx(0.3, abs=0.1))


def runs(generator, luck, count, rate, spread, alike):
    """Each run has a rate of its own. In a share `alike` of the deals, all have the same luck."""
    rates = generator.normal(rate, spread, (count, 1, 1))
    own = generator.random((count, *luck.shape))
    shared = generator.random((count, len(luck), 1)) < alike
    return (np.where(shared, luck, own) < rates).mean(axis=2)


@pytest.mark.parametrize(
    ("deals", "counts", "rates", "spreads", "alike", "most"),
    [
        (DEALS, (5, 5), (0.7, 0.6), (0.04, 0.04), 0.3, 0.995),  # the seeds matter most
        (DEALS, (5, 5), (0.7, 0.6), (0.002, 0.002), 0.9, 0.995),  # the deals do
        (DEALS, (2, 10), (0.7, 0.6), (0.05, 0.01), 0.5, 1),
        (DEALS, (3, 3), (0.7, 0.6), (0.01, 0.01), 0, 1),
        (DEALS, (5, 1), (0.7, 0.6), (0.02, 0), 0.5, 0.995),  # against a fixed agent
        (10, (1, 1), (0.99, 0.955), (0, 0), 0.5, 1),  # both often win every match
        (10, (3, 3), (0.99, 0.955), (0.002, 0.01), 0.9, 1),
        (10, (1, 1), (0.52, 0.5), (0, 0), 1, 1),  # they nearly always play alike
        (50, (5, 5), (0.51, 0.5), (0, 0), 1, 1),
    ],
)
def test_a_group_s_interval_and_a_difference_s_cover(deals, counts, rates, spreads, alike, most):
    generator, intervals = np.random.default_rng(0), []
    for luck in generator.random((400, deals, 2)):
        first, second = (
            runs(generator, luck, *group, alike)
            for group in zip(counts, rates, spreads, strict=True)
        )
        intervals.append([group_interval(first), difference_interval(first, second)])
    shares = coverage(intervals, [rates[0], rates[0] - rates[1]])
    assert ((shares > 0.93) & (shares <= most)).all(), shares


def test_between_two_agents_a_large_sample_gets_the_paired_interval():
    first, second = np.random.default_rng(0).integers(3, size=(2, 1, 2000)) / 2
    expected = stats.ttest_rel(first[0], second[0]).confidence_interval()
    assert difference_interval(first, second) == pytest.approx(tuple(expected), abs=2e-4)


def test_where_only_the_seeds_differ_the_interval_is_student_s():
    rates = [0.5, 0.56, 0.61, 0.58]
    expected = stats.ttest_1samp(rates, 0).confidence_interval()
    assert group_interval(np.tile(rates, (DEALS, 1)).T) == pytest.approx(tuple(expected))


def test_runs_that_win_every_match_leave_some_doubt():
    low, high = group_interval(np.ones((3, DEALS)))
    assert 0.97 < low < high == 1


def test_the_chance_of_better_counts_pairs_of_runs_and_half_of_the_ties():
    first, second = np.array([[0.5], [0.7]]), np.array([[0.4], [0.5], [0.6]])
    assert chance_of_better(first, second) == (1 + 0.5 + 3) / 6


def test_runs_that_happen_to_tie_keep_the_luck_of_the_deals():
    low, high = group_interval(np.array([[1, 0, 0.5, 0] * 3, [0, 0.5, 0, 1] * 3]))
    assert high - low > 0.1


def test_a_band_spans_the_steps_that_all_runs_reached():
    def curve(*rates):
        rates = np.array(rates)
        return Band(np.arange(len(rates)) + 1, rates, rates - 0.02, rates + 0.01)

    band = mean_curve([curve(0.5, 0.6, 0.9), curve(0.5, 0.62)])
    assert band.steps.tolist() == [1, 2]
    assert band.mean == pytest.approx([0.5, 0.61])
    assert band.high - band.mean == pytest.approx([0.01 / 2**0.5, 0.12706], abs=1e-5)
    assert band.mean - band.low == pytest.approx([0.02 / 2**0.5, 0.12706], abs=1e-5)


@pytest.mark.parametrize(
    ("count", "deals", "rate", "spread", "most"),
    [(1, 10, 0.9, 0, 1), (2, 10, 0.98, 0, 1), (5, 10, 0.99, 0.002, 1), (5, 200, 0.7, 0.05, 0.98)],
)
def test_a_band_covers(count, deals, rate, spread, most):
    generator, curves = np.random.default_rng(0), []
    for _ in range(count):  # each step is a study of its own
        checks = runs(generator, np.zeros((deals, 2)), 400, rate, spread, alike=0)
        ends = np.transpose([rate_interval(check) for check in checks])
        curves.append(Band(np.arange(400), checks.mean(axis=1), *ends))
    band = mean_curve(curves)
    assert 0.93 < coverage(zip(band.low, band.high, strict=True), rate) <= most


def test_ratings_recover_the_strengths_behind_a_matrix():
    true = np.array([-300.0, 100, 200])
    rates = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert statistics.fit_ratings(rates, 10**7) == pytest.approx(true, abs=0.2)
    unbeaten, lead = np.array([[np.nan, 1], [0, np.nan]]), 400 * np.log10(4000.5 / 0.5)
    both = statistics.fit_ratings(np.stack([unbeaten, unbeaten.T]), 4000)
    np.testing.assert_allclose(both, np.array([[1, -1], [-1, 1]]) * lead / 2)


def duels(generator, elos, deals):
    chances = 1 / (1 + 10 ** ((elos - elos[:, None]) / 400))
    wins = generator.binomial(2, chances[..., None], (*chances.shape, deals)) / 2
    above = np.triu(chances, 1)[..., None] > 0
    return np.where(above, wins, 1 - wins.transpose(1, 0, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("elos", "deals"),
    [([-75, 75], 10), ([-400, 400], 10), ([-400, -50, 120, 330], 10), ([-100, 0, 100], 100)],
)
def test_a_rating_s_interval_covers(elos, deals, monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 200)
    generator, elos = np.random.default_rng(0), np.array(elos)
    found = (
        statistics.rating_intervals(duels(generator, elos, deals), generator) for _ in range(100)
    )
    assert coverage(found, elos).mean() > 0.93


@pytest.mark.parametrize(("usual", "others"), [(0.5, 0), (0.5, 1), (0.5, 600), (0, 30)])
def test_a_rating_s_interval_follows_the_win_rate_s_also_where_deals_are_alike(usual, others):
    wins = np.where(np.arange(2000) < others, 1.0, usual)
    matrix = np.array([[wins * np.nan, wins], [1 - wins, wins * np.nan]])
    ends = [
        statistics.fit_ratings(np.array([[0, rate], [1 - rate, 0]]), 4000)[0]
        for rate in rate_interval(wins)
    ]
    found = statistics.rating_intervals(matrix, np.random.default_rng(0))[0]
    assert found.tolist() == pytest.approx(ends, abs=0.2 * (ends[1] - ends[0]))
