"""The table as text."""

import numpy as np
import pytest

from zwijn_env import actions, zwijn_v0

POSITION = {"hands": [[3, 5, "boar"], [1, "dung"]], "top": 8}


def rendered(position, *moves, **options):
    env = zwijn_v0.raw_env(num_players=2, render_mode="ansi", **options)
    env.reset(seed=0, options={"position": position})
    for words in moves:
        env.step(actions.from_words(words))
    return env.render()


def test_the_whole_table():
    assert rendered(POSITION, "pair 3 under 5").splitlines() == [
        "Round 1 of 4 | top 5 | draw pile 66, discard pile 3, farmers and boars 0",
        "  player_0  score   0  1 card: boar",
        "    laid 3 under 5: 3 + 5 = 8",
        "> player_1  score   0  2 cards: 1 dung",
    ]


def test_one_seats_table_shows_its_hand_alone():
    position = {"hands": [[1, 4], [2, 5, 6, "dung"]], "top": 8, "player": 1, "scores": [7, 9]}
    assert rendered(position, "dung to seat +1", render_seat=1).splitlines()[1:] == [
        "> player_0  score   7  3 cards (1 known to be dung)",
        "  player_1  score   9  2 cards: 5 6",
        "    laid 2 and handed player_0 a dung heap",
    ]


@pytest.mark.parametrize(
    ("hand", "moves", "phrases"),
    [
        ([1, 2, 3], ["draw"], ["drew 1 card"]),
        ([1, 2, 3, "lucky"], ["match lucky as 8"], ["top 8 (lucky pig)", "matched lucky as 8"]),
        ([1, 2, 3, 9, "lucky"], ["pair lucky under 9"], ["laid lucky under 9: 9 - 1 = 8"]),
        ([1, 2, 3, "farmer"], ["farmer"], ["played a farmer", "waiting: lay one 8, or draw"]),
        ([1, 2, 3, 4, "boar"], ["boar with 4"], ["played a boar with 4", "waiting: draw 4"]),
        ([1, 2, 3, 4, "boar"], ["boar with 4", "answer with a boar"], ["answered with a boar"]),
        ([1, 8], ["match 8"], ["A grunt is due."]),
        ([1, 8], ["match 8", "grunt once"], ["matched 8, grunted once\n"]),
        ([1], ["draw", "stay silent"], ["drew 1 card, stayed silent and drew 2 cards for it"]),
        ([1, 8], ["match 8", "stay silent"], ["stayed silent and drew 2 cards for it"]),
        ([8], ["match 8"], ["Round 2 of 4", "matched 8 (in an earlier round)"]),
    ],
)
def test_each_move_is_told(hand, moves, phrases):
    text = rendered({"hands": [hand, [5, 6, 7, "boar"]], "top": 8}, *moves, grunt="manual")
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_house_rules_are_told_and_followed():
    position = {"hands": [[1, 2, 3, "lucky"], [1, 2, 3, "farmer"]], "top": 8}
    text = rendered(position, "match lucky as 5", "farmer", lucky_alone="any", farmer_passes=True)
    assert text.splitlines()[2] == "    laid lucky as 5"
    assert text.splitlines()[-2:] == [
        "A farmer is waiting: lay one 5 or a farmer, or draw.",
        "House rules: a lucky pig alone takes any value; a farmer may answer a farmer.",
    ]


def test_the_end_of_the_match():
    text = rendered({"hands": [[8], [5]], "top": 8}, "match 8", rounds=1)
    assert text.startswith("Match over")
    assert ">" not in text


def test_rendering_changes_nothing():
    watched, unwatched = zwijn_v0.raw_env(render_mode="ansi"), zwijn_v0.raw_env()
    watched.reset(seed=0)
    unwatched.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(150):
        watched.render()
        action = rng.choice(np.flatnonzero(watched.last()[0]["action_mask"]))
        watched.step(action)
        unwatched.step(action)
    assert watched.get_position() == unwatched.get_position()


def test_rendering_without_a_mode_warns():
    env = zwijn_v0.env()
    env.reset()
    with pytest.warns(UserWarning, match="needs a render_mode"):
        assert env.render() is None
