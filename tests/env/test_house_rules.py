"""Each house rule of docs/reference/rules.md, shown on a position beside the standard reading."""

import json

import numpy as np
import pytest

from zwijn_env import MINI_GAME, BatchEnv, GameConfig, rebuild, redeal, zwijn_v0
from zwijn_env.actions import from_words, to_words


def table(hands, top, pending=None, **options):
    env = zwijn_v0.raw_env(num_players=len(hands), **options)
    env.reset(seed=0, options={"position": {"hands": hands, "top": top, "pending": pending}})
    return env


def legal(env):
    return [to_words(action) for action in np.flatnonzero(env.last()[0]["action_mask"])]


def play(env, *moves):
    for move in moves:
        env.step(from_words(move))
    return env.get_position()


@pytest.mark.parametrize(("size", "left"), [(4, 59), (7, 50), (12, 35)])
def test_hand_size_is_dealt_in_every_round(size, left):
    env = zwijn_v0.raw_env(num_players=3, hand_size=size, max_turns=1)
    env.reset(seed=0)
    for position in (env.get_position(), play(env, "draw")):
        assert [len(hand) for hand in position["hands"]] == [size] * 3
        assert len(position["draw"]) == left
    assert position["round"] == 1


def test_a_deal_of_two_cards_calls_for_no_grunt():
    env = zwijn_v0.raw_env(hand_size=2, deck={"dung": 1}, grunt="manual")
    env.reset(seed=0)
    assert legal(env)[0] == "draw"


def test_a_lucky_pig_alone_names_any_top():
    hands = [["lucky", "dung", "farmer"], [1] * 6 + [2] * 5]
    assert legal(table(hands, 4)) == ["draw", "match lucky as 4", "farmer"]
    env = table(hands, 4, lucky_alone="any")
    assert legal(env) == ["draw", *(f"match lucky as {top}" for top in range(1, 11)), "farmer"]
    after = play(env, "match lucky as 9")
    assert (after["top"], after["discard"]) == (9, [4, "lucky"])


def test_in_answer_to_a_farmer_a_lucky_pig_still_takes_the_top_s_value():
    env = table([["lucky", 2], [1]], 4, "farmer", lucky_alone="any")
    assert legal(env) == ["draw", "match lucky as 4"]


def test_a_farmer_passes_to_the_next_player():
    hands = [["farmer", 4], ["farmer", 3, 1], [2]]
    assert legal(table(hands, 4, "farmer")) == ["draw", "match 4"]
    env = table(hands, 4, "farmer", farmer_passes=True)
    assert legal(env) == ["draw", "match 4", "farmer"]
    after = play(env, "farmer")
    assert (after["player"], after["pending"], legal(env)) == (1, "farmer", ["draw", "farmer"])
    assert [len(hand) for hand in play(env, "farmer", "draw")["hands"]] == [1, 2, 2]


def test_a_farmer_that_passes_does_not_answer_a_boar():
    assert legal(table([["farmer", 4], [1]], 4, "boar", farmer_passes=True)) == ["draw"]


def test_the_boar_s_pig_must_match():
    def boars(hand, **options):
        return [move for move in legal(table([hand, [1]], 4, **options)) if "boar" in move]

    assert boars(["boar", 4, 9]) == ["boar with 4", "boar with 9"]
    assert boars(["boar", 4, 9], boar_pig="match") == ["boar with 4"]
    assert boars(["boar", 9], boar_pig="match") == []
    assert boars(["boar", "lucky"], boar_pig="match") == ["boar with lucky as 4"]


@pytest.mark.parametrize(("score", "total"), [(-30, -23), (0, 7), (15, 22), (45, 52)])
def test_three_heaps_count_what_the_option_says(score, total):
    env = table([[4], ["dung", "dung", "dung", 7]], 4, three_dung_score=score)
    assert play(env, "match 4")["scores"] == [0, total]


def test_two_heaps_count_thirty_whatever_three_do():
    env = table([[4], ["dung", "dung", 7]], 4, three_dung_score=0)
    assert play(env, "match 4")["scores"] == [0, 37]


HOUSE_RULES = {
    "hand_size": 5,
    "lucky_alone": "any",
    "farmer_passes": True,
    "boar_pig": "match",
    "three_dung_score": 15,
}


def test_the_observation_does_not_show_house_rules():
    hands = [["dung", "dung", "dung", 7], [1]]
    seen = [table(hands, 4, **options).last()[0]["observation"] for options in ({}, HOUSE_RULES)]
    np.testing.assert_array_equal(*seen)


def test_a_config_writes_only_the_house_rules_that_it_changes():
    assert " ".join(GameConfig().to_dict()) == "num_players rounds grunt reward max_turns deck"
    config = GameConfig(**HOUSE_RULES)
    assert config.house_rules == HOUSE_RULES
    assert config.to_dict() == GameConfig().to_dict() | HOUSE_RULES
    assert GameConfig(**json.loads(json.dumps(MINI_GAME.to_dict()))) == MINI_GAME


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hand_size": 0}, "hand_size must be an integer from 1 to 12"),
        ({"hand_size": 13}, "hand_size must be an integer from 1 to 12"),
        ({"hand_size": 3}, "must exceed the deck's number of dung heaps, 3"),
        ({"hand_size": 10, "num_players": 6}, "56 numbered pigs, and 6 players need more than 60"),
        ({"lucky_alone": True}, "'match' or 'any'"),
        ({"boar_pig": "top"}, "'any' or 'match'"),
        ({"farmer_passes": "no"}, "true or false"),
        ({"three_dung_score": -31}, "from -30 to 45"),
        ({"three_dung_score": 46}, "from -30 to 45"),
    ],
)
def test_a_bad_house_rule_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        GameConfig(**options)


@pytest.mark.parametrize("config", [MINI_GAME, GameConfig(3, reward="points", **HOUSE_RULES)])
def test_a_rebuilt_game_has_the_house_rules_and_the_same_moves(config):
    games, twin = BatchEnv(1, seed=0, config=config), BatchEnv(1, config=config)
    step, generator = games.reset(), np.random.default_rng(0)
    for _ in range(60):
        options, rebuilt = rebuild(step.observation[0], seed=0, config=config)
        assert options == config
        for position in (rebuilt, redeal(games.get_position(0), step.player[0], 0, config)):
            again = twin.reset(positions=[position])
            np.testing.assert_array_equal(again.observation, step.observation)
            np.testing.assert_array_equal(again.action_mask, step.action_mask)
        step = games.step([generator.choice(np.flatnonzero(step.action_mask[0]))])


def test_rebuilding_the_mini_game_without_its_options_asks_for_them():
    with pytest.raises(ValueError, match="give the game's options as config"):
        rebuild(BatchEnv(1, seed=0, config=MINI_GAME).reset().observation[0])
