"""Records: writing, reading, and damage."""

import fcntl
import json
import re
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import append_records, evaluate, read_records
from zwijn_agents._storage import records as record_file
from zwijn_env import BatchEnv, GameConfig

CONFIG = GameConfig(num_players=3, rounds=2, grunt="manual", max_turns=40, deck={"boar": 2})


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "matches.jsonl"
    result = evaluate(["greedy", "random"], CONFIG, matches=6, record=path)
    return result, list(read_records(path)), path.read_text().splitlines()


@pytest.fixture
def saved(played, zwijn):
    append_records("m.jsonl", played[1])
    return played[1]


def test_an_evaluation_is_recorded_whole_and_replays_exactly(played):
    result, records, _ = played
    assert [r.seed for r in records] == np.repeat(result.deal_seeds, 3).tolist()
    assert sorted(r.players.index("greedy") for r in records) == [0, 0, 1, 1, 2, 2]
    scores = []
    for record in records:
        *_, env = record.replay()
        assert all(env.terminations.values())
        scores.append(env.infos[f"player_{record.players.index('greedy')}"]["score"])
    assert np.mean(scores) == pytest.approx(result.agents[0].mean_score)
    assert result.to_dict() == evaluate(["greedy", "random"], CONFIG, matches=6).to_dict()


def test_matches_of_several_batches_and_options_share_a_file(zwijn, saved):
    flags = "--players=2", "--matches=2100", "--rounds=1", "--max-turns=5", "--record=m.jsonl"
    assert zwijn("evaluate", *flags).status == 0
    records = list(read_records("m.jsonl"))
    assert (records[:6], len(records)) == (saved, 2106)
    assert len({record.seed for record in records[6:]}) == 1050
    assert zwijn("replay", "m.jsonl").out.startswith("Match 1 of 1,025 or more")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-32"),
        lambda text: ("\n" + text).replace("\n", "\r\n \r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\n\ufeff").encode(),
        lambda text: re.sub("GREEDY|RANDOM", lambda name: name[0].lower(), text.upper()).encode(),
    ],
)
def test_records_read_and_grow_the_same_however_they_were_saved(save, played, tmp_path):
    _, records, lines = played
    (path := tmp_path / "m.jsonl").write_bytes(save("\n".join(lines)))
    assert list(read_records(path)) == records
    append_records(path, records[:1])
    assert list(read_records(path)) == [*records, records[0]]


def changed(**changes):
    return lambda line: json.dumps(json.loads(line) | changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda line: line[:150], "cut off"),
        (lambda line: "\0" * 50, "not text"),
        (lambda line: "[" * 100_000, "recursion|not JSON|[Ss]tack"),
        (lambda line: line.replace("]}", ",0]}"), "the match is over"),
        (lambda line: re.sub(r",\d+]}", "]}", line), "stop before the end"),
        (lambda line: line.replace('"actions":[', '"actions":[275,'), "move 1: .*no grunt is due"),
        (changed(actions=[True]), "actions must be a list of integers"),
        (changed(scores=[1, 2, 3]), "its moves score"),
        (changed(seed="7"), "illegal"),
        (changed(seed=1.5), "seed must be"),
        (changed(format=2), "format is 2"),
        (changed(format="1"), "format must be an integer"),
        (lambda line: line.replace("greedy", "caf\udce9"), "not in UTF-8"),
        (lambda line: "[0, 0]", "not the record of a match"),
        (changed(env_version=1), "env_version is 1"),
        (changed(players=["one"]), "one name for each seat"),
        (changed(game_options={"rounds": 0}), "rounds must be"),
        (changed(over=False), "finish the match"),
    ],
)
def test_a_damaged_line_is_named_and_the_other_matches_load(damage, cause, played, tmp_path):
    _, records, lines = played
    text = "\n".join([lines[0], "", damage(lines[1]), lines[2]])
    (path := tmp_path / "m.jsonl").write_text(text, "utf-8", "surrogateescape")
    with pytest.warns(UserWarning, match=f"line 3: .*{cause}"):
        assert list(read_records(path)) == [records[0], records[2]]


def test_a_cut_off_file_still_shows_and_takes_matches(zwijn, saved):
    Path("m.jsonl").write_bytes(Path("m.jsonl").read_bytes()[:-30])
    append_records("m.jsonl", saved[:1])
    for match, status in (5, 0), (6, 2), (7, 0):
        outcome = zwijn("replay", "m.jsonl", f"--match={match}")
        assert (outcome.status, "The match is over" in outcome.out) == (status, status == 0)
        assert "m.jsonl, line 6: it is cut off" in outcome.err


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda file: None, "holds no match"),
        (lambda file: file.truncate(2**30 + 1), "limit of 1,024 MiB"),
        (lambda file: file.truncate(2**27), "line 1: it is longer than 16 MiB"),
        (lambda file: file.write(b"x" * (2**24 + 1)), "line 1: it is longer than 16 MiB"),
        (lambda file: file.write(b'{"hands": [[1], [2]], "top": 3}'), "a position"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_file_without_matches_or_past_a_limit_is_refused(write, cause, tmp_path):
    with open(tmp_path / "m.jsonl", "wb") as file:
        write(file)
    with pytest.raises(ValueError, match=cause):
        list(read_records(tmp_path / "m.jsonl"))


def test_reading_stops_after_too_many_damaged_lines(zwijn, saved):
    good = Path("m.jsonl").read_text()
    Path("m.jsonl").write_text(good + "oops\n" * 1000 + good)
    status, out, err = zwijn("replay", "m.jsonl")
    assert (status, len(err.splitlines())) == (0, 20)
    assert "reading stops here" in err
    assert out.startswith("Match 1 of 6,")
    status, _, err = zwijn("replay", "m.jsonl", "--match=30")
    assert (status, "holds 6 matches that can be read, and no match 30" in err) == (2, True)


def test_the_work_of_reading_follows_the_moves_in_the_file(tmp_path, monkeypatch):
    path, rounds = tmp_path / "m.jsonl", GameConfig(2, rounds=20)
    evaluate(["greedy", "random"], rounds, matches=2, record=path)
    long = next(read_records(path))
    append_records(path, [replace(long, actions=(), scores=(0, 0), over=False)] * 200)
    stepped, step = [], BatchEnv.step
    monkeypatch.setattr(BatchEnv, "step", lambda b, *a: stepped.append(b.num_games) or step(b, *a))
    moves = sum(len(record.actions) for record in read_records(path))
    assert moves <= sum(stepped) <= 2 * moves


def test_a_name_stays_as_it_is(saved):
    names = ["a\N{NO-BREAK SPACE}b\ufeff", '"Over":TRUE', ":TRUE [NULL één"]
    line = json.dumps(saved[0].to_dict() | {"players": names}, ensure_ascii=False)
    Path("m.jsonl").write_text(line, "utf-8")
    assert list(next(read_records("m.jsonl")).players) == names


def test_a_file_cut_off_within_a_character_still_reads_and_grows(saved):
    Path("m.jsonl").write_bytes(Path("m.jsonl").read_text().encode("utf-16")[:-31])
    with pytest.warns(UserWarning, match="line 6"):
        assert list(read_records("m.jsonl")) == saved[:5]
    append_records("m.jsonl", saved[5:])
    with pytest.warns(UserWarning, match="line 6"):
        assert list(read_records("m.jsonl")) == saved


def test_nothing_is_written_that_could_not_be_read(saved, monkeypatch):
    before = Path("m.jsonl").read_bytes()
    monkeypatch.setattr(record_file, "MAX_FILE_BYTES", len(before) + 10)
    with pytest.raises(ValueError, match="past the limit"):
        append_records("m.jsonl", saved)
    assert Path("m.jsonl").read_bytes() == before


def test_a_record_that_would_not_replay_is_not_written(saved):
    for changes in ({"players": ("one",)}, {"seed": 1}):
        with pytest.raises(ValueError, match=r"one name for each seat|would not replay"):
            append_records("new.jsonl", [replace(saved[0], **changes)])
    assert not Path("new.jsonl").exists()


def test_a_full_disk_leaves_the_file_as_it_was(saved, disk_full_at):
    before = Path("m.jsonl").read_bytes()
    with disk_full_at(len(before) + 100), pytest.raises(OSError, match=r"m\.jsonl"):
        append_records("m.jsonl", saved)
    assert Path("m.jsonl").read_bytes() == before


def test_a_writer_waits_for_another_that_is_halfway_through_a_line(saved):
    line = Path("m.jsonl").read_bytes().splitlines(keepends=True)[0]
    second = threading.Thread(target=append_records, args=("new.jsonl", saved[1:]))
    with open("new.jsonl", "ab", buffering=0) as first:
        fcntl.flock(first, fcntl.LOCK_EX)
        first.write(line[:50])
        second.start()
        second.join(0.2)
        first.write(line[50:])
    second.join()
    assert list(read_records("new.jsonl")) == saved
