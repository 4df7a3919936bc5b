"""The PettingZoo environment."""

import copy
import pickle
import re
import warnings

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as conformance
from pettingzoo.utils.conversions import turn_based_aec_to_parallel
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from zwijn_env import GameConfig, IllegalActionError, zwijn_v0

pytestmark = pytest.mark.filterwarnings("error")


def random_move(env, rng):
    return rng.choice(np.flatnonzero(env.observe(env.agent_selection)["action_mask"]))


def play_out(env, seed=0):
    """Yield what `last()` gives before each step, to the last dead one."""
    rng = np.random.default_rng(seed)
    for agent in env.agent_iter():
        last = env.last()
        yield agent, *last
        env.step(None if last[2] else random_move(env, rng))


def parallel_env():
    return turn_based_aec_to_parallel(zwijn_v0.env(num_players=3, rounds=1, max_turns=60))


@pytest.mark.parametrize(
    "options", [{}, {"num_players": 2, "grunt": "manual"}, {"num_players": 6, "reward": "points"}]
)
def test_pettingzoo_api(options):
    if pettingzoo.__version__.startswith("1.24."):  # it lets only its own games observe a dict
        warnings.filterwarnings("ignore", "Observation (space for each agent|is not a NumPy array)")
    conformance.api_test(zwijn_v0.env(max_turns=30, **options), num_cycles=200)


def test_pettingzoo_seed():
    conformance.seed_test(zwijn_v0.env, num_cycles=50)


def test_pettingzoo_render(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(zwijn_v0.raw_env.metadata, "render_fps", 1000)
    conformance.render_test(zwijn_v0.env)


def test_pettingzoo_state():
    with pytest.warns(UserWarning, match="forfeited"):  # this check ignores the mask
        conformance.state_test(zwijn_v0.env(), parallel_env())


def test_pettingzoo_parallel_api():
    conformance.parallel_api_test(parallel_env(), num_cycles=100)


def test_pettingzoo_parallel_seed():
    with pytest.warns(UserWarning, match="forfeited"):  # this check ignores the mask
        conformance.parallel_seed_test(parallel_env, num_cycles=50)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="PettingZoo 1.27 added the registry")
def test_it_is_registered():
    env = pettingzoo.make("aec", "zwijn/zwijn_v0", num_players=3).unwrapped
    assert env.possible_agents == ["player_0", "player_1", "player_2"]
    assert env.on_illegal == "forfeit"


def test_masks_and_infos_from_reset_to_end():
    env = zwijn_v0.raw_env(num_players=3, rounds=2, max_turns=25)
    env.reset(seed=1)
    rounds = set()
    for mover, _, _, over, truncated, _ in play_out(env):
        position = env.get_position()
        assert not truncated
        assert over == position["over"]
        rounds.add(position["round"])
        for agent in env.agents:
            seen = env.observe(agent)
            mask = seen["action_mask"]
            assert (seen["observation"].dtype, mask.dtype) == (np.float32, np.int8)
            assert seen in env.observation_space(agent)
            assert mask.any() == (agent == mover and not over)
            assert not mask.any() or mask[env.action_space(agent).sample(mask)]
            score = position["scores"][int(agent[-1])]
            assert env.infos[agent] == {"score": score, "round": position["round"], "forfeited": 0}
            assert {type(value) for value in env.infos[agent].values()} == {int}
    assert rounds == {0, 1}


@pytest.mark.parametrize("reward", ["win", "points"])
@pytest.mark.parametrize("seats", range(2, 7))
def test_no_reward_earned_off_turn_is_lost(seats, reward):
    env = zwijn_v0.raw_env(num_players=seats, reward=reward, max_turns=40)
    env.reset(seed=seats)
    from_last, from_rewards = np.zeros(seats), np.zeros(seats)
    for agent, _, earned, *_ in play_out(env):
        from_last[int(agent[-1])] += earned
        from_rewards += [env.rewards.get(name, 0) for name in env.possible_agents]
    scores = np.array(env.get_position()["scores"])
    if reward == "win":
        share = (scores == scores.min()) / (scores == scores.min()).sum()
        implied = (seats * share - 1) / (seats - 1)
    else:
        implied = ((scores.sum() - scores) / (seats - 1) - scores) / 100
    assert implied.any()
    assert from_last == pytest.approx(implied)
    assert from_rewards == pytest.approx(implied)


ILLEGAL = [275, -1, 276, 2**70, 0.0, False, "0", None, [0], np.array([0]), np.float32(0)]


@pytest.mark.parametrize("action", ILLEGAL, ids=repr)
def test_an_illegal_action_raises_and_changes_nothing(action):
    for env in zwijn_v0.raw_env(), zwijn_v0.env(on_illegal="raise"):
        env.reset(seed=0)
        before = pickle.dumps((env.get_position(), env.last(), env.agent_selection))
        with pytest.raises(IllegalActionError, match=r"no grunt is due|integer from 0 to 275"):
            env.step(action)
        assert pickle.dumps((env.get_position(), env.last(), env.agent_selection)) == before


@pytest.mark.parametrize("action", ILLEGAL, ids=repr)
def test_an_illegal_action_forfeits_and_moves_no_card(action):
    for env in zwijn_v0.env(), zwijn_v0.raw_env(on_illegal="forfeit"):
        env.reset(seed=0)
        before = env.get_position()
        with pytest.warns(UserWarning, match="is illegal.*forfeited"):
            env.step(action)
        assert env.get_position() == before | {"over": True}


@pytest.mark.parametrize(
    ("options", "cost"),
    [
        ({}, -1),
        ({"reward": "points"}, -4.71 * 3),  # 296 in pigs, 130 in specials and 45 in dung
        ({"reward": "points", "rounds": 2, "deck": {"dung": 0}}, -4.26),
    ],
)
def test_what_a_forfeit_costs(options, cost):
    env = zwijn_v0.env(num_players=3, **options)
    position = {"hands": [[1], [2], [3]], "top": 8, "player": 1, "round": 1, "scores": [5, 6, 7]}
    env.reset(options={"position": position})
    with pytest.warns(UserWarning, match="player_1"):
        env.step(1)
    ends = {
        agent: (reward, over, info["score"], info["forfeited"], seen["action_mask"].any())
        for agent, seen, reward, over, _, info in play_out(env)
    }
    assert ends == {
        "player_0": (0, True, 5, 0, False),
        "player_1": (pytest.approx(cost), True, 6, 1, False),
        "player_2": (0, True, 7, 0, False),
    }
    env.reset()
    assert not any(info["forfeited"] for info in env.infos.values())


@pytest.mark.parametrize("draw", [np.int8(0), np.uint64(0), np.array(0)], ids=repr)
def test_numpy_integers_are_actions(draw):
    env = zwijn_v0.raw_env()
    env.reset(seed=0)
    env.step(draw)
    assert env.get_position()["turn"] == 1


def test_options_survive_any_reset():
    options = {"num_players": 2, "rounds": 1, "max_turns": 3, "deck": {"boar": 0}}
    env = zwijn_v0.raw_env(**options)
    for arguments in {}, {"seed": 1}, {"options": {"rounds": 9, "unknown": 1}}:
        env.reset(**arguments)
        assert env.config == GameConfig(**options)
        assert "boar" not in env.get_position()["draw"]
        for _ in range(3):
            env.step(0)
        assert env.terminations == {"player_0": True, "player_1": True}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_and_apart(clone):
    env = zwijn_v0.raw_env(rounds=2, max_turns=100)
    env.reset(seed=3)
    for _ in range(40):
        env.step(0)
    twin, before = clone(env), env.get_position()
    twins_match = list(play_out(twin))
    assert env.get_position() == before
    np.testing.assert_equal(list(play_out(env)), twins_match)
    env.reset()
    twin.reset()
    assert env.get_position() == twin.get_position()


def test_observations_are_the_callers_own():
    env = zwijn_v0.raw_env()
    env.reset(seed=0)
    kept = [*env.last()[0].values(), env.state()]
    original = copy.deepcopy(kept)
    for array in env.last()[0].values():
        array[:] = 0
    np.testing.assert_equal([*env.last()[0].values(), env.state()], original)
    env.step(0)
    np.testing.assert_equal(kept, original)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"render_mode": "3d"}, "render_mode must be None or 'ansi'"),
        ({"render_seat": 4}, "render_seat must be an integer from 0 to 3, not 4"),
        ({"on_illegal": "skip"}, "on_illegal must be 'raise' or 'forfeit', not 'skip'"),
    ],
)
def test_a_bad_setting_names_the_cause(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        zwijn_v0.env(**options)


@pytest.mark.parametrize(
    "name",
    ["agents", "num_agents", "agent_selection", "rewards", "terminations", "truncations", "infos"],
)
def test_what_a_match_sets_cannot_be_read_before_one(name):
    with pytest.raises(AttributeError, match="cannot be accessed before reset"):
        getattr(zwijn_v0.env(), name)


@pytest.mark.parametrize("method", ["agent_iter", "last", "render", "state"])
def test_a_call_before_reset_raises_what_pettingzoo_s_wrapper_does(method):
    with pytest.raises((AssertionError, AttributeError)) as theirs:
        getattr(OrderEnforcingWrapper(zwijn_v0.env()), method)()
    with pytest.raises(theirs.type, match=r"call reset\(\) first"):
        getattr(zwijn_v0.env(), method)()


def test_a_loop_that_forgets_to_step_is_stopped():
    env = zwijn_v0.env()
    env.reset(seed=0)
    with pytest.raises(AssertionError, match=r"need to call step\(\)"):
        list(env.agent_iter(5))
    assert len([env.step(0) for _ in env.agent_iter(5)]) == 5


@pytest.mark.parametrize("ending", ["truncations", "terminations"])
@pytest.mark.parametrize("everyone", [True, False])
def test_a_match_that_a_time_limit_ends_takes_dead_steps(ending, everyone):
    env = zwijn_v0.env(num_players=3)
    env.reset(seed=0)
    setattr(env, ending, {a: everyone or a == env.agent_selection for a in env.agents})
    with pytest.raises(IllegalActionError, match="must step None"):
        env.step(0)
    ends = []
    for _ in env.agent_iter(9):
        seen, reward, terminated, truncated, info = env.last()
        ends.append((seen["action_mask"].any(), reward, terminated or truncated, info["forfeited"]))
        env.step(None)
    assert ends == [(False, 0, True, 0)] * 3


def test_no_step_changes_what_an_earlier_one_gave():
    env, kept, copies = parallel_env(), [], []
    table, result = env.unwrapped, env.reset(seed=0)
    while env.agents:
        kept.append((result, table.agents, table.rewards, table.terminations, table.infos))
        copies.append(copy.deepcopy(kept[-1]))
        result = env.step(dict.fromkeys(env.agents, 0))
    np.testing.assert_equal(kept, copies)


def test_calls_out_of_order():
    env = zwijn_v0.env(num_players=2, rounds=1, max_turns=1)
    for call in lambda: env.step(0), lambda: env.observe("player_0"), env.state, env.get_position:
        with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
            call()
    with pytest.raises(ValueError, match="options must be a dict or None, not 'position'"):
        env.reset(options="position")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="'player_2' is not one of player_0, player_1"):
        env.observe("player_2")
    env.step(0)
    with pytest.raises(IllegalActionError, match="must step None, not 0"):
        env.step(0)
    env.step(None)
    env.step(None)
    with pytest.warns(UserWarning, match="after the match has ended"):
        env.step(None)
