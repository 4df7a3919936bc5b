"""Action ids, typed moves and words, and the reasons given for an illegal move."""

import hashlib
import re

import numpy as np
import pytest

from zwijn_env import IllegalActionError, actions, zwijn_v0
from zwijn_env.actions import Kind, Move


def test_the_numbering():
    moves = {0: Move(Kind.DRAW), 241: Move(Kind.FARMER), 242: Move(Kind.BOAR_ANSWER)}
    for f in range(20):
        face = (f + 1, False) if f < 10 else (f - 9, True)
        moves[1 + f] = Move(Kind.MATCH, *face)
        moves[243 + f] = Move(Kind.BOAR, *face)
        for u in range(11):
            moves[21 + 20 * u + f] = Move(Kind.PAIR, *face, under=u + 1 if u < 10 else "lucky")
    for k in range(1, 6):
        moves[262 + k] = Move(Kind.DUNG, target=k)
        moves[267 + k] = Move(Kind.DUNG, lucky=True, target=k)
    for times in range(3):
        moves[273 + times] = Move(Kind.GRUNT, grunts=times)
    assert {action: actions.decode(action) for action in range(actions.NUM_ACTIONS)} == moves


def test_ids_moves_and_words_convert_both_ways():
    for action in range(276):
        move = actions.decode(np.int64(action))
        assert actions.encode(move) == move.action == action
        assert actions.from_words(actions.to_words(action)) == action
        assert actions.from_words(f" {move} ".upper().replace(" ", "  ")) == action


@pytest.mark.parametrize(
    ("action", "words", "cards"),
    [
        (0, "draw", ()),
        (17, "match lucky as 7", ("lucky",)),
        (65, "pair 3 under 5", (3, 5)),
        (240, "pair lucky under lucky as 10", ("lucky", "lucky")),
        (242, "answer with a boar", ("boar",)),
        (244, "boar with 2", ("boar", 2)),
        (269, "dung to seat +2 with lucky", ("dung", "lucky")),
        (275, "grunt twice", ()),
    ],
)
def test_words_and_cards(action, words, cards):
    assert (actions.to_words(action), actions.decode(action).cards) == (words, cards)


def test_the_released_words_of_all_actions_stay():
    words = "\n".join(map(actions.to_words, range(276)))
    assert hashlib.sha256(words.encode()).hexdigest()[:16] == "cb947625fbf027c9"


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("3 under 5 (3 + 5 = 8)", 65),
        ("laid 3 under 5: 3 + 5 = 8, grunted once", 65),
        ("Drie onder VIJF", 65),
        ("draw 8 cards", 0),
        ("lucky as 7", 17),
        ("dung with 4 to seat +2", 264),
        ("dung with lucky as 4 to seat +2", 269),
        ("Oink oink!", 275),
        ("No grunt", 273),
    ],
)
def test_words_that_need_no_table(words, action):
    assert actions.from_words(words) == action


@pytest.mark.parametrize(
    ("words", "top", "spoken"),
    [
        ("pair 3 under 5", 8, "3 + 5 = 8"),
        ("pair 3 under 5", 2, "5 - 3 = 2"),
        ("pair lucky under 5", 2, "5 - 3 = 2"),  # not 7 - 5
        ("pair 3 under 5", 7, None),
        ("match 7", 7, None),
    ],
)
def test_the_spoken_sum(words, top, spoken):
    assert actions.spoken_sum(actions.from_words(words), top) == spoken


@pytest.mark.parametrize(
    ("convert", "value", "message"),
    [
        (actions.decode, -1, "an action must be an integer from 0 to 275, not -1"),
        (actions.decode, 1.0, "from 0 to 275, not 1.0"),
        (actions.to_words, 276, "from 0 to 275, not 276"),
        (actions.encode, Move(Kind.MATCH, 11), "is not one of the game's moves"),
        (actions.encode, "draw", "is not one of the game's moves"),
        (actions.from_words, "drw", "'drw' is not a move; did you mean 'draw'?"),
        (actions.from_words, "xyz", "write it as 'draw', 'match 7' or 'pair 3 under 5'"),
        (actions.from_words, "3 5", "can mean several moves, such as 'pair 3 under 5'"),
        (actions.from_words, "8-5=3", "the top decides which pigs a sum lays"),
        (actions.from_words, "dung with 4 to Cleo", "say who gets the dung heap"),
        (actions.from_words, "dung to 6", "from seat +1 to +5"),
    ],
)
def test_what_is_no_move_is_refused(convert, value, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        convert(value)


@pytest.mark.parametrize(
    ("changes", "words", "reason"),
    [
        ({}, "match 3", "3 does not match the top, which is 8"),
        ({}, "match 8", "the hand holds no 8"),
        ({}, "pair 3 under 4", "3 and 4 make 7 or 1, and the top is 8"),
        ({}, "pair 4 under 4", "the hand holds no second 4"),
        ({}, "pair lucky under 8", "no value from 1 to 10 makes 8 with 8"),
        ({}, "boar with 9", "the hand holds no boar and no 9"),
        ({}, "answer with a boar", "no boar is waiting"),
        ({}, "grunt once", "no grunt is due"),
        ({}, "dung to seat +1", "the hand holds no dung and no 2"),
        ({}, "dung to seat +2", "a table of 2 has no opponent 2 seats further on"),
        ({"hands": [[3, "dung"], [1] * 6 + [2] * 5]}, "dung to seat +1", "holds 11 cards"),
        ({"pending": "farmer"}, "pair 3 under 5", "a farmer is waiting: lay one 8, or draw"),
        ({"pending": "boar"}, "pair 3 under 5", "answer with a boar alone, or draw 8"),
        ({"hands": [[3], [1]], "grunt_due": True}, "draw", "a grunt is due first"),
    ],
)
def test_a_masked_action_is_explained(changes, words, reason):
    env = zwijn_v0.raw_env(num_players=2, grunt="manual")
    env.reset(options={"position": {"hands": [[3, 4, 5], [1, 2]], "top": 8} | changes})
    action = actions.from_words(words)
    with pytest.raises(IllegalActionError, match=re.escape(reason)) as caught:
        env.step(action)
    assert str(caught.value).startswith(f"player_0: action {action} ({words}) is illegal")
    first = np.flatnonzero(env.last()[0]["action_mask"])[0]
    assert f"Legal: {first} ({actions.to_words(first)})" in str(caught.value)


def test_the_environment_explains_by_its_house_rules():
    env = zwijn_v0.raw_env(num_players=2, boar_pig="match")
    env.reset(options={"position": {"hands": [[3, "boar"], [1]], "top": 8}})
    with pytest.raises(IllegalActionError, match="a boar's pig must match the top, which is 8"):
        env.step(actions.from_words("boar with 3"))
