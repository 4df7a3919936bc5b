"""A recorded match as text, and as a GIF."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from zwijn_agents import append_records, evaluate, read_records
from zwijn_agents._play import replay
from zwijn_env import GameConfig

CONFIG = GameConfig(num_players=3, rounds=2, grunt="manual", max_turns=40, deck={"boar": 2})


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "matches.jsonl"
    evaluate(["greedy", "random"], CONFIG, matches=6, record=path)
    return list(read_records(path))


@pytest.fixture
def saved(played, zwijn):
    append_records("m.jsonl", played)
    return played


def test_the_text_tells_every_turn_and_the_result(zwijn, saved):
    out = zwijn("replay", "m.jsonl", "--match=2").out
    turns = [line for line in out.splitlines() if re.match("greedy|random", line)]
    assert len(turns) == sum(action < 273 for action in saved[1].actions)
    assert out.count(" holds ") == 6
    assert f"with {min(saved[1].scores)} points" in out

    seat = saved[1].players.index("greedy")
    one_seat = zwijn("replay", "m.jsonl", "--match=2", f"--seat={seat}", "--round=2").out
    assert "Round 1" not in one_seat
    with_cards = [line for line in one_seat.splitlines() if " holds " in line or "[" in line]
    assert {line.split()[0] for line in with_cards} == {"greedy"}


def test_a_name_cannot_steer_the_terminal(zwijn, saved):
    append_records("odd.jsonl", [replace(saved[0], players=("\x1b[2J", "", "\ud800"))])
    status, out, _ = zwijn("replay", "odd.jsonl")
    assert status == 0
    assert "\x1b" not in out


@pytest.mark.slow
def test_a_gif_has_the_pictures_of_the_match(zwijn, saved):
    record = replace(saved[0], actions=saved[0].actions[:5], scores=(0, 0, 0), over=False)
    append_records("short.jsonl", [replace(record, players=("a", "b", "c"))])
    assert zwijn("replay", "short.jsonl", "--gif=out/m.gif", "--seat=1", "--fps=4").status == 0
    states = record.replay(render_mode="rgb_array", render_seat=1, render_names=["a", "b", "c"])
    with Image.open("out/m.gif") as gif:
        assert gif.n_frames == 6
        for index, env in enumerate(states):
            gif.seek(index)
            assert np.abs(np.array(gif.convert("RGB"), int) - env.render()).max(axis=2).mean() < 8
            assert gif.info["duration"] == (750 if index in (0, 5) else 250)


@pytest.mark.parametrize(
    ("command", "opening"),
    [
        (("replay", "--gif=out.gif"), b"GIF89a"),
        (("review", "--html=out.html"), b'<!doctype html>\n<html lang="en" data-made-by="zwijn">'),
    ],
    ids=["gif", "html"],
)
def test_a_command_replaces_only_its_own_file(command, opening, zwijn, saved):
    short = replace(saved[0], actions=(), scores=(0, 0, 0), over=False)
    append_records("short.jsonl", [short, replace(short, seed=1)])
    file = Path(command[1].partition("=")[2])
    file.write_bytes(opening + b" of somebody else")
    status, out, err = zwijn(*command, "short.jsonl")
    assert (status, out, "--overwrite" in err) == (2, "", True)
    assert file.read_bytes().endswith(b"somebody else")

    assert zwijn(*command, "short.jsonl", "--overwrite").status == 0
    first = file.read_bytes()
    assert zwijn(*command, "short.jsonl", "--match=2").status == 0
    assert file.read_bytes() != first


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--match=7", "holds 6 matches"),
        ("--seat=3", "from 0 to 2"),
        ("--round=3", "from 1 to 2"),
        ("--gif=m.jsonl", "ends in .gif"),
        ("--gif=m.gif/", "is a folder"),
        ("--fps=nan", "--fps must be"),
        ("--gif=long.gif", "choose one --round"),
    ],
)
def test_a_mistake_in_a_replay_is_named(flag, cause, zwijn, saved, monkeypatch):
    monkeypatch.setattr(replay, "MAX_FRAMES", 10)
    status, out, err = zwijn("replay", "m.jsonl", flag)
    assert (status, out) == (2, "")
    assert cause in err
