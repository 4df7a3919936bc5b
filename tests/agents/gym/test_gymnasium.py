import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from zwijn_env import GameConfig, IllegalActionError, View, layout, zwijn_v0

ID = "zwijn_agents:Zwijn-v0"
SHORT = {"num_players": 2, "rounds": 2, "max_turns": 12}
GRUNT = 275  # never legal while grunts are automatic
DRAW_ALONE = [1] + [0] * 275


def highest(masks):
    """The legal action with the highest id, for one mask or many."""
    return 275 - np.argmax(masks[..., ::-1], axis=-1)


class Highest:
    def __init__(self):
        self.views = []

    def act(self, observation):
        self.views.append(View.of(observation))
        return highest(observation["action_mask"])


def play_out(env, info):
    steps = [env.step(highest(info["action_mask"]))]
    while not steps[-1][2]:
        steps.append(env.step(highest(steps[-1][4]["action_mask"])))
    return steps


def run(envs, infos, count):
    steps = []
    for _ in range(count):
        steps.append(envs.step(highest(infos["action_mask"])))
        infos = steps[-1][4]
    return steps


def implied_return(observation, config):
    scores = layout.read(observation, "scores")[: config.num_players]
    if config.reward == "points":
        return (scores[1:].mean() - scores[0]) / 100
    winners = scores == scores.min()
    return (len(scores) * winners[0] / winners.sum() - 1) / (len(scores) - 1)


@pytest.mark.filterwarnings("error", "ignore:.*The match is forfeited")
@pytest.mark.parametrize("options", [{}, {"num_players": 2, "grunt": "manual", "reward": "points"}])
def test_gymnasium_s_checker_passes(options, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # it opens a window too
    check_env(gymnasium.make(ID, **options).unwrapped)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*The match is forfeited")
def test_the_checker_of_stable_baselines3_passes():
    from stable_baselines3.common.env_checker import check_env

    check_env(gymnasium.make(ID, render_mode="ansi"), skip_render_check=False)


@pytest.mark.slow
def test_the_id_is_all_that_a_new_process_needs_and_torch_stays_out():
    code = f"import gymnasium, sys; gymnasium.make({ID!r}).reset(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("reward", ["win", "points"])
def test_a_seed_gives_pettingzoo_s_match_as_seat_0_sees_it(reward):
    options = {"num_players": 3, "rounds": 2, "grunt": "manual", "reward": reward}
    env, table = gymnasium.make(ID, opponent=Highest(), **options), zwijn_v0.raw_env(**options)
    observation, info = env.reset(seed=7)
    table.reset(seed=7)
    paid, ended = 0, False
    for agent in table.agent_iter():
        seen, earned, over, _, facts = table.last()
        action = None if over else highest(seen["action_mask"])
        if agent == "player_0":
            np.testing.assert_array_equal(observation, seen["observation"])
            assert (paid, ended) == (pytest.approx(earned), over)
            assert facts.items() <= info.items()
            assert info["action_mask"].tolist() == (
                DRAW_ALONE if over else seen["action_mask"].tolist()
            )
            np.testing.assert_array_equal(env.unwrapped.action_masks(), info["action_mask"])
            if not over:
                observation, paid, ended, _, info = env.step(action)
        table.step(action)
    assert ended


def test_a_reward_earned_on_an_opponent_s_turn_is_paid():
    env = gymnasium.make(ID, num_players=2, rounds=1, reward="points")
    env.reset(options={"position": {"hands": [[9, 10], [4]], "top": 4, "draw": [1]}})
    _, reward, ended, truncated, info = env.step(0)
    assert (reward, ended, truncated) == (pytest.approx(-0.2), True, False)
    assert (info["score"], info["win"]) == (20, 0)


@pytest.mark.parametrize("reward", ["win", "points"])
@pytest.mark.parametrize(("players", "max_turns"), [(2, 12), (4, 20), (6, 1)])
def test_every_match_of_a_vector_pays_what_its_scores_imply(players, max_turns, reward):
    config = GameConfig(num_players=players, rounds=2, max_turns=max_turns, reward=reward)
    envs = gymnasium.make_vec(ID, num_envs=16, config=config)
    totals, matches = np.zeros(16), 0
    for observations, rewards, ended, _, _ in run(envs, envs.reset(seed=0)[1], 40):
        totals += rewards
        for game in np.flatnonzero(ended):
            assert totals[game] == pytest.approx(implied_return(observations[game], config))
        totals[ended] = 0
        matches += ended.sum()
    assert matches >= 32


def test_a_match_that_is_over_before_the_learner_moves_is_paid_by_one_step():
    config = GameConfig(num_players=4, rounds=1, max_turns=1, reward="points")
    env, early = gymnasium.make(ID, config=config, on_illegal="raise"), 0
    for seed in range(8):
        observation, info = env.reset(seed=seed)
        if View.of(observation).to_move is None:
            early += 1
            assert info["action_mask"].tolist() == DRAW_ALONE
            assert env.step(0)[1:3] == (pytest.approx(implied_return(observation, config)), True)
    assert early


def test_a_seed_fixes_the_opponents_and_the_matches_that_follow():
    def matches(env, seed):
        return [play_out(env, env.reset(seed=one)[1]) for one in (seed, None)]

    used, new = (gymnasium.make(ID, opponent="random", **SHORT) for _ in range(2))
    other = matches(used, 1)
    first = matches(used, 0)
    np.testing.assert_equal(first, matches(new, 0))
    assert len({match[0][0].tobytes() for match in first + other}) == 4


def test_a_seed_fixes_a_vector_and_no_two_games_are_alike():
    def steps(seed):
        envs = gymnasium.make_vec(ID, num_envs=4, opponent="random", **SHORT)
        return run(envs, envs.reset(seed=seed)[1], 20)

    np.testing.assert_equal(steps(0), steps(0))
    assert len({row.tobytes() for seed in (0, 1, None, None) for row in steps(seed)[0][0]}) == 16


def test_the_learner_starts_some_matches_and_not_others():
    observations, _ = gymnasium.make_vec(ID, num_envs=64, num_players=3).reset(seed=0)
    assert set(layout.read(observations, "starter").argmax(axis=1)) == {0, 1, 2}


def test_a_list_seats_its_opponents_in_the_order_of_play():
    second, third = Highest(), Highest()
    env = gymnasium.make(ID, num_players=4, opponent=[second, third, "random"])
    hands = [[1, 1], [2, 2], [3, 3], [4, 4]]
    env.reset(options={"position": {"hands": hands, "top": 9, "player": 1}})
    assert [view.hand for view in second.views] == [(2, 2)]
    assert [view.hand for view in third.views] == [(3, 3)]


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponent": ["greedy"]}, "a list of 3"),
        ({"opponent": "gredy"}, "did you mean 'greedy'"),
        ({"opponent": None}, "not an agent"),
        ({"on_illegal": "ignore"}, "on_illegal must be"),
        ({"num_player": 2}, "did you mean 'num_players'"),
    ],
)
def test_a_bad_option_is_explained(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(ID, **options)


@pytest.mark.parametrize("action", [GRUNT, 276, -1, 0.0, True, None, "draw", [0]])
def test_an_illegal_action_forfeits_with_a_warning(action):
    env = gymnasium.make(ID).unwrapped
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="is illegal.*forfeited"):
        _, reward, ended, truncated, info = env.step(action)
    assert (reward, ended, truncated, info["forfeited"], info["win"]) == (-1, True, False, 1, 0)
    assert info["action_mask"].tolist() == DRAW_ALONE
    assert env.reset()[1]["forfeited"] == 0


def test_a_forfeit_in_a_vector_ends_that_game_alone_and_costs_the_rounds_left():
    envs = gymnasium.make_vec(ID, num_envs=3, num_players=2, reward="points")
    envs.reset(seed=0, options={"position": {"hands": [[1, 2], [9, 9, 9]], "top": 5, "round": 1}})
    with pytest.warns(UserWarning, match="game 1: .*forfeited"):
        _, rewards, ended, _, infos = envs.step(np.array([0, GRUNT, 0]))
    assert rewards.tolist() == [0, pytest.approx(-3 * 4.71), 0]  # the deck holds 471 points
    assert ended.tolist() == infos["forfeited"].tolist() == [0, 1, 0]
    _, rewards, ended, _, infos = envs.step(np.zeros(3, int))
    assert (rewards[1], ended[1], infos["forfeited"][1], infos["round"][1]) == (0, False, 0, 0)


def test_an_illegal_action_can_raise_and_then_no_game_moves():
    envs, twins = (gymnasium.make_vec(ID, num_envs=2, on_illegal="raise") for _ in range(2))
    envs.reset(seed=0)
    twins.reset(seed=0)
    with pytest.raises(IllegalActionError, match=r"game 1: .*no grunt is due"):
        envs.step(np.array([0, GRUNT]))
    with pytest.raises(IllegalActionError, match="each of the 2 games"):
        envs.step(np.zeros(3, int))
    np.testing.assert_equal(envs.step([0, 0]), twins.step([0, 0]))


@pytest.mark.slow
@pytest.mark.parametrize("options", [SHORT, {"num_players": 4, "rounds": 2, "max_turns": 1}])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_native_vector_does_what_gymnasium_s_own_does_with_single_games(options, mode):
    options = options | {"opponent": Highest(), "reward": "points"}
    native = gymnasium.make_vec(ID, 4, autoreset_mode=mode, **options)
    looped = gymnasium.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(looped, SyncVectorEnv)
    assert not isinstance(native, SyncVectorEnv)
    assert native.metadata["autoreset_mode"] is mode
    start = native.reset(seed=[3, 4, 5, 6])
    np.testing.assert_equal(start, looped.reset(seed=[3, 4, 5, 6]))
    steps = run(native, start[1], 30)
    assert data_equivalence(steps, run(looped, start[1], 30), exact=True)  # none was overwritten
    again = {"seed": [1, None, 3, None]}
    np.testing.assert_equal(native.reset(**again), looped.reset(**again))
    assert all(native.observation_space.contains(step[0]) for step in steps)
    assert sum(step[2].sum() for step in steps) >= 8


@pytest.mark.filterwarnings("error")
def test_the_step_after_the_last_ignores_its_action_and_starts_a_match():
    envs = gymnasium.make_vec(ID, num_envs=1, num_players=2, rounds=1)
    envs.reset(seed=0, options={"position": {"hands": [[4], [9, 9]], "top": 4}})
    observations, rewards, ended, _, infos = envs.step([4])
    assert (View.of(observations[0]).scores, rewards[0], ended[0]) == ((0, 18), 1, True)
    assert infos["action_mask"].tolist() == envs.action_masks().tolist() == [DRAW_ALONE]
    observations, rewards, ended, _, _ = envs.step([GRUNT])
    assert (View.of(observations[0]).scores, rewards[0], ended[0]) == ((0, 0), 0, False)


def test_a_reset_mask_restarts_only_those_games():
    envs = gymnasium.make_vec(ID, num_envs=3)
    before, _ = envs.reset(seed=0)
    after, infos = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before != after).any(axis=1).tolist() == infos["_score"].tolist() == [0, 1, 0]


def test_without_autoreset_a_finished_game_must_be_reset():
    envs = gymnasium.make_vec(ID, 2, autoreset_mode="Disabled", num_players=2, rounds=1)
    envs.reset(seed=0, options={"position": {"hands": [[4], [9, 9]], "top": 4, "draw": [1, 1]}})
    _, _, ended, _, infos = envs.step([4, 0])
    assert ended.tolist() == infos["is_success"].tolist() == [True, False]
    with pytest.raises(AssertionError, match="game 0 has ended"):
        envs.step([0, 0])
    envs.reset(options={"reset_mask": ended})
    assert not envs.step([0, 0])[2][0]


def test_a_list_of_seeds_may_leave_some_out_from_the_start():
    first, second = (
        gymnasium.make_vec(ID, 3, opponent=Highest()).reset(seed=[1, None, 3])[0] for _ in range(2)
    )
    assert (first == second).all(axis=1).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="one for each of the 3 games"):
        gymnasium.make_vec(ID, 3).reset(seed=[1, 2])


@pytest.mark.parametrize("mode", [None, "sync"])
def test_a_vector_s_attributes_are_read_and_set_by_game(mode):
    envs = gymnasium.make_vec(ID, 2, mode, render_mode="ansi")
    envs.reset(seed=[5, 6])
    envs.set_attr("level", [1, 2])
    envs.set_attr("opponent", ["random", "expert"])
    envs.set_attr("render_seat", 1)
    assert envs.get_attr("level") == (1, 2)
    assert envs.get_attr("opponent") == ("random", "expert")
    assert envs.call("get_wrapper_attr", "render_seat") == (1, 1)
    assert envs.get_attr("np_random_seed") == envs.np_random_seed == (5, 6)
    assert envs.get_attr("action_space") == (envs.single_action_space,) * 2
    assert envs.call("render") == envs.render()
    with pytest.raises(ValueError, match="2"):
        envs.set_attr("level", [1, 2, 3])
    with pytest.raises(AttributeError):
        envs.get_attr("nonsense")


@pytest.mark.parametrize("make", [gymnasium.make, lambda *a, **k: gymnasium.make_vec(*a, 3, **k)])
def test_an_assigned_generator_fixes_the_deals_and_the_opponents(make):
    def start(env, seed):
        env.np_random = np.random.default_rng(seed)
        return [env.reset()[0], run(env, env.reset()[1], 5)]

    used, new = (make(ID, opponent="random") for _ in range(2))
    used.reset(seed=0)
    first = start(used, 5)
    np.testing.assert_equal(first, start(new, 5))
    assert (first[0] != start(new, 6)[0]).any()


@pytest.mark.parametrize("make", [gymnasium.make, lambda *a, **k: gymnasium.make_vec(*a, 3, **k)])
@pytest.mark.parametrize("read_first", [False, True])
def test_the_seed_that_was_drawn_replays_the_match(make, read_first):
    env = make(ID, opponent="random")
    early = env.np_random_seed if read_first else None
    first = run(env, env.reset()[1], 10)
    assert early in (None, env.np_random_seed)
    np.testing.assert_equal(first, run(env, env.reset(seed=env.np_random_seed)[1], 10))


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_spec_with_a_config_goes_to_json_and_back(make):
    config = GameConfig(num_players=3, deck={10: 6, "boar": 0})
    text = make(ID, config=config).spec.to_json()
    assert make(gymnasium.envs.registration.EnvSpec.from_json(text)).unwrapped.config == config


def test_wrappers_of_one_game_work():
    env = gymnasium.make(ID, reward="points", **SHORT)
    config = env.unwrapped.config
    env = gymnasium.wrappers.RecordEpisodeStatistics(env)
    env = gymnasium.wrappers.FrameStackObservation(env, 2)
    frames, _, _, _, info = play_out(env, env.reset(seed=0)[1])[-1]
    assert info["episode"]["r"] == pytest.approx(implied_return(frames[-1], config))
    assert env.get_wrapper_attr("action_masks")().tolist() == DRAW_ALONE


def test_wrappers_of_a_vector_work():
    envs = gymnasium.make_vec(ID, num_envs=4, **SHORT)
    envs = gymnasium.wrappers.vector.NormalizeObservation(envs)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    envs = gymnasium.wrappers.vector.DictInfoToList(envs)
    infos, ends = envs.reset(seed=0)[1], []
    for _ in range(30):
        infos = envs.step(np.array([highest(info["action_mask"]) for info in infos]))[4]
        ends += [info for info in infos if "episode" in info]
    assert len(ends) >= 8
    assert [end["episode"]["r"] for end in ends] == [2 * end["win"] - 1 for end in ends]


@pytest.mark.parametrize("make", [gymnasium.make, lambda *a, **k: gymnasium.make_vec(*a, 3, **k)])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))])
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(make, duplicate):
    env = make(ID, opponent="random", num_players=3)
    info = run(env, env.reset(seed=0)[1], 5)[-1][4]
    np.testing.assert_equal(run(duplicate(env), info, 20), run(env, info, 20))


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_the_text_shows_one_hand(make):
    position = {"hands": [[1, 2], ["boar", "lucky"]], "top": 5}
    env = make(ID, num_players=2, render_mode="ansi")
    env.reset(seed=0, options={"position": position})
    text = "".join(env.render())
    assert "2 cards: 1 2" in text
    assert "lucky" not in text
