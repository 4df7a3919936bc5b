"""`--record`: every finished match is kept, once, and no file of the user's is spoilt."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from zwijn_agents import AgentError, append_records, evaluate, load_agent, read_records
from zwijn_agents._storage import records as record_file
from zwijn_env import BatchEnv, GameConfig, InputError

DUEL = GameConfig(num_players=2, rounds=1)


@pytest.fixture
def records(zwijn):
    evaluate(["greedy", "random"], DUEL, matches=4, record="m.jsonl")
    return list(read_records("m.jsonl"))


@pytest.fixture
def no_play(monkeypatch):
    return lambda: monkeypatch.setattr(BatchEnv, "step", lambda *_: pytest.fail("it played"))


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
def test_an_evaluation_that_stops_keeps_its_matches_and_a_rerun_adds_the_rest(error, raised, zwijn):
    evaluate([whole := Failing(), "random"], DUEL, matches=20, record="all.jsonl")
    with pytest.raises(raised):
        evaluate([Failing(whole.calls, error), "random"], DUEL, matches=20, record="some.jsonl")
    every, kept = list(read_records("all.jsonl")), list(read_records("some.jsonl"))
    assert kept == [record for record in every if record in kept]
    assert 17 <= len(kept) < 20

    evaluate([Failing(), "random"], DUEL, matches=20, record="some.jsonl")
    assert list(read_records("some.jsonl")) == kept + [r for r in every if r not in kept]


@pytest.mark.parametrize(
    "write",
    [
        lambda data: json.dumps(data, indent=2),
        lambda data: json.dumps([data]),
        lambda data: json.dumps(data | {"format": 2}),
        lambda data: f"# mine\n{json.dumps(data)}\n",
        lambda data: "{",
        lambda data: '{"name": "mine", "actions": ["a"]}',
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
        ("replay", "m.jsonl", "--gif", "out.gif"),
        ("review", "m.jsonl", "--html", "out.html"),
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


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.replace(",", ", ").encode(),
    ],
)
def test_the_same_evaluation_twice_leaves_every_match_once(save, zwijn):
    command = "evaluate", "greedy", "random", "--players=2", "--matches=6", "--record=m.jsonl"
    assert zwijn(*command).status == 0
    once = list(read_records("m.jsonl"))
    Path("m.jsonl").write_bytes(save(Path("m.jsonl").read_text()))
    status, _, err = zwijn(*command)
    assert (status, list(read_records("m.jsonl"))) == (0, once)
    assert err == "m.jsonl already held 6 of these matches.\n"
    zwijn(*command, "--seed=1")
    assert len(list(read_records("m.jsonl"))) == 12


def test_an_evaluation_sees_what_another_added_while_it_played(records):
    class Overtaken:
        name, agent = "a", Highest("a")

        def act(self, observation):
            if not Path("both.jsonl").exists():
                evaluate([self.agent, "random"], DUEL, matches=4, record="both.jsonl")
            return self.agent.act(observation)

    evaluate([Overtaken(), "random"], DUEL, matches=4, record="both.jsonl")
    assert len(list(read_records("both.jsonl"))) == 4


def test_writers_at_once_add_each_match_once_and_read_no_line_twice(records, monkeypatch):
    def add_one_by_one(file):
        return sum(file.append_missing([record]) for record in records)

    read, tidy = [], record_file._as_we_write
    monkeypatch.setattr(record_file, "_as_we_write", lambda line: read.append(line) or tidy(line))
    with ThreadPoolExecutor(3) as pool:
        files = [record_file.RecordFile("new.jsonl") for _ in range(3)]
        assert sum(pool.map(add_one_by_one, files)) == 4
    assert list(read_records("new.jsonl")) == records
    assert len(read) == 2 * 4  # each reads what the others wrote
