"""What a seed fixes."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from zwijn_env import BatchEnv, actions, zwijn_v0


def opening(seed, **options):
    env = zwijn_v0.raw_env(**options)
    env.reset(seed=seed)
    return env


def test_seed_0_deals_what_version_0_always_did():
    env = opening(0, num_players=2)
    position = env.get_position()
    assert position["hands"] == [
        [4, 6, 6, 7, 9, "farmer", "dung"],
        [1, 3, 6, 8, "farmer", "farmer", "boar"],
    ]
    assert (position["top"], position["starter"]) == (6, 1)
    assert position["draw"][:5] == ["dung", "boar", 4, 2, 9]
    env.reset()
    assert env.get_position() == opening(0x6E789E6AA1B965F4, num_players=2).get_position()


def test_every_deal_is_fixed_whatever_is_played():
    def deals(choose):
        env, found, moves = opening(5, max_turns=300), [], 0
        while not env.terminations["player_0"]:
            position = env.get_position()
            if position["turn"] == 0:
                found.append([position[key] for key in ("hands", "top", "draw", "starter")])
            env.step(choose(np.flatnonzero(env.last()[0]["action_mask"])))
            moves += 1
        env.reset()
        return found, env.get_position(), moves

    *drawn, drawing_moves = deals(min)
    *mixed, mixed_moves = deals(np.random.default_rng(0).choice)
    assert drawn == mixed
    assert drawing_moves != mixed_moves
    assert len({json.dumps(deal[0]) for deal in drawn[0]}) == 4


def test_without_a_seed_matches_differ():
    assert opening(None).get_position()["draw"] != opening(None).get_position()["draw"]
    assert not np.array_equal(BatchEnv(4).reset().observation, BatchEnv(4).reset().observation)


def test_neighbouring_seeds_share_no_match():
    seen = set()
    for seed in range(3):
        games = BatchEnv(100, seed=seed)
        for _ in range(3):
            games.reset()
            seen.update(games.seeds.tolist())
    assert len(seen) == 900


def test_game_0_plays_the_seed_itself():
    games = BatchEnv(3, seed=9)
    first = games.reset()
    assert games.get_position(0) == opening(9).get_position()
    games.reset()
    np.testing.assert_equal(games.reset(seed=9), first)


@pytest.mark.slow
@pytest.mark.parametrize(("num_games", "threads"), [(5, 2), (5, 8), (23, 1), (3073, 3)])
def test_threads_and_batch_size_change_no_game(num_games, threads):
    def first_five(games):
        step, steps = games.reset(), []
        for move in range(120):
            laying = 275 - step.action_mask[:, ::-1].argmax(axis=1)
            step = games.step(laying if move % 3 else np.full_like(laying, actions.DRAW))
            steps.append([array[:5] for array in step])
        return [np.array(arrays) for arrays in zip(*steps, strict=True)]

    expected = first_five(BatchEnv(5, seed=1, rounds=1, max_turns=50))
    assert expected[-1].any()  # matches ended and restarted
    found = first_five(BatchEnv(num_games, seed=1, threads=threads, rounds=1, max_turns=50))
    np.testing.assert_equal(found, expected)


@pytest.mark.slow
def test_another_process_plays_the_same_match():
    script = """
import json
from zwijn_env import zwijn_v0
env = zwijn_v0.raw_env(deck={"boar": 2, "lucky": 5}, max_turns=100)
env.reset(seed=4)
for _ in range(150):
    env.step(0)
print(json.dumps(env.get_position()))
"""
    variables = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables)
    env = opening(4, deck={"boar": 2, "lucky": 5}, max_turns=100)
    for _ in range(150):
        env.step(0)
    assert json.loads(printed) == env.get_position()


@pytest.mark.parametrize("seed", [-1, 2**64, 1.0, "1", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match=f"seed must be an integer from 0 to {2**64 - 1}"):
        opening(seed)
