"""Positions: a game as JSON data, and back."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from zwijn_env import BatchEnv, GameConfig, InputError, actions, rebuild, redeal, zwijn_v0

SMALL_DECK = dict.fromkeys(range(1, 11), 3) | {"farmer": 1, "boar": 2, "lucky": 1}
PLAIN = {"hands": [[3, 5, "boar"], [1, "dung"]], "top": 8}
MOVE = {"action": 0, "top_before": 8, "top_after": 8, "drew": 1, "grunts": None, "this_round": True}


def load(position, seed=None, **options):
    env = zwijn_v0.raw_env(**{"num_players": 2, **options})
    env.reset(seed=seed, options={"position": position})
    return env


def everything(env):
    return env.get_position(), env.infos, [env.observe(agent) for agent in env.agents]


def legal(env):
    return np.flatnonzero(env.last()[0]["action_mask"])


def test_what_is_given_is_kept_and_the_other_cards_lie_under_the_draw_pile():
    given = PLAIN | {
        **{"discard": [2, "lucky"], "specials": ["farmer"], "draw": [4, 9, "dung"], "player": 1},
        **{"pending": "boar", "boar_cards": 2, "grunt_due": False, "round": 2, "starter": 1},
        **{"turn": 3, "passes": 1, "scores": [-30, 12]},
    }
    env = load(given)
    position = env.get_position()
    assert {key: position[key] for key in given} | {"draw": position["draw"][:3]} == given
    piles = [*position["hands"], position["draw"], position["discard"], position["specials"]]
    assert Counter(card for pile in piles for card in pile) == dict(env.config.deck)
    assert env.agent_selection == "player_1"
    env.step(actions.DRAW)
    assert env.get_position()["hands"][1] == [1, 4, 9, "dung"]


def test_defaults():
    position = load(PLAIN).get_position()
    zeros = dict.fromkeys(["player", "boar_cards", "round", "starter", "turn", "passes"], 0)
    expected = zeros | {"discard": [8], "specials": [], "pending": None, "scores": [0, 0]}
    assert {key: position[key] for key in expected} == expected
    assert load(PLAIN | {"pending": "boar"}).get_position()["boar_cards"] == 8


def test_cards_may_be_spelled_as_text():
    spelled = {"hands": [["5", "Boar", "3"], ["1", "DUNG"]], "top": "8"}
    assert load(spelled, seed=0).get_position() == load(PLAIN, seed=0).get_position()


@pytest.mark.parametrize("seats", [2, 4])
def test_a_position_read_back_goes_on_exactly_alike(seats):
    options = {"num_players": seats, "rounds": 2, "max_turns": 60, "grunt": "manual"}
    env, twin = (zwijn_v0.raw_env(deck=SMALL_DECK, **options) for _ in range(2))
    env.reset(seed=seats)
    rng, reshuffles = np.random.default_rng(0), 0
    while not env.terminations["player_0"]:
        position = env.get_position()
        twin.reset(options={"position": json.loads(json.dumps(position))})
        action = rng.choice(legal(env))
        env.step(action)
        twin.step(action)
        np.testing.assert_equal(everything(twin), everything(env))
        reshuffles += action == actions.DRAW and not position["draw"]
    assert reshuffles


def test_a_grunt_after_an_unnamed_turn_is_read_back_alike():
    env = load(PLAIN | {"player": 1, "grunt_due": True}, grunt="manual")
    env.step(actions.from_words("stay silent"))
    np.testing.assert_equal(everything(load(env.get_position(), grunt="manual")), everything(env))


def test_a_seed_replaces_the_generator():
    position = load({"hands": [[8], [1]], "top": 8}, seed=1).get_position()

    def next_deal(seed):
        env = load(position, seed)
        assert env.get_position()["draw"] == position["draw"]
        env.step(actions.from_words("match 8"))
        return env.get_position()["hands"]

    assert next_deal(None) == next_deal(1) != next_deal(2) == next_deal(2)


def test_the_seed_shuffles_the_unnamed_cards():
    first, again, other = (load(PLAIN, seed).get_position()["draw"] for seed in (1, 1, 2))
    assert first == again != other


def test_after_the_match_it_shows_the_last_hands():
    env = load({"hands": [[8], [1, "dung"]], "top": 8, "round": 3, "scores": [4, 5]})
    env.step(actions.from_words("match 8"))
    position = env.get_position()
    assert position["over"] is True
    assert (position["hands"], position["scores"]) == ([[], [1, "dung"]], [4, 21])
    with pytest.raises(ValueError, match="the match is finished"):
        load(position)


def test_a_stored_position_of_format_1_goes_on_as_it_always_did():
    stored = json.loads((Path(__file__).parents[1] / "data/formats/position-1.json").read_text())
    env = load(stored, num_players=3, rounds=2, grunt="manual", deck=SMALL_DECK)
    kept = [key for key in stored if key != "format"]
    assert {key: env.get_position()[key] for key in kept} == {key: stored[key] for key in kept}
    env.step(actions.from_words("grunt twice"))
    env.step(actions.DRAW)  # five cards for the boar, four of them after a reshuffle
    assert env.get_position()["hands"][2] == [2, 3, 4, 6, 8, 8, 9, "lucky", "dung", "dung"]
    moves = 0
    while not env.terminations["player_0"]:
        env.step(legal(env)[-1])
        moves += 1
    assert (moves, env.get_position()["scores"]) == (94, [50, 0, 53])


def test_a_stored_position_with_options_opens_in_its_own_game_alone():
    path = Path(__file__).parents[1] / "data/formats/position-1-options.json"
    stored = json.loads(path.read_text())
    env = load(stored, **stored["game_options"])
    assert env.get_position() == stored
    assert actions.from_words("boar with 3") not in legal(env)
    with pytest.raises(InputError, match="boar_pig='match', and this game has "):
        load(stored)


def test_every_maker_of_positions_writes_the_options():
    config = GameConfig(2, reward="points", deck={"boar": 1}, hand_size=5, farmer_passes=True)
    env, batch = zwijn_v0.raw_env(config=config), BatchEnv(1, config=config)
    env.reset(seed=0)
    batch.reset()
    made = [env.get_position(), batch.get_position(0), redeal(env.get_position(), 0)]
    made.append(rebuild(env.last()[0], config=config)[1])
    assert [position["game_options"] for position in made] == [config.to_dict()] * 4


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"boar_pig": "match"}, "boar_pig='match', and this game has boar_pig='any'"),
        ({"deck": {"boar": 1}}, "deck={'boar': 1}, and this game has deck={}"),
        ({"rounds": 2, "hand_size": 5}, "rounds=2, hand_size=5, and this game has rounds=4, "),
        ({"num_players": 3}, "num_players=3, and this game has num_players=2"),
    ],
)
def test_a_game_with_other_rules_refuses_a_position(options, difference):
    env = zwijn_v0.raw_env(**{"num_players": 2, **options})
    env.reset(seed=0)
    position = env.get_position()
    with pytest.raises(InputError, match=re.escape(difference)):
        load(position)
    with pytest.raises(InputError, match=re.escape(difference)):
        BatchEnv(1, num_players=2).reset(positions=[position])
    with pytest.raises(InputError, match=re.escape(difference)):
        redeal(position, 0, config=GameConfig(2))


def test_the_reward_is_no_rule_and_options_may_be_left_out():
    position = load(PLAIN, reward="points").get_position()
    assert load(position).get_position()["game_options"]["reward"] == "win"
    typed = PLAIN | {"game_options": {"boar_pig": "match"}}
    assert redeal(typed, 0)["game_options"] == GameConfig(2, boar_pig="match").to_dict()


def changed(**changes):
    return PLAIN | changes


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ([1, 2], "it must be a dict with 'hands' and 'top'"),
        ({"top": 8}, "the key 'hands' is required"),
        ({"hands": [[1], [2]]}, "the key 'top' is required"),
        (changed(format=2), "its format is 2, and this release reads 1"),
        (changed(score=[0, 0]), "unknown key 'score'; did you mean 'scores'?"),
        (changed(game_options=[]), "game_options must be a dict of the game's options, not []"),
        (changed(game_options={"round": 2}), "unknown game option 'round'; did you mean 'rounds'?"),
        (changed(over=True), "the match is finished"),
        (changed(hands=[[1]]), "hands must have 2 entries, one for each player, not 1"),
        (changed(hands=[[1], []]), "hands[1] is empty"),
        (changed(hands=[["dung"], [1]]), "hands[0] is all dung"),
        (changed(hands=["12", [1]]), "hands[0] must be a list of cards"),
        (changed(hands=[[0], [1]]), "in hands[0], 0 is not a card"),
        (changed(hands=[[1] * 130, [2]]), "130 copies of the card 1, and the deck has 6"),
        (changed(hands=[[8] * 3, [8] * 2]), "6 copies of the card 8, and the deck has 5"),
        (changed(draw=["dung"] * 3), "4 copies of the card 'dung', and the deck has 3"),
        (changed(draw=[1] * 1000), "draw has 1000 cards"),
        (changed(discard=["boar", 8]), "discard takes pigs and lucky pigs only, not 'boar'"),
        (changed(discard=[7]), "the last card of discard must be the top, 8, or a lucky pig"),
        (changed(discard=[]), "the last card of discard must be the top"),
        (changed(specials=["dung"]), "specials takes farmers and boars only, not 'dung'"),
        (changed(top=11), "top must be an integer from 1 to 10, not 11"),
        (changed(top="lucky"), "top must be an integer from 1 to 10, not 'lucky'"),
        (changed(player=2), "player must be an integer from 0 to 1, not 2"),
        (changed(starter=-1), "starter must be an integer from 0 to 1, not -1"),
        (changed(passes=2), "passes must be an integer from 0 to 1, not 2"),
        (changed(round=4), "round must be an integer from 0 to 3, not 4"),
        (changed(turn=1000), "turn must be an integer from 0 to 999, not 1000"),
        (changed(scores=[0]), "scores must have 2 entries"),
        (changed(scores=[0, 2**40]), "a score must be an integer from -1000000 to 1000000"),
        (changed(pending="dung"), "pending must be None or 'farmer' or 'boar', not 'dung'"),
        (changed(pending="boar", boar_cards=0), "boar_cards must be an integer from 1 to 10"),
        (changed(boar_cards=3), "boar_cards must be 0 unless a boar is pending"),
        (changed(grunt_due="yes"), "grunt_due must be true or false, not 'yes'"),
        (changed(grunt_due=True, player=1), "a grunt can be due only with grunt='manual'"),
        (changed(known_dung=[1, 0]), "known_dung[0], for a hand with 0 dung, must be"),
        (changed(drew_on=[[9] * 10] * 2), "drew_on's entry must be an integer from 0 to 8"),
        (changed(latest_moves=[{}, None]), "a latest move must be null, or have the keys"),
        (changed(latest_moves=[MOVE | {"action": 273}, None]), "from 0 to 272, not 273"),
        (changed(last_player=2), "last_player must be an integer from 0 to 1, not 2"),
        (changed(generator="z" * 32), "generator must be 32 hexadecimal digits"),
    ],
)
def test_a_bad_position_names_the_cause_and_changes_nothing(position, message):
    env = load(PLAIN)
    before = env.get_position()
    with pytest.raises(ValueError, match=f"^bad position: .*{re.escape(message)}"):
        env.reset(options={"position": position})
    assert env.get_position() == before


def test_no_grunt_is_due_with_three_cards():
    with pytest.raises(ValueError, match="due with 1 or 2 cards, and the player holds 3"):
        load(changed(grunt_due=True), grunt="manual")
