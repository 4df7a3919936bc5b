"""Tournaments of files and programs: forfeits, mixed tables, stored results and executors."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from zwijn_agents import load_agent, read_records, tournament
from zwijn_agents._evaluation.statistics import table_ratings
from zwijn_agents._evaluation.tables import Terms, mixed_tables
from zwijn_env import GameConfig, InputError, zwijn_v0

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it ends process groups")

SHORT, DUEL = GameConfig(4, rounds=1), GameConfig(2, rounds=1)
BUILT_IN = ["random", "greedy", "expert", "champion-v0"]
BOT = """
import os, subprocess, sys, time

class Bot:
    def act(self, observation):
        legal = observation["action_mask"].nonzero()[0]
        {}
        return legal[{}]
"""
# What each does, and what its log must say.
BROKEN = {
    "raises": ("1 / 0", "ZeroDivisionError"),
    "exits": ("os._exit(3)", "exited"),
    "prints": ("print('thinking')", "printed 'thinking'"),
    "floods": ("while True: print('x' * 999)", "which is not one action id"),
    "illegal": ("return (observation['action_mask'] == 0).argmax()", "made an illegal move"),
    "fills_its_log": ("while True: print('x' * 999, file=sys.stderr)", "mebibyte"),
    "returns_nothing": ("return", "None"),
    "hangs": ("subprocess.run(['sleep', '600'])", "did not answer within 2 s"),
}


def bot(name, does="pass", index=-1):
    Path(f"{name}.py").write_text(BOT.format(does, index))
    return f"{name}.py"


def processes_here():
    """All others that run in the test's folder."""
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if p.info["cwd"] == os.getcwd() and p.pid != os.getpid()]


def wait_until(happened):
    for _ in range(3000):
        if happened():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def played(folder):
    lines = Path(folder, "results.jsonl").read_text().splitlines()
    return [line for line in lines if '"wins"' in line]


def results(result):
    return {key: value for key, value in result.to_dict().items() if key != "styles"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_bot_forfeits_and_its_log_says_why_and_where(name, zwijn):
    does, cause = BROKEN[name]
    flags = "--players=2 --rounds=1 --matches=2 --isolate --move-seconds=2 --out=league --json"
    status, out, _ = zwijn("tournament", bot(name, does), bot("fine"), *flags.split())
    data = json.loads(out)
    assert (status, data["forfeits"]) == (0, {f"{name}.py": 2, "fine.py": 0})
    assert data["win_rates"] == [[None, 0], [1, None]]
    (log,) = [path.read_text() for path in Path("league/logs").iterdir()]
    assert cause in log
    position = json.loads(log.split("The position: ")[1].splitlines()[0])
    zwijn_v0.env(config=DUEL).reset(options={"position": position})
    assert [record.over for record in read_records("league/forfeits.jsonl")] == [True, True]
    assert zwijn("replay", "league/forfeits.jsonl").status == 0
    assert not [p for p in processes_here() if "resource_tracker" not in str(p.cmdline())]


@pytest.mark.parametrize("text", ["def (", "x = 1", "import sys; sys.exit()", ""])
def test_a_file_that_does_not_load_forfeits_and_stops_nothing(text):
    Path("bad.py").write_text(text)
    result = tournament(["bad.py", "random"], DUEL, 2, isolate=True)
    assert result.forfeits == {"bad.py": 2, "random": 0}
    assert "cannot load the agent" in result.forfeit_log[0]["reason"]


@pytest.mark.slow
def test_starting_has_its_own_allowance_and_may_print():
    Path("slow.py").write_text(
        f"print('hello'); import time; time.sleep(2.2)\n{BOT.format('', -1)}"
    )
    clock = {"isolate": True, "move_seconds": 2}
    assert tournament(["slow.py", "random"], DUEL, 2, **clock).forfeits["slow.py"] == 0
    late = tournament(["slow.py", "random"], DUEL, 2, **clock, start_seconds=0)
    assert late.forfeits["slow.py"] == 2


def test_no_process_sees_two_seats_of_a_match_or_one_deal_twice():
    notes = (
        "print(observation['observation'].tobytes().hex(), file=open(f'{os.getpid()}.log', 'a'))"
    )
    tournament([bot("spy", notes), "greedy"], GameConfig(3, rounds=1), 3, isolate=True)
    logs = [path.read_text().split() for path in Path().glob("*.log")]
    assert len(logs) == 3  # alone among copies of greedy, and in two seats against it
    assert len({line for log in logs for line in log}) == sum(map(len, logs))


@pytest.mark.slow
def test_thirty_bots_survive_a_kill_and_a_late_entry_costs_only_its_own_matches(zwijn):
    broken = [bot(name, BROKEN[name][0]) for name in list(BROKEN)[:5]]
    bots = broken + [bot(f"s{n}", index=f"-1 - {n % 4} % len(legal)") for n in range(25)]
    flags = ["--players=4", "--rounds=1", "--matches=8", "--mixed", "--isolate", "--json"]
    whole = json.loads(zwijn("tournament", *bots, *flags, "--out=whole").out)
    assert {name for name, count in whole["forfeits"].items() if count} == set(broken)
    assert [row["win_rate"] for row in whole["standings"] if row["agent"] in broken] == [0] * 5

    command = [sys.executable, "-m", "zwijn_agents", "tournament", *bots, *flags, "--out=league"]
    before = processes_here()
    with subprocess.Popen(command) as job:
        wait_until(lambda: Path("league/results.jsonl").exists() and len(played("league")) >= 25)
        job.send_signal(signal.SIGKILL)
    wait_until(lambda: processes_here() == before)
    kept = played("league")
    assert len(kept) < len(played("whole")) == 60
    assert json.loads(zwijn("tournament", *bots, *flags, "--out=league").out) == whole
    assert played("league")[: len(kept) - 1] == kept[:-1]
    assert Path("league/standings.md").read_text() == Path("whole/standings.md").read_text()

    late = json.loads(zwijn("tournament", *bots, bot("late"), *flags, "--out=whole").out)
    added = list(map(json.loads, played("whole")[60:]))
    assert [("late.py" in table["names"], table["matches"]) for table in added] == [(True, 1)] * 8
    assert len(late["ratings"]) == 31


def test_only_a_changed_file_plays_anew_and_other_terms_are_refused():
    agents = [bot("ann"), "greedy", "random"]
    first = tournament(agents, DUEL, 8, out="league")
    tournament(agents[::-1], DUEL, 8, out="league")
    assert len(played("league")) == 3
    bot("ann", index=0)
    assert tournament(agents, DUEL, 8, out="league").win_rates[0, 1] < first.win_rates[0, 1]
    assert [json.loads(line)["names"][0] for line in played("league")[3:]] == ["ann.py"] * 2
    with pytest.raises(InputError, match="played with the seed 0, and not 1"):
        tournament(agents, DUEL, 8, seed=1, out="league")
    with pytest.raises(InputError, match="already exists"):
        tournament(agents, DUEL, 8, out=".")


def test_a_program_of_any_language_is_watched_and_an_edit_during_play_is_not_stored():
    Path("bot.any").write_text("echo 1000")
    agents = ["exec:sh bot.any", "random"]
    assert tournament(agents, DUEL, 2, isolate=True, seed=4321, out="league").forfeits[agents[0]]
    assert "4321" not in Path("league/standings.md").read_text()
    Path("bot.any").write_text("echo >>bot.any")
    with pytest.raises(InputError, match="has changed meanwhile"):
        tournament(agents, DUEL, 2, isolate=True, seed=4321, out="league")
    assert len(played("league")) == 1


def test_a_line_that_a_kill_cut_off_is_played_again():
    whole = tournament(BUILT_IN, SHORT, 6, mixed=True, out="league")
    file = Path("league/results.jsonl")
    file.write_bytes(file.read_bytes()[:-40])
    for _ in range(2):
        assert results(tournament(BUILT_IN, SHORT, 6, mixed=True, out="league")) == results(whole)
    assert len(played("league")) == 7


def test_a_format_1_folder_still_opens_and_nothing_is_played_again():
    shutil.copytree(Path(__file__).parents[2] / "data/formats/league-1", "league")
    stored = Path("league/standings.csv").read_text(), played("league")
    agents = ["random", "greedy", "expert-v0", "exec:echo no"]
    result = tournament(agents, GameConfig(3, rounds=1), 3, mixed=True, isolate=True, out="league")
    assert result.forfeits["exec:echo no"] == 3
    assert played("league") == stored[1]
    before, now = (csv.DictReader(text.splitlines()) for text in (stored[0], _standings()))
    assert {row["agent"]: float(row["elo"]) for row in before} == pytest.approx(
        {row["agent"]: float(row["elo"]) for row in now}, abs=0.1
    )


def _standings():
    return Path("league/standings.csv").read_text()


def test_names_stay_text_in_the_standings(zwijn):
    agents = bot("=a|*b*"), "greedy", "random"
    flags = "--players=3", "--matches=4", "--mixed", "--csv=s.csv", "--markdown=s.md"
    assert zwijn("tournament", *agents, *flags).status == 0
    rows = csv.DictReader(Path("s.csv").read_text().splitlines())
    assert {row["agent"] for row in rows} == {"'=a|*b*.py", "greedy", "random"}
    assert r"a\|\*b\*" in Path("s.md").read_text()


@pytest.mark.parametrize("seats", [3, 4, 6])
def test_each_agent_follows_each_other_one_about_equally_often(seats):
    names, terms = list("abcdefghij"), Terms(GameConfig(seats), 0, False, True, None)
    tables = mixed_tables(names, 360, terms, [], 0)
    counts, after = Counter(), Counter()
    for table in tables:
        assert len(set(table.names)) == seats
        counts.update(table.names * table.matches)
        after.update([*zip(table.names, np.roll(table.names, 1), strict=True)] * table.matches)
    assert 360 == min(counts.values()) >= max(counts.values()) - 3
    # Tables drawn at random would give about 10 to 70.
    assert 33 <= min(after.values()) <= max(after.values()) <= 48
    assert len(after) == 90


@pytest.mark.parametrize(("seats", "matches"), [(3, 20), (4, 20), (4, 120), (6, 40)])
def test_the_mixed_ratings_intervals_cover_the_truth(seats, matches):
    generator, names, covered = np.random.default_rng(0), list("abcdefgh"), []
    tables = mixed_tables(names, matches, Terms(GameConfig(seats), 0, False, True, None), [], 0)
    seated = np.searchsorted(names, [table.names for table in tables])
    for _ in range(150):
        elos = generator.normal(0, 120, len(names))
        odds = 10 ** (elos[seated] / 400)
        wins = generator.multinomial(1, odds / odds.sum(axis=1, keepdims=True)).astype(float)
        rated = table_ratings(seated, wins, len(names))
        truth = elos - elos[np.isfinite(rated).all(axis=1)].mean()  # as the ratings are centred
        covered += list((rated[:, 1] <= truth) & (truth <= rated[:, 2]))
    assert 0.935 < np.mean(covered) < 0.985


def test_shared_wins_count_in_part_and_a_bot_that_never_wins_bends_no_other_rating():
    shared = table_ratings([[0, 1, 2]], [[300, 150.5, 149.5]], 3)
    assert shared[0, 0] - shared[1:, 0] == pytest.approx([120, 120], abs=2)
    rated = table_ratings([[0, 1, 2], [0, 1, 3]], [[300, 150.5, 149.5], [2, 1, 0]], 4)
    assert rated[:3] == pytest.approx(shared, abs=1)
    assert -np.inf == rated[3, 1] < rated[3, 0] < min(rated[:3, 0].min(), rated[3, 2])


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"mixed": True}, {"mixed": True, "isolate": True}])
def test_the_results_do_not_depend_on_the_executor(options, dask):
    chance = bot("chance", "import random", "random.randrange(len(legal))")
    agents = [chance if options.get("isolate") else bot("ann"), "random", "greedy", "expert"]
    alone = results(tournament(agents, SHORT, 8, **options))
    with ThreadPoolExecutor(2) as threads:
        for executor in (threads, dask):
            assert results(tournament(agents, SHORT, 8, **options, executor=executor)) == alone


def test_a_live_agent_stays_in_this_process(dask):
    live = load_agent("greedy", seed=0)
    act_batch, asked = live.act_batch, []
    live.act_batch = lambda *given: asked.append(1) or act_batch(*given)
    result = tournament([live, "random", "greedy"], DUEL, 8, executor=dask)
    assert asked
    assert np.isnan(result.win_rates).sum() == 3
