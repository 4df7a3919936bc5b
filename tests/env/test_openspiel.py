"""OpenSpiel under sampled chance."""

import copy
import importlib
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from zwijn_env import GameConfig, IllegalActionError, layout, zwijn_v0

pyspiel = pytest.importorskip("pyspiel")
importlib.import_module("zwijn_env.openspiel")

EXAMPLE = Path(__file__).parents[2] / "examples" / "openspiel_ismcts.py"


def load(**parameters):
    return pyspiel.load_game("zwijntjeskermis", {"chance": "sampled", **parameters})


def deal(game):
    state = game.new_initial_state()
    state.apply_action(0)
    return state


def walk(state, moves=10**6):
    """Plays on, the same way each time and drawing seldom, and yields before each move."""
    generator = np.random.default_rng(0)
    while moves and not state.is_terminal():
        yield state
        legal = state.legal_actions()
        state.apply_action(generator.choice(legal[1:] or legal))
        moves -= 1


def play(state, moves=10**6):
    for _ in walk(state, moves):
        pass
    return state


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        {"num_players": 2, "rounds": 1, "max_turns": 150},
        {"num_players": 3, "rounds": 2, "max_turns": 20, "reward": "points", "grunt": "manual"},
        {"num_players": 6, "rounds": 2, "max_turns": 8, "deck": "boar:0;10:6"},
    ],
)
def test_openspiel_s_own_check_passes(parameters):
    pyspiel.random_sim_test(load(seed=0, **parameters), num_sims=2, serialize=False, verbose=False)


def test_the_parameters_are_the_game_options_and_survive_the_game_s_string():
    assert load().config == GameConfig()
    options = {"num_players": 3, "rounds": 2, "grunt": "manual", "reward": "points", "max_turns": 9}
    game = load(deck="Boar=0, 10=6", **options)
    assert game.config == GameConfig(deck={"boar": 0, 10: 6}, **options)
    assert pyspiel.load_game(str(game)).config == game.config
    assert (game.num_players(), game.max_game_length()) == (3, 36)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"num_players": 7}, "num_players must be an integer from 2 to 6"),
        ({"seed": -2}, "seed must be"),
        ({"deck": "boar"}, "name each card once"),
        ({"deck": "boar:1;boar:2"}, "name each card once"),
        ({"deck": "cow:1"}, "not a card"),
    ],
)
def test_a_bad_parameter_is_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        load(**parameters)


@pytest.mark.parametrize("reward", ["win", "points"])
def test_a_seed_gives_the_matches_of_pettingzoo(reward):
    options = {"num_players": 3, "rounds": 2, "grunt": "manual", "reward": reward}
    game, env = load(seed=5, **options), zwijn_v0.raw_env(**options)
    for seed in (5, None):
        env.reset(seed=seed)
        state, returns = deal(game), np.zeros(3)
        while not state.is_terminal():
            assert f"player_{state.current_player()}" == env.agent_selection
            for seat, agent in enumerate(env.possible_agents):
                seen = env.observe(agent)
                np.testing.assert_equal(state.observe(seat), seen)
                assert state.observation_tensor(seat) == seen["observation"].tolist()
                assert state.legal_actions_mask(seat) == seen["action_mask"].tolist()
            action = state.legal_actions()[-1]
            env.step(action)
            state.apply_action(action)
            assert state.rewards() == list(env.rewards.values())
            returns += state.rewards()
        assert all(env.terminations.values())
        assert returns.any()
        assert state.returns() == returns.tolist()


def test_every_deal_is_new_and_cloning_uses_up_no_seed():
    def hands(game):
        return [str(deal(game).get_position()["hands"]) for _ in range(3)]

    assert len({*hands(load()), *hands(load()), *hands(load(seed=0)), *hands(load(seed=1))}) == 12
    game = load(seed=0)
    game.new_initial_state().clone()
    deal(game).clone()
    assert hands(game)[:2] == hands(load(seed=0))[1:]


@pytest.mark.parametrize(
    "duplicate", [lambda s: s.clone(), copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_goes_on_as_the_original_does_and_apart_from_it(duplicate):
    state = play(deal(load(num_players=2, rounds=3, max_turns=10, reward="points", seed=1)), 10)
    before = state.get_position(), state.history(), state.rewards(), state.returns()
    assert any(state.rewards())
    twin = duplicate(state)
    assert (twin.get_position(), twin.history(), twin.rewards(), twin.returns()) == before
    play(twin)
    assert (state.get_position(), state.history(), state.rewards(), state.returns()) == before
    play(state)
    assert (state.get_position(), state.returns()) == (twin.get_position(), twin.returns())


def test_a_pickled_game_goes_on_with_the_same_deals():
    game = load(num_players=2, seed=1)
    deal(game)
    assert deal(pickle.loads(pickle.dumps(game))).get_position() == deal(game).get_position()


def test_resampling_changes_the_hidden_cards_and_nothing_that_the_seat_is_told():
    sampler = np.random.default_rng(0).random
    for state in walk(deal(load(num_players=3, grunt="manual", seed=2)), 25):
        position = state.get_position()
        for seat in range(3):
            other = state.resample_from_infostate(seat, sampler)
            assert other.get_position()["draw"] != position["draw"]
            assert other.information_state_string(seat) == state.information_state_string(seat)
            assert other.observation_string(seat) == state.observation_string(seat)
            assert other.observation_tensor(seat) == state.observation_tensor(seat)
            assert other.legal_actions(seat) == state.legal_actions(seat)
        assert state.get_position() == position


def test_a_resampled_state_keeps_nothing_of_the_true_cards_or_of_later_deals():
    state = deal(load(num_players=2, rounds=2, max_turns=1, seed=0))
    other = state.resample_from_infostate(0, lambda: 0.25)
    assert other.information_state_string(1) != state.information_state_string(1)
    first, second = (s.resample_from_infostate(0, lambda: 0.5) for s in (state, other))
    assert first.get_position() == second.get_position()
    assert play(first, 1).get_position()["hands"] != play(state, 1).get_position()["hands"]


def test_the_string_holds_the_whole_observation():
    state = play(deal(load(num_players=3, seed=3)), 25)
    name, *lines = state.information_state_string(1).splitlines()
    told = dict(line.split(": ") for line in lines)
    assert name == "player_1"
    vector = state.observe(1)["observation"]
    for name in layout.SLICES.keys() - {"hands", "player"}:
        numbers = layout.read(vector, name)
        assert told.get(name) == (" ".join(map(str, numbers)) if numbers.any() else None)


def test_a_public_observer_is_refused_rather_than_shown_a_hand():
    public = pyspiel.IIGObservationType(
        perfect_recall=False, private_info=pyspiel.PrivateInfoType.NONE
    )
    with pytest.raises(ValueError, match="own hand"):
        load().make_py_observer(public)


def test_an_illegal_action_raises_and_changes_nothing():
    state = load(num_players=2, rounds=1, seed=0).new_initial_state()
    with pytest.raises(IllegalActionError, match="the deal"):
        state.apply_action(1)
    state.apply_action(0)
    position = state.get_position()
    with pytest.raises(IllegalActionError, match="no grunt is due"):
        state.apply_action(275)
    assert (state.get_position(), state.history()) == (position, [0])
    with pytest.raises(IllegalActionError, match="over"):
        play(state).apply_action(0)


def test_ismcts_works_with_its_own_sampler_and_leaves_the_state_alone():
    from open_spiel.python.algorithms import ismcts, mcts

    game = load(num_players=2, rounds=1, max_turns=1, seed=0)
    generator = np.random.RandomState(0)
    rollouts = mcts.RandomRolloutEvaluator(random_state=generator)
    bot = ismcts.ISMCTSBot(game, rollouts, 1.0, 30, random_state=generator)
    state = deal(game)
    while len(state.legal_actions()) < 3:
        state = deal(game)
    position = state.get_position()
    assert sorted(action for action, _ in bot.get_policy(state)) == state.legal_actions()
    assert state.get_position() == position


def test_without_openspiel_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "zwijn_env.openspiel")
    with pytest.raises(ImportError, match="pip install open-spiel"):
        importlib.import_module("zwijn_env.openspiel")


@pytest.mark.slow
def test_the_example_plays_a_match_with_ismcts(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--matches=1", "--simulations=6"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "of 1 against random" in capsys.readouterr().out
