"""Tournaments, the suite and best responses."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

from zwijn_agents import evaluate, exploit, load_agent, run_suite, tournament
from zwijn_agents._cli.main import main
from zwijn_agents._common import progress as _console
from zwijn_agents._common.seeds import Purpose
from zwijn_agents._evaluation import arena, ratings
from zwijn_agents._evaluation import suites as suite
from zwijn_agents._evaluation.evaluate import deal_seeds
from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_agents._evaluation.tournament import StyleCounter
from zwijn_env import BatchEnv, GameConfig, View, actions

DUEL = GameConfig(num_players=2)


def named(name):
    agent = load_agent("greedy", seed=0)
    agent.name = name
    return agent


@pytest.fixture(scope="module")
def duels():
    return tournament(["random", "greedy", "expert"], DUEL, matches=200)


def test_two_player_results_are_complements_and_rank_the_agents(duels):
    assert np.nansum(duels.win_rates + duels.win_rates.T) == pytest.approx(6)
    elos = [rating.elo for rating in duels.ratings]
    assert elos == sorted(elos)
    assert sum(elos) == pytest.approx(0, abs=1e-6)
    assert all(r.elo_ci[0] < r.elo < r.elo_ci[1] for r in duels.ratings)
    data = json.loads(json.dumps(duels.to_dict(), allow_nan=False))
    assert (data["win_rates"][0][0], data["win_rates"][1][0]) == (None, duels.win_rates[1, 0])


def test_at_a_larger_table_each_entry_is_one_agent_against_copies():
    config = GameConfig(num_players=3)
    result = tournament(["greedy", "random"], config, matches=90)
    assert result.win_rates[0, 1] == evaluate(["greedy", "random"], config, 90).agents[0].win_rate
    assert result.win_rates[1, 0] < 1 / 3
    assert result.ratings is None


def test_ratings_recover_the_strengths_behind_a_matrix():
    true = np.array([-300.0, 100, 200])
    rates = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert ratings.fit_ratings(rates, 10**7) == pytest.approx(true, abs=0.2)
    unbeaten, lead = np.array([[np.nan, 1], [0, np.nan]]), 400 * np.log10(4000.5 / 0.5)
    both = ratings.fit_ratings(np.stack([unbeaten, unbeaten.T]), 4000)
    np.testing.assert_allclose(both, np.array([[1, -1], [-1, 1]]) * lead / 2)


@pytest.mark.slow
def test_about_95_percent_of_rating_intervals_cover_equal_agents():
    wins = evaluate(["greedy", "greedy"], DUEL, matches=24_000).deal_wins.reshape(100, 120, 2)
    generator, covered = np.random.default_rng(0), 0
    for deals in wins:
        matrix = np.full((2, 2, 120), np.nan)
        matrix[0, 1], matrix[1, 0] = deals.T
        low, high = ratings.rating_intervals(matrix, generator)[0]
        covered += low <= 0 <= high
    assert 88 <= covered <= 99


@pytest.mark.parametrize(("usual", "others"), [(0.5, 0), (0.5, 1), (0.5, 60), (0, 0), (0, 3)])
def test_a_ratings_interval_follows_the_win_rates_also_where_deals_are_alike(usual, others):
    wins = np.where(np.arange(200) < others, 1.0, usual)
    matrix = np.array([[wins * np.nan, wins], [1 - wins, wins * np.nan]])
    ends = [
        ratings.fit_ratings(np.array([[0, rate], [1 - rate, 0]]), 400)[0]
        for rate in rate_interval(wins)
    ]
    found = ratings.rating_intervals(matrix, np.random.default_rng(0))[0]
    assert found.tolist() == pytest.approx(ends, abs=0.12 * (ends[1] - ends[0]))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["tournament greedy random expert", "evaluate greedy --suite"])
def test_many_tables_have_one_count_of_progress_in_plain_lines(command, zwijn, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(suite, "_MATCHES", 12)
    err = zwijn(*command.split(), *["--matches=12"] * ("tournament" in command)).err
    percents = [int(line.split()[1].rstrip("%")) for line in err.split("\n")[:-1]]
    assert percents == sorted(set(percents))
    assert (percents[-1], len(percents) <= 11) == (100, True)


def test_styles_agree_with_what_an_agent_counts_itself():
    class Counting:
        def __init__(self):
            self.inner, self.seen = load_agent("random", seed=0), Counter()

        def act(self, observation):
            action = self.inner.act(observation)
            self.seen[str(actions.decode(action).kind)] += 1
            self.seen["by choice"] += action == 0 and len(View.of(observation).legal_moves) > 1
            return action

    agent = Counting()
    own, greedy = tournament([agent, "greedy"], GameConfig(3, rounds=1), matches=6).styles
    by_choice, turns = agent.seen.pop("by choice"), sum(agent.seen.values())
    assert own.kinds == pytest.approx({kind: agent.seen[kind] / turns for kind in own.kinds})
    assert own.draws_by_choice == pytest.approx(by_choice / turns)
    assert greedy.draws_by_choice == 0 < greedy.seconds_per_move


@pytest.mark.parametrize(
    ("position", "move", "bonuses"),
    [
        ({"hands": [[1, "dung", "dung"], [3, "dung"]]}, "dung to seat +1", [1, 0]),
        ({"hands": [[1], [8, "dung", "dung", "dung"]]}, "match 8", [0, 1]),
        ({"hands": [[1], [3, "dung", "dung"]], "draw": ["dung"], "turn": 999}, "draw", [0, 1]),
        ({"hands": [[1], [3, "dung", "dung"]], "draw": [2], "turn": 999}, "draw", [0, 0]),
    ],
)
def test_a_bonus_is_counted_however_the_round_ends(position, move, bonuses):
    games, counter = BatchEnv(1, seed=0, config=DUEL), StyleCounter(2)
    step = games.reset(positions=[position | {"top": 8, "player": 1}])
    chosen = np.array([actions.from_words(move)])
    counter.before(games, step, np.array([[0, 1]]), chosen)
    counter.after(games.step(chosen))
    assert (counter.bonuses.tolist(), counter.rounds.tolist()) == (bonuses, [1, 1])


def test_names_stay_text_in_the_csv_and_the_heat_map(tmp_path):
    names = ["=1+1", "007", 'a,"b"\n$\\frac$', "007"]
    result = tournament(list(map(named, names)), GameConfig(3, rounds=1), matches=6)
    result.save_csv(tmp_path / "r.csv")
    result.save_heat_map(tmp_path / "r.png")
    with open(tmp_path / "r.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["agent"] for row in rows} == {"'=1+1", "'007 (1)", 'a,"b"\\n$\\frac$', "'007 (2)"}
    assert float(rows[0]["win_rate"]) == result.win_rates[0, 1]
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_a_cell_is_what_evaluate_gives_whoever_else_takes_part():
    result = tournament(["random", "greedy", "expert"], DUEL, matches=60, seed=3)
    alone = evaluate(["greedy", "expert"], DUEL, matches=60, seed=3)
    assert result.deal_wins[1, 2].tolist() == alone.deal_wins[:, 0].tolist()


@pytest.mark.slow
def test_a_weak_response_claims_nothing_and_its_run_names_the_opponents_version(tmp_path):
    result = exploit("Expert", 20, steps=1, games=8, check_matches=0, out=tmp_path)
    assert "no clear gain" in str(result)
    assert 'opponent = "expert-v0"' in (tmp_path / "settings.toml").read_text()


def test_suite_v0_never_changes():
    assert suite._OPPONENTS == ("random", "greedy", "expert-v0", "champion-v0")
    assert arena._DEALS_AT_ONCE == 1024
    assert (suite._TABLE_SIZES, suite._MATCHES) == ((2, 4, 6), 3600)
    assert int(deal_seeds(2, 3600, DUEL, Purpose.SUITE)[-1]) == 3996470304653463540


@pytest.mark.slow
def test_a_scorecard_has_every_cell_and_repeats(monkeypatch, capsys):
    monkeypatch.setattr(suite, "_MATCHES", 12)
    assert main(["evaluate", "greedy", "--suite", "--json"]) == 0
    card = run_suite("greedy")
    assert json.loads(capsys.readouterr().out) == card.to_dict()
    assert len({(r.num_players, r.agents[1].name) for r in card.results}) == 12
    assert "champion-v0" in str(card)
    # Deals, seating, tie-breaks and the opponents' every move go into these.
    totals = [round(result.agents[0].mean_score * 12) for result in card.results]
    assert totals == [619, 1500, 1552, 1659, 801, 1239, 1817, 1088, 799, 2376, 2359, 1731]


@pytest.mark.slow
def test_a_best_response_learns_an_opponents_weakness(tmp_path):
    result = exploit(
        "greedy", 1000, steps=500_000, games=512, rollout_steps=16, check_matches=0, out=tmp_path
    )
    assert result.to_dict()["lower_bound"] > 0.55
    assert "lower bound" in str(result)


@pytest.mark.slow
def test_a_best_response_starts_from_the_weights_given(tmp_path):
    settings = {"steps": 1, "games": 8, "learning_rate": 1e-12, "check_matches": 0}
    result = exploit("champion", 40, init="champion", out=tmp_path, **settings)
    assert (result.evaluation.deal_wins == 0.5).all()  # the same player in both seats


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --suite", "one agent"),
        ("evaluate greedy --suite --players 2", "no --players"),
        ("evaluate greedy --suite --seed 0", "no --seed"),
        ("evaluate greedy --suite suite-v9", "'suite-v0' or 'variants-v0'"),
        ("evaluate greedy --suite --mini", "no --mini"),
        ("evaluate greedy --suite variants-v0 --hand-size 7", "no --hand-size"),
        ("tournament greedy", "2 to 64 agents"),
        ("tournament greedy random --matches 1", "two deals"),
        ("tournament greedy random --heat-map a.txt", ".png"),
        ("tournament greedy random --csv no/such/a.csv", "folder that exists"),
        ("exploit gredy", "'greedy'"),
        ("exploit greedy --players 2-3", "one table size"),
    ],
)
def test_a_mistake_gets_one_message(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
