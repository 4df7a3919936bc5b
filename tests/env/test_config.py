"""The game's options."""

import dataclasses
import json
import pickle
import re

import numpy as np
import pytest

from zwijn_env import CARDS, BatchEnv, GameConfig, zwijn_v0

MAKERS = [GameConfig, zwijn_v0.env, lambda **options: BatchEnv(1, **options)]


def test_defaults():
    config = GameConfig()
    assert config.to_dict() == {
        **{"num_players": 4, "rounds": 4, "grunt": "auto", "reward": "win"},
        **{"max_turns": 1000, "deck": {}},
    }
    assert config.deck == dict(zip(CARDS, [6] * 6 + [5] * 6 + [3, 3], strict=True))


@pytest.mark.parametrize("make", MAKERS, ids=["config", "aec", "batch"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_players": 1}, "num_players must be an integer from 2 to 6, not 1"),
        ({"num_players": 7}, "from 2 to 6, not 7"),
        ({"num_players": 3.0}, "from 2 to 6, not 3.0"),
        ({"num_players": "3"}, "from 2 to 6, not '3'"),
        ({"rounds": 0}, "rounds must be an integer from 1 to 100, not 0"),
        ({"rounds": 101}, "from 1 to 100, not 101"),
        ({"rounds": True}, "from 1 to 100, not True"),
        ({"max_turns": 0}, "max_turns must be an integer from 1 to 10000, not 0"),
        ({"max_turns": 10_001}, "from 1 to 10000, not 10001"),
        ({"grunt": "loud"}, "grunt must be 'auto' or 'manual', not 'loud'"),
        ({"reward": ["win"]}, "reward must be 'win' or 'points', not ['win']"),
        ({"deck": [1, 2]}, "deck must map cards to counts"),
        ({"deck": {"cow": 1}}, "'cow' is not a card; use 1 to 10, farmer, boar, lucky or dung"),
        ({"deck": {11: 1}}, "11 is not a card"),
        ({"deck": {True: 1}}, "True is not a card"),
        ({"deck": {7: 13}}, "deck[7] must be an integer from 0 to 12, not 13"),
        ({"deck": {"boar": -1}}, "deck['boar'] must be an integer from 0 to 12, not -1"),
        ({"deck": {"dung": 4}}, "deck['dung'] must be an integer from 0 to 3, not 4"),
        ({"deck": {7: 1, "7": 2}}, "deck names the card 7 twice"),
        (
            {"num_players": 6, "deck": {1: 0, 2: 0, 3: 4}},
            "deck has 42 numbered pigs, and 6 players need more than 42",
        ),
    ],
)
def test_a_bad_option_names_the_cause(make, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        make(**options)


@pytest.mark.parametrize("make", MAKERS[1:], ids=["aec", "batch"])
def test_an_unknown_option_or_config_is_refused(make):
    with pytest.raises(ValueError, match="option 'players'; did you mean 'num_players'"):
        make(players=3)
    with pytest.raises(ValueError, match="config must be a GameConfig"):
        make(config={"num_players": 3})


def test_the_smallest_deck_deals():
    games = BatchEnv(50, seed=0, num_players=6, deck={1: 0, 2: 0, 3: 5})
    games.reset()
    assert all(3 <= games.get_position(game)["top"] <= 10 for game in range(50))


def test_every_spelling_gives_one_config():
    config = GameConfig(num_players=np.int8(3), deck={"7": 2, "Boar": np.int64(0), 1: 6})
    plain = GameConfig(num_players=3, deck={7: 2, "boar": 0})
    assert config == plain != GameConfig(num_players=3)
    assert hash(config) == hash(plain)
    assert GameConfig(**json.loads(json.dumps(config.to_dict()))) == plain
    assert pickle.loads(pickle.dumps(config)) == plain


def test_a_config_cannot_change():
    deck = {7: 2}
    config = GameConfig(deck=deck)
    deck[7] = 9
    assert config.deck[7] == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.rounds = 2
    with pytest.raises(TypeError):
        config.deck[7] = 9


def test_keywords_override_a_config():
    env = zwijn_v0.env(config=GameConfig(rounds=2, deck={7: 2}), num_players=3)
    assert env.config == GameConfig(num_players=3, rounds=2, deck={7: 2})
