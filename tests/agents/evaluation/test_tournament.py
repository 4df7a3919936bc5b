"""Tournaments: their cells, ratings and styles, and what a stop leaves of them."""

import csv
import json
import signal
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from zwijn_agents import AgentError, evaluate, load_agent, tournament
from zwijn_agents._common import progress
from zwijn_agents._evaluation import suites
from zwijn_agents._evaluation.arena import StyleCounter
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


def test_an_unbeaten_agent_s_rating_has_no_upper_end():
    result = tournament(["random", "champion"], DUEL, matches=20, seed=1)
    assert result.win_rates[1, 0] == 1
    loser, winner = result.ratings
    assert -np.inf == loser.elo_ci[0] < loser.elo < loser.elo_ci[1] < 0
    assert 0 < winner.elo_ci[0] < winner.elo < winner.elo_ci[1] == np.inf
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert data["ratings"][1]["elo_ci"] == [winner.elo_ci[0], None]
    assert "to +inf" in str(result)


def test_at_a_larger_table_each_entry_is_one_agent_against_copies():
    config = GameConfig(num_players=3)
    result = tournament(["greedy", "random"], config, matches=90)
    assert result.win_rates[0, 1] == evaluate(["greedy", "random"], config, 90).agents[0].win_rate
    assert result.win_rates[1, 0] < 1 / 3
    assert result.ratings is None


@pytest.mark.slow
@pytest.mark.parametrize("command", ["tournament greedy random expert", "evaluate greedy --suite"])
def test_many_tables_have_one_count_of_progress_in_plain_lines(command, zwijn, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(suites, "_MATCHES", 12)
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
    assert counter.counts[:, counter.BONUSES].tolist() == bonuses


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


def failing(monkeypatch, fail):
    """The name of an agent that calls `fail` in place of its first move."""
    module = SimpleNamespace(make=lambda config, seed: SimpleNamespace(act=lambda _: fail()))
    monkeypatch.setitem(sys.modules, "failing", module)
    return "failing:make"


@pytest.mark.parametrize(
    ("fail", "status"),
    [
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
        (lambda: 1 / 0, 2),
    ],
)
def test_a_stop_prints_and_writes_the_finished_pairings(fail, status, zwijn, monkeypatch):
    agents = "greedy", "random", failing(monkeypatch, fail)
    outcome = zwijn("tournament", *agents, "--players=2", "--matches=8", "--csv=t.csv")
    (row, _) = csv.DictReader(Path("t.csv").read_text().splitlines())
    alone = evaluate(agents[:2], DUEL, matches=8).agents[0].win_rate
    assert (float(row["win_rate"]), row["partial"]) == (alone, "True")
    assert (outcome.status, "partial" in outcome.out) == (status, True)
    assert f"{alone:.1%}" in outcome.out


def test_python_gets_the_finished_pairings_with_the_error(monkeypatch, tmp_path):
    broken = failing(monkeypatch, lambda: 1 / 0)
    with pytest.raises(AgentError) as caught:
        tournament(["greedy", "random", broken], DUEL, matches=8)
    result = caught.value.partial_result
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (data["partial"], data["ratings"], data["win_rates"][2]) == (True, None, [None] * 3)
    assert [style.name for style in result.styles] == ["greedy", "random"]
    result.save_heat_map(tmp_path / "t.svg")
    assert "partial" in (tmp_path / "t.svg").read_text("utf-8")
    with pytest.raises(AgentError) as caught:
        tournament([broken, "greedy"], DUEL, matches=8)
    assert caught.value.partial_result is None


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("tournament greedy", "2 to 256 agents"),
        ("tournament greedy random --mixed", "tables of 4 takes 4 to 256"),
        ("tournament greedy random --move-seconds 1", "needs --isolate"),
        ("tournament greedy random --matches 1", "two deals"),
        ("tournament greedy random --heat-map a.txt", ".png"),
        ("tournament greedy random --csv no/such/a.csv", "folder that exists"),
    ],
)
def test_a_mistake_gets_one_message(command, cause, zwijn, tmp_path):
    status, _, err = zwijn(*command.split())
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])
