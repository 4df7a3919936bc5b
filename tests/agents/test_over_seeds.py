"""The statistics of a comparison, on made-up runs whose true win rates are known."""

import numpy as np
import pytest
from scipy import stats

from zwijn_agents._studies.over_seeds import (
    chance_of_better,
    difference_interval,
    mean_curve,
    mean_interval,
)

DEALS, STUDIES = 300, 800


def runs(generator, luck, count, rate, spread, alike):
    """Each run has a rate of its own. In a share `alike` of the deals, all have the same luck."""
    rates = generator.normal(rate, spread, (count, 1, 1))
    own = generator.random((count, DEALS, 2))
    shared = generator.random((count, DEALS, 1)) < alike
    return (np.where(shared, luck, own) < rates).mean(axis=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counts", "spreads", "alike"),
    [
        ((5, 5), (0.04, 0.04), 0.3),  # the seeds matter most
        ((5, 5), (0.002, 0.002), 0.9),  # the deals do: the seeds' t interval alone would be narrow
        ((2, 10), (0.05, 0.01), 0.5),
        ((3, 3), (0.01, 0.01), 0.0),
        ((5, 1), (0.02, 0.0), 0.5),  # against a fixed agent
    ],
)
def test_the_intervals_cover_the_truth_95_times_in_100(counts, spreads, alike):
    generator, covered = np.random.default_rng(0), []
    for _ in range(STUDIES):
        luck = generator.random((DEALS, 2))
        first = runs(generator, luck, counts[0], 0.7, spreads[0], alike)
        second = runs(generator, luck, counts[1], 0.6, spreads[1], alike)
        (low, high), (least, most) = mean_interval(first), difference_interval(first, second)
        covered.append([low <= 0.7 <= high, least <= 0.1 <= most])
    shares = np.mean(covered, axis=0)
    assert (shares > 0.93).all(), shares
    assert (shares < 0.995).all(), shares


def test_where_only_the_seeds_differ_the_interval_is_student_s():
    rates = [0.5, 0.56, 0.61, 0.58]
    expected = stats.ttest_1samp(rates, 0).confidence_interval()
    assert mean_interval(np.tile(rates, (DEALS, 1)).T) == pytest.approx(tuple(expected))


def test_between_two_agents_the_interval_is_the_paired_one():
    first, second = np.random.default_rng(0).integers(3, size=(2, 1, DEALS)) / 2
    expected = stats.ttest_rel(first[0], second[0]).confidence_interval()
    assert difference_interval(first, second) == pytest.approx(tuple(expected))


def test_runs_that_win_every_match_leave_some_doubt():
    low, high = mean_interval(np.ones((3, DEALS)))
    assert 0.97 < low < high == 1


def test_the_chance_of_better_counts_pairs_of_runs_and_half_of_the_ties():
    first, second = np.array([[0.5], [0.7]]), np.array([[0.4], [0.5], [0.6]])
    assert chance_of_better(first, second) == (1 + 0.5 + 3) / 6


def test_a_band_spans_the_steps_that_all_runs_reached():
    band = mean_curve([np.array([[1, 2, 3], [0.5, 0.6, 0.9]]), np.array([[1, 2], [0.5, 0.62]])])
    assert band.steps.tolist() == [1, 2]
    assert band.mean == pytest.approx([0.5, 0.61])
    assert band.high - band.mean == pytest.approx([0, 0.12706], abs=1e-5)


def test_runs_that_happen_to_tie_keep_the_luck_of_the_deals():
    low, high = mean_interval(np.array([[1, 0, 0.5, 0] * 3, [0, 0.5, 0, 1] * 3]))
    assert high - low > 0.1
