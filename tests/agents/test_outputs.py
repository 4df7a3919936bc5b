"""Records, tables and pictures: no finished match is lost, and no file of the user's is spoilt."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest

from zwijn_agents import (
    AgentError,
    Tournament,
    append_records,
    evaluate,
    load_agent,
    read_records,
    tournament,
)
from zwijn_agents._evaluation import arena
from zwijn_agents._storage import records as append
from zwijn_agents._storage import records as record_file
from zwijn_env import BatchEnv, GameConfig, InputError

DUEL = GameConfig(num_players=2, rounds=1)
TOURNAMENT = "tournament", "greedy", "random", "--players=3", "--matches=6", "--rounds=1"


@pytest.fixture
def records(zwijn):
    evaluate(["greedy", "random"], DUEL, matches=4, record="m.jsonl")
    return list(read_records("m.jsonl"))


@pytest.fixture
def no_play(monkeypatch):
    return lambda: monkeypatch.setattr(arena, "_play_out", lambda *_: pytest.fail("it played"))


@contextlib.contextmanager
def disk_full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


class Failing:
    name = "a"

    def __init__(self, at=0, error=None):
        self.agent, self.calls, self.at, self.error = load_agent("expert", seed=0), 0, at, error

    def act_batch(self, observations, masks):
        self.calls += 1
        if self.error and self.calls >= self.at:
            raise self.error
        return self.agent.act_batch(observations, masks)


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyError, AgentError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_an_evaluation_that_stops_keeps_its_finished_matches(error, raised, zwijn):
    evaluate([whole := Failing(), "random"], DUEL, matches=20, record="all.jsonl")
    with pytest.raises(raised):
        evaluate([Failing(whole.calls, error), "random"], DUEL, matches=20, record="some.jsonl")
    every, kept = list(read_records("all.jsonl")), list(read_records("some.jsonl"))
    assert kept == [record for record in every if record in kept]
    assert 17 <= len(kept) < 20


@pytest.mark.parametrize(
    "write",
    [
        lambda data: json.dumps(data, indent=2),
        lambda data: json.dumps([data]),
        lambda data: json.dumps(data | {"format": 2}),
        lambda data: f"# mine\n{json.dumps(data)}\n",
        lambda data: "{",
    ],
)
def test_records_go_only_behind_a_first_line_that_is_one(write, zwijn, records, no_play):
    Path("mine").write_text(text := write(records[0].to_dict()))
    no_play()
    status, _, err = zwijn("evaluate", "--record=mine")
    assert (status, "not a file of records (line 1: " in err) == (2, True)
    with pytest.raises(InputError, match="not a file of records"):
        append_records("mine", records)
    assert Path("mine").read_text() == text


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "--record", "out.jsonl"),
        ("play", "greedy", "--record", "out.jsonl"),
        (*TOURNAMENT, "--csv", "out.csv"),
        (*TOURNAMENT, "--heat-map", "out.png"),
        ("replay", "m.jsonl", "--gif", "out.gif"),
    ],
    ids=lambda command: command[0] + command[-2],
)
def test_a_bad_output_is_refused_before_the_work(command, zwijn, records, no_play, monkeypatch):
    *flags, name = command
    no_play()
    monkeypatch.setenv("HOME", os.getcwd())
    assert "is a folder" in zwijn(*flags, f"{name}/").err
    assert not Path(name).exists()
    Path(name).write_text("mine")
    assert "exists, and is not" in zwijn(*flags, f"~/{name}").err
    assert Path(name).read_text() == "mine"
    Path(name).write_text("")
    Path(name).chmod(0o444)
    status, out, err = zwijn(*flags, name)
    assert (status, out, "read-only" in err) == (2, "", True)


def test_a_file_that_would_pass_its_limit_is_refused_before_the_work(zwijn, no_play):
    no_play()
    status, _, err = zwijn("evaluate", "--matches=2000000", "--record=m.jsonl")
    assert (status, "would go past the limit" in err, os.listdir()) == (2, True, [])


def test_matches_that_turn_out_long_are_refused_after_one_batch(zwijn, monkeypatch):
    monkeypatch.setattr(arena, "_DEALS_AT_ONCE", 5)
    monkeypatch.setattr(record_file, "MAX_FILE_BYTES", 30_000)
    with pytest.raises(InputError, match="would go past the limit"):
        evaluate(["greedy", "random"], DUEL, matches=100, record="m.jsonl")
    assert len(list(read_records("m.jsonl"))) == 10


def test_a_full_disk_leaves_every_file_as_it_was(records, contents, tmp_path):
    result = tournament(["greedy", "random"], GameConfig(3, rounds=1), matches=6)
    saves = {
        "m.jsonl": lambda name: append_records(name, records),
        "t.csv": result.save_csv,
        "t.png": result.save_heat_map,
    }
    for name, save in saves.items():
        save(name)
        before, room = contents(tmp_path), 100 if name == "m.jsonl" else -100
        with disk_full_at(os.path.getsize(name) + room), pytest.raises(OSError, match=name):
            save(name)
        assert contents(tmp_path) == before
    with pytest.raises(InputError, match="not a tournament's CSV"):
        result.save_csv("m.jsonl")


def test_a_writer_waits_for_another_that_is_halfway_through_a_line(records):
    line = append.as_line(records[0]).encode()
    second = threading.Thread(target=append_records, args=("new.jsonl", records[1:]))
    with open("new.jsonl", "ab", buffering=0) as first:
        append._lock(first)
        first.write(line[:50])
        second.start()
        second.join(0.3)
        first.write(line[50:])
    second.join()
    assert list(read_records("new.jsonl")) == records


class Highest:
    def __init__(self, name):
        self.name = name

    def act(self, observation):
        return int(observation["action_mask"].nonzero()[0][-1])


@pytest.mark.parametrize(
    ("names", "count", "advice"),
    [("aa", 5, "got 5 of the 10"), ("ab", 10, "one match of each seed")],
)
def test_equal_agents_leave_no_duplicates_untold(names, count, advice, zwijn):
    with pytest.warns(UserWarning, match=advice):
        evaluate(list(map(Highest, names)), DUEL, matches=10, record="m.jsonl")
    records = list(read_records("m.jsonl"))
    assert len(records) == len(set(records)) == count


def test_an_evaluation_that_is_recorded_twice_is_told(records):
    with warnings.catch_warnings(action="error"):
        evaluate(["greedy", "random"], DUEL, matches=4, seed=1, record="m.jsonl")
    with pytest.warns(UserWarning, match="another --seed"):
        evaluate(["greedy", "random"], DUEL, matches=4, seed=1, record="m.jsonl")


@pytest.mark.parametrize(("broken", "left"), [("save_csv", "t.png"), ("save_heat_map", "t.csv")])
def test_a_failing_file_costs_neither_the_result_nor_the_other(broken, left, zwijn, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device", "t")

    monkeypatch.setattr(Tournament, broken, fail)
    status, out, err = zwijn(*TOURNAMENT, "--csv=t.csv", "--heat-map=t.png", "--json")
    assert (status, json.loads(out)["matches"], os.listdir()) == (1, 6, [left])
    assert "No space" in err


def test_the_files_are_written_before_the_result_is_printed(zwijn, monkeypatch):
    monkeypatch.setattr(Tournament, "__str__", lambda _: str(os.listdir()))
    assert "t.csv" in zwijn(*TOURNAMENT, "--csv=t.csv").out


def test_two_outputs_cannot_share_a_file(zwijn, monkeypatch):
    monkeypatch.delattr(BatchEnv, "step")
    assert "the same file" in zwijn(*TOURNAMENT, "--csv=t.png", "--heat-map=./t.png").err


DRAW = """
import hashlib, os
from zwijn_agents._storage.figures import draw_figure
data = draw_figure(lambda figure: figure.subplots().set_title("100%"), (2, 2))
import matplotlib
print(hashlib.sha1(data).hexdigest(), os.environ["MPLBACKEND"], matplotlib.rcParams["text.usetex"])
print(dict.get(matplotlib.rcParams, "backend"))
"""


@pytest.mark.slow
def test_a_figure_ignores_the_users_settings_and_leaves_them_alone(tmp_path):
    def draw(backend):
        environment = os.environ | {"MPLBACKEND": backend}
        command = [sys.executable, "-c", DRAW]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    picture, *settings = draw("svg")
    assert settings == ["svg", "False", "svg"]
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\n")
    assert draw("no_such_notebook")[:3] == [picture, "no_such_notebook", "True"]
