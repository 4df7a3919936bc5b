"""`to_arrays` against a plain replay through PettingZoo."""

import itertools
import os
from dataclasses import replace

import numpy as np
import pytest

from zwijn_agents import Record, evaluate, load_agent, read_records, to_arrays
from zwijn_env import MINI_GAME, GameConfig, InputError, zwijn_v0

CONFIGS = [
    GameConfig(2, rounds=2),
    GameConfig(3, rounds=3, reward="points", grunt="manual"),
    GameConfig(6, rounds=5, reward="points", max_turns=2),  # seats that earn before they move
    GameConfig(5, rounds=1, max_turns=3),  # seats that never move
    GameConfig(4, rounds=1, hand_size=5, lucky_alone="any", farmer_passes=True, boar_pig="match"),
    MINI_GAME,
]


def play(config, seed, most=None):
    env, agent, actions = zwijn_v0.raw_env(config=config), load_agent("greedy", seed=0), []
    env.reset(seed=seed)
    while not any(env.terminations.values()) and len(actions) != most:
        actions.append(agent.act(env.last()[0]))
        env.step(actions[-1])
    scores = tuple(int(env.infos[name]["score"]) for name in env.possible_agents)
    names = ("greedy",) * config.num_players
    return Record(config, names, seed, tuple(actions), scores, any(env.terminations.values()))


@pytest.fixture(scope="module")
def records():
    """Finished, unfinished and unbegun matches, with their options mixed."""
    cases = [(0, None), (2**64 - 1, None), (1, 0), (2, 3), (3, 40), (4, None), (0, None)]
    return [play(config, seed, most) for seed, most in cases for config in CONFIGS]


def following(seen):
    return {f"next_{name}": array for name, array in seen.items()}


def plain_rows(record, match):
    """A move's reward and end are what `last()` tells its seat the next time."""
    env, rows, latest = zwijn_v0.raw_env(config=record.config), [], {}
    env.reset(seed=record.seed)
    for action in record.actions:
        name, (seen, reward, *_) = env.agent_selection, env.last()
        latest.get(name, {}).update(following(seen), reward=reward)
        latest[name] = seen | {"action": action, "player": env.possible_agents.index(name)}
        latest[name] |= {"done": False, "match": match, "seed": record.seed}
        rows.append(latest[name])
        env.step(action)
    for name, row in latest.items():
        row |= {"reward": env._cumulative_rewards[name], "done": env.terminations[name]}
        row |= following(env.observe(name))
    return rows


@pytest.mark.parametrize("at_once", [2, 1024])
def test_the_rows_are_those_of_a_plain_replay(records, at_once, monkeypatch):
    monkeypatch.setattr("zwijn_agents._storage.records.MATCHES_AT_ONCE", at_once)
    rows = [row for match, record in enumerate(records) for row in plain_rows(record, match)]
    arrays = to_arrays(iter(records))
    assert set(arrays) == set(rows[0])
    for name, array in arrays.items():
        assert np.array_equal(array, np.array([row[name] for row in rows], array.dtype)), name
    assert arrays["action"].max() > 273
    assert np.count_nonzero(arrays["reward"][~arrays["done"]]) > 20


def test_a_file_gives_what_its_records_give(tmp_path):
    file = tmp_path / "matches.jsonl"
    result = evaluate(["expert", "random"], GameConfig(3, rounds=1), 9, record=file)
    arrays, expected = to_arrays(file), to_arrays(read_records(file))
    assert all(np.array_equal(arrays[name], expected[name]) for name in expected)
    assert set(arrays["seed"]) == set(result.deal_seeds)
    assert np.bincount(arrays["match"], arrays["done"]).tolist() == [3] * 9
    assert np.bincount(arrays["match"], arrays["reward"]) == pytest.approx(0)

    file.write_text(file.read_text()[:-20])
    with pytest.warns(UserWarning, match="line 9: it is cut off"):
        assert to_arrays(str(file))["match"].max() == 7


def test_one_record_and_none_have_the_same_columns(records):
    for given, rows in ((records[0], len(records[0].actions)), ([], 0)):
        assert {name: (a.dtype, a.shape) for name, a in to_arrays(given).items()} == {
            "observation": ("float32", (rows, 260)),
            "action_mask": ("int8", (rows, 276)),
            "action": ("int64", (rows,)),
            "player": ("int64", (rows,)),
            "reward": ("float32", (rows,)),
            "done": ("bool", (rows,)),
            "next_observation": ("float32", (rows, 260)),
            "next_action_mask": ("int8", (rows, 276)),
            "match": ("int64", (rows,)),
            "seed": ("uint64", (rows,)),
        }


def test_a_record_that_does_not_replay_is_named(records):
    good = records[0]
    for changes, message in (
        ({"actions": (275, *good.actions)}, "move 1: .*no grunt is due"),
        ({"actions": (300,)}, "move 1: .*300"),
        ({"actions": (*good.actions, 0)}, "move .*: the match is over"),
        ({"actions": good.actions[:-1]}, "its moves stop before the end"),
        ({"scores": (1, 1)}, "its moves score"),
    ):
        with pytest.raises(InputError, match=f"record 3 does not replay: {message}"):
            to_arrays([good, records[1], replace(good, **changes)])


def test_what_is_no_record_is_refused(records, tmp_path):
    for given in (None, records[0].to_dict(), [records[0].to_dict()], ["a.jsonl"]):
        with pytest.raises(InputError, match="to_arrays takes Records"):
            to_arrays(given)
    with pytest.raises(InputError, match="cannot read"):
        to_arrays(tmp_path / "missing.jsonl")


def test_too_many_moves_are_refused_before_they_are_all_held(records, monkeypatch):
    pages = os.sysconf("SC_PAGE_SIZE")
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": pages, "SC_PHYS_PAGES": 1000}.get)
    with pytest.raises(InputError, match=r"the first [\d,]+ matches, needs about"):
        to_arrays(itertools.repeat(records[0]))
