"""Many games in one call."""

import copy
import pickle
import re

import numpy as np
import pytest

from zwijn_env import BatchEnv, IllegalActionError, layout, zwijn_v0
from zwijn_env._core import kernels

POSITION = {"hands": [[3, 5], [1, 2]], "top": 8}


def random_moves(step, rng):
    return (rng.random(step.action_mask.shape) * step.action_mask).argmax(axis=1)


def play(games, step, moves):
    rng, steps = np.random.default_rng(0), []
    for _ in range(moves):
        step = games.step(random_moves(step, rng))
        steps.append(step)
    return steps


def positions(games):
    return [games.get_position(game) for game in range(games.num_games)]


def started(num_games=3, **options):
    games = BatchEnv(num_games, seed=0, **{"num_players": 2, **options})
    return games, games.reset()


def test_shapes_and_types():
    _, step = started(5, num_players=3)
    assert {name: (array.shape, array.dtype) for name, array in step._asdict().items()} == {
        "observation": ((5, layout.OBSERVATION_SIZE), np.float32),
        "action_mask": ((5, 276), np.int8),
        "player": ((5,), np.int64),
        "rewards": ((5, 3), np.float64),
        "scores": ((5, 3), np.int64),
        "round_done": ((5,), bool),
        "done": ((5,), bool),
    }


@pytest.mark.parametrize(
    "options", [{"num_players": 2, "grunt": "manual"}, {"num_players": 5, "reward": "points"}]
)
def test_it_plays_what_pettingzoo_does_across_restarts(options):
    options = {"rounds": 2, "max_turns": 20, **options}
    games, rng, matches = BatchEnv(2, **options), np.random.default_rng(0), 0
    step = games.reset(seeds=[7, 2**64 - 1])
    envs = [zwijn_v0.raw_env(**options) for _ in range(2)]
    for env, seed in zip(envs, games.seeds, strict=True):
        env.reset(seed=seed)
    for _ in range(130):
        for game, env in enumerate(envs):
            assert env.agent_selection == f"player_{step.player[game]}"
            assert np.array_equal(env.last()[0]["observation"], step.observation[game])
            assert np.array_equal(env.last()[0]["action_mask"], step.action_mask[game])
            assert np.array_equal(env.state(), games.state()[game])
            waiting = games.observe([0, 1])[game]
            assert np.array_equal(env.observe(f"player_{game}")["observation"], waiting)
        moves = random_moves(step, rng)
        step = games.step(moves)
        for game, env in enumerate(envs):
            round_before = env.infos["player_0"]["round"]
            env.step(moves[game])
            over = env.terminations["player_0"]
            assert step.rewards[game].tolist() == list(env.rewards.values())
            assert step.scores[game].tolist() == [info["score"] for info in env.infos.values()]
            assert step.done[game] == over
            assert step.round_done[game] == (over or env.infos["player_0"]["round"] > round_before)
            if over:
                matches += 1
                env.reset()
    assert matches >= 4


def test_without_autoreset_a_finished_match_waits_and_pays_once():
    games = BatchEnv(2, autoreset=False, num_players=2, rounds=1)
    games.reset(positions=[POSITION] * 2)
    assert games.step([65, 0]).rewards.tolist() == [[1, -1], [0, 0]]
    step = games.step([-5, 0])
    assert step.done.tolist() == [True, False]
    assert step.scores[0].tolist() == [0, 3]
    assert not step.rewards.any()
    assert not step.round_done.any()
    assert not step.action_mask[0].any()
    other = games.get_position(1)
    assert not games.reset(where=step.done).done.any()
    assert games.get_position(1) == other


def test_only_the_chosen_games_step():
    games, first = started()
    step = games.step([0, 999, 0], where=[True, False, True])
    assert [position["turn"] for position in positions(games)] == [1, 0, 1]
    assert np.array_equal(step.observation[1], first.observation[1])


def test_a_game_left_out_is_not_paid_again():
    games = BatchEnv(1, num_players=2, rounds=1)
    games.reset(positions=[POSITION])
    assert games.step([65]).done.all()
    step = games.step([0], where=[False])
    assert not any(array.any() for array in (step.done, step.round_done, step.rewards))


def test_arrays_are_the_callers_own():
    games, step = started()
    step.action_mask[:] = 1
    kept = copy.deepcopy(step)
    with pytest.raises(IllegalActionError):
        games.step([275] * 3)
    games.step([0] * 3)
    np.testing.assert_equal(step, kept)


def test_without_copy_arrays_are_read_only_and_overwritten():
    games, step = started(copy=False)
    twin, players = copy.deepcopy(games), step.player.copy()
    assert not any(array.flags.writeable for array in step)
    games.step([0] * 3)
    assert np.array_equal(step.player, 1 - players)
    np.testing.assert_equal(twin.step([0] * 3), step)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ([0, 0, 275], "game 2: action 275 (grunt twice) is illegal: no grunt is due"),
        (np.array([0, -1, 0]), "game 1: action -1 is illegal: it must be an integer from 0 to 275"),
        (np.array([0, 276, 0]), "game 1: action 276 is illegal"),
        (np.array([0, 2**63, 0], np.uint64), f"game 1: action {2**63} is illegal"),
        ([0, 2**64, 0], f"game 1: action {2**64} is illegal"),
        ([0, False, 0], "game 1: action False is illegal"),
        ([0, 0, None], "game 2: action None is illegal"),
        (np.zeros(3), "game 0: action 0.0 is illegal"),
        ([0, 0], "one integer for each of the 3 games, not have the shape (2,)"),
        (0, "one integer for each of the 3 games"),
    ],
)
def test_after_one_illegal_action_no_game_has_moved(moves, message, threads):
    games, _ = started(threads=threads)
    before = positions(games)
    with pytest.raises(IllegalActionError, match=re.escape(message)):
        games.step(moves)
    assert positions(games) == before


def test_a_snapshot_replays_across_restarts():
    games, step = started(rounds=1, max_turns=15)
    snapshot = games.save()
    first = play(games, step, 40)
    assert any(step.done.any() for step in first)
    np.testing.assert_equal(play(games, games.restore(snapshot), 40), first)


def test_a_snapshots_rows_fill_another_batch():
    games, _ = started()
    wider = BatchEnv(4, num_players=2)
    wider.restore(games.save()[[2, 0, 2, 2]])
    assert positions(wider) == [games.get_position(game) for game in (2, 0, 2, 2)]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda games: pickle.loads(pickle.dumps(games))])
def test_a_copy_goes_on_alike_and_apart(clone):
    games, step = started(threads=2, rounds=1, max_turns=15)
    step = play(games, step, 5)[-1]
    np.testing.assert_equal(play(clone(games), step, 40), play(games, step, 40))


def test_one_bad_position_changes_no_game():
    games, _ = started()
    before = positions(games)
    with pytest.raises(ValueError, match="game 2: bad position: top must be"):
        games.reset(positions=[POSITION, POSITION, POSITION | {"top": 0}])
    assert positions(games) == before


def finished():
    games, _ = started(autoreset=False, rounds=1, max_turns=1)
    games.step([0] * 3)
    return games.save()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: BatchEnv(0), "num_games must be an integer from 1 to"),
        (lambda _: BatchEnv(1, threads=0), "threads must be an integer from 1 to 256, not 0"),
        (lambda _: BatchEnv(1, seed=-1), "seed must be an integer from 0 to"),
        (lambda games: games.reset(seeds=[1, 2]), "one seed for each of the 3 games"),
        (lambda games: games.reset(seeds=np.array([1, -2, 3])), "not -2"),
        (lambda games: games.reset(seeds=[1, 2.5, 3]), "not 2.5"),
        (lambda games: games.reset(seeds=[1, 2, 3], seed=1), "give seeds or seed, not both"),
        (lambda games: games.reset(positions=POSITION), "positions must be a list of 3"),
        (lambda games: games.step([0] * 3, where=[0, 1, 2]), "one boolean for each of the 3"),
        (lambda games: games.observe(2), "seats must be an integer from 0 to 1"),
        (lambda games: games.observe([0, -1, 0]), "seats must be an integer from 0 to 1"),
        (lambda games: games.observe([0, 1]), "one for each of the 3 games"),
        (lambda games: games.get_position(3), "game must be an integer from 0 to 2, not 3"),
        (lambda games: games.restore(None), "restore() takes what save() returned"),
        (lambda games: games.restore(games.save()[:2]), "the snapshot has 2 games, not 3"),
        (lambda games: games.restore(started()[0].save()), "the snapshot has other options"),
        (lambda games: games.restore(finished()), "finished matches, which need autoreset=False"),
    ],
)
def test_a_bad_argument_names_the_cause(call, message):
    games, _ = started(rounds=1, max_turns=1)
    with pytest.raises(ValueError, match=re.escape(message)):
        call(games)


def test_nothing_runs_before_a_whole_reset():
    games = BatchEnv(2)
    for call in lambda: games.step([0, 0]), lambda: games.observe(0), games.state, games.save:
        with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
            call()
    with pytest.raises(RuntimeError, match="must start every game"):
        games.reset(where=[True, False])


def test_other_kinds_of_argument_compile_nothing_more():
    games = BatchEnv(4, seed=0, threads=3)
    games.reset(seeds=np.arange(8, dtype=np.int16)[::2])
    games.step(np.zeros(8, np.uint8)[::2], where=np.ones(8, bool)[::2])
    games.step(np.broadcast_to(0, 4))
    for kernel in kernels.start, kernels.advance, kernels.first_illegal:
        assert len(kernel.signatures) == 1


@pytest.mark.parametrize("reward", ["win", "points"])
def test_round_results_outlast_the_next_deal_and_the_next_match(reward):
    hands = [[8], [3, "dung", "dung", "dung"], ["boar", 5]]
    games = BatchEnv(2, seed=0, num_players=3, rounds=1, reward=reward)
    games.reset(positions=[{"hands": hands, "top": 8}] * 2)
    assert games.step([8, 0]).done.tolist() == [True, False]
    results = games.round_results()
    assert results.penalties.tolist() == [[0, -27, 15], [0, 0, 0]]
    assert results.dung_heaps.tolist() == [[0, 3, 0], [0, 0, 0]]
    np.testing.assert_allclose(results.points_rewards, [[-0.06, 0.345, -0.285], [0, 0, 0]])
    games.step([0, 0])
    assert not np.any(games.round_results())
