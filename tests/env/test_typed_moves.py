"""Moves as people type them."""

import pytest

from zwijn_env import BatchEnv, GameConfig, View
from zwijn_env._internal import find_moves, read_cards, take_grunts

NAMES = ["you", "champion 1", "runs/first"]
RICH = [3, 4, 5, 8, 9, "farmer", "boar", "lucky", "lucky", "dung"]


def view_of(hand, top=8, others=(4, 4), config=None, **more):
    hands = [hand, *([1, 2, 6, 7, 10, 1, 2, 6, 7, 10, 1][:size] for size in others)]
    batch = BatchEnv(1, config=config, num_players=3)
    step = batch.reset(positions=[{"hands": hands, "top": top, **more}])
    return View.of(step.observation[0], step.action_mask[0])


def meant(text, view, config=None, names=NAMES):
    return [str(move) for move in find_moves(text, view, config or GameConfig(), names)]


@pytest.mark.parametrize(
    "text",
    [
        *("3 5", "5 3", "3+5", "3 + 5", "3,5", "8-5=3", "3+5=8", "8 = 3 + 5", "5-3", " 3\t5. "),
        *("three and five", "Drie plus VIJF is acht", "8 minus 3 equals 5", "lay a 3 and a 5"),
        *("8 \N{MINUS SIGN} 5 = 3", "zwijntje 3 en zwijntje 5", "een 3 en een 5"),
    ],
)
def test_a_pair_leaves_the_order_open(text):
    assert meant(text, view_of(RICH)) == ["pair 3 under 5", "pair 5 under 3"]


@pytest.mark.parametrize(
    ("text", "moves"),
    [
        ("8", ["match 8"]),
        ("play 8 on the 8", ["match 8"]),
        ("boar 9 on 8", ["boar with 9"]),
        ("3 5 on 8", ["pair 3 under 5", "pair 5 under 3"]),
        ("lucky 8", ["match lucky as 8"]),
        ("DRAW", ["draw"]),
        ("pak een kaart", ["draw"]),
        ("Boer Camille", ["farmer"]),
        ("boar 9", ["boar with 9"]),
        ("9 Boar", ["boar with 9"]),
        ("everzwijn Stijn met een 9", ["boar with 9"]),
        ("boar lucky 10", ["boar with lucky as 10"]),
        ("gelukszwijntje", ["match lucky as 8"]),
        ("3 under 5", ["pair 3 under 5"]),
        ("3 on 5", ["pair 5 under 3"]),
        ("3+5=8, 3 on top", ["pair 5 under 3"]),
        ("3 and 5 on top", ["pair 3 under 5"]),
        ("lucky 5", ["pair 5 under lucky as 3", "pair lucky under 5"]),
        ("lucky + 5 = 8", ["pair 5 under lucky as 3", "pair lucky under 5"]),
        ("9 - lucky = 8", ["pair 9 under lucky as 1", "pair lucky under 9"]),
        ("lucky as 4 under 4", ["pair lucky under 4"]),
        ("mesthoop 4", ["dung to seat +1", "dung to seat +2"]),
        ("dung 4 to 2", ["dung to seat +2"]),
        ("dung 4 Champion 1", ["dung to seat +1"]),
        ("dung lucky to runs/first", ["dung to seat +2 with lucky"]),
        ("dung to 1", ["dung to seat +1", "dung to seat +1 with lucky"]),
        ("dung to seat +1", ["dung to seat +1"]),
        ("laid 4 and handed runs/first a dung heap, grunted twice", ["dung to seat +2"]),
        ("earlier round: laid 3 under 5: 3 + 5 = 8", ["pair 3 under 5"]),
        ("matched 8, stayed silent and drew 2 cards for it", ["match 8"]),
        ("passed", ["draw"]),
    ],
)
def test_words_mean_these_moves(text, moves):
    assert meant(text, view_of(RICH)) == moves


def test_a_whole_sum_lays_the_two_numbers_that_are_not_the_top():
    assert meant("8-5=3", view_of(RICH, top=3)) == ["pair 5 under 8", "pair 8 under 5"]
    assert meant("4+4=8", view_of(RICH, top=4)) == ["pair 4 under 8", "pair 8 under 4"]


def test_a_boar_alone_answers_a_boar_or_else_needs_a_pig():
    assert meant("boar", view_of(RICH, pending="boar")) == ["answer with a boar"]
    assert meant("boar", view_of([3, 9, "boar"])) == ["boar with 3", "boar with 9"]


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("4 5", {}, "4 and 5 make 9 or 1, and the top is 8"),
        ("lucky as 4 and 5", {}, "4 and 5 make 9 or 1, and the top is 8"),
        ("5", {}, "5 does not match the top, which is 8"),
        ("4 4", {}, "holds no second 4"),
        ("2 6", {}, "holds no 2 and no 6"),
        ("8-5=4", {}, "8 - 5 is 3, not 4"),
        ("4+5=9", {}, "must be the top, which is 8"),
        ("8 lucky", {}, "no value from 1 to 10 makes 8 with 8"),
        ("8-5", {}, "or the whole sum"),
        ("pass", {"pending": "boar"}, "say `draw`, or `boar`"),
        ("dung to champion", {}, "goes to champion 1 or runs/first"),
        ("11", {}, "there is no 11"),
        ("3 4 5", {}, "at most two pigs"),
        ("farmer 8", {}, "played alone"),
        ("boar 3 5", {}, "one pig"),
        ("boar farmer", {}, "not both"),
        ("dung 5", {}, "victim holds: 4, not 5"),
        ("dung to 3", {}, "no opponent sits 3"),
        ("dung to 1", {"others": (11, 2)}, "holds 11 cards"),
        ("boor 9", {}, "did you mean 'bo"),
        ("3 5", {"pending": "farmer"}, "a farmer is waiting"),
        ("boar 9", {"pending": "boar"}, "a boar is waiting"),
        ("-8", {}, "type a move such as"),
        ("\N{SUPERSCRIPT TWO}", {}, "is not a card"),
        ("1 " * 200, {}, "longer than 200"),
    ],
)
def test_a_wrong_move_is_explained(text, more, cause):
    with pytest.raises(ValueError, match=cause):
        meant(text, view_of(RICH, **more))


ANY_LUCKY, PASSING = GameConfig(lucky_alone="any"), GameConfig(farmer_passes=True)
MATCHING_BOAR = GameConfig(boar_pig="match")


@pytest.mark.parametrize(
    ("config", "hand", "pending", "text", "moves"),
    [
        (ANY_LUCKY, RICH, None, "lucky as 7", ["match lucky as 7"]),
        (ANY_LUCKY, RICH, None, "lucky 7", ["match lucky as 7"]),
        (ANY_LUCKY, RICH, None, "lucky", [f"match lucky as {value}" for value in range(1, 11)]),
        (ANY_LUCKY, RICH, "farmer", "lucky", ["match lucky as 8"]),
        (
            *(ANY_LUCKY, RICH, None, "lucky 5"),
            ["match lucky as 5", "pair 5 under lucky as 3", "pair lucky under 5"],
        ),
        (PASSING, RICH, "farmer", "answer with a farmer", ["farmer"]),
        (PASSING, RICH, "farmer", "lay one 8", ["match 8"]),
        (MATCHING_BOAR, [3, 8, "boar"], None, "boar", ["boar with 8"]),
        (MATCHING_BOAR, RICH, None, "boar lucky", ["boar with lucky as 8"]),
        (MATCHING_BOAR, RICH, None, "boar", ["boar with 8", "boar with lucky as 8"]),
        (MATCHING_BOAR, RICH, "boar", "boar", ["answer with a boar"]),
    ],
)
def test_words_under_house_rules(config, hand, pending, text, moves):
    assert meant(text, view_of(hand, config=config, pending=pending), config) == moves


@pytest.mark.parametrize(
    ("config", "hand", "pending", "text", "cause"),
    [
        (None, RICH, None, "lucky as 7", "7 does not match the top, which is 8"),
        (None, [3], None, "lucky", "the hand holds no lucky"),
        (ANY_LUCKY, [3], None, "lucky as 7", "the hand holds no lucky"),
        (ANY_LUCKY, RICH, None, "3", "3 does not match the top, which is 8"),
        (
            *(ANY_LUCKY, RICH, "farmer", "lucky as 7"),
            "a lucky pig that answers a farmer must match the top, which is 8",
        ),
        (None, RICH, "farmer", "farmer", "a farmer is waiting: lay one 8, or draw"),
        (PASSING, RICH, "farmer", "3 5", "a farmer is waiting: lay one 8 or a farmer, or draw"),
        (PASSING, [3], "farmer", "farmer", "the hand holds no farmer"),
        (MATCHING_BOAR, RICH, None, "boar 9", "a boar's pig must match the top, which is 8"),
        (
            *(MATCHING_BOAR, [3, "boar"], None, "boar"),
            "the hand holds no 8, and a boar's pig must match the top",
        ),
    ],
)
def test_a_wrong_move_is_explained_by_the_rules_in_force(config, hand, pending, text, cause):
    with pytest.raises(ValueError, match=f"^{cause}$"):
        meant(text, view_of(hand, config=config, pending=pending), config)


def test_a_name_that_is_also_a_word_is_a_name_only_after_to():
    view, names = view_of(RICH), ["you", "8", "runs/manual-grunt"]
    assert meant("8", view, names=names) == ["match 8"]
    assert meant("dung 4 to 8", view, names=names) == ["dung to seat +1"]
    assert take_grunts("dung 4 runs/manual-grunt oink") == ("dung 4 runs/manual-grunt", 1)


def test_any_jumble_of_words_is_legal_moves_or_a_value_error():
    import random

    words = "1 3 5 8 lucky as under on top to + - = boar dung farmer draw grunt ( champion".split()  # noqa: SIM905
    generator, understood = random.Random(0), 0
    views = [view_of(RICH), view_of([2], top=10), view_of(RICH, pending="boar")]
    for _ in range(6000):
        view = generator.choice(views)
        text = " ".join(generator.choices(words, k=generator.randint(0, 5)))
        try:
            moves = find_moves(text, view, GameConfig())
        except ValueError:
            continue
        understood += 1
        assert moves
        assert set(moves) <= set(view.legal_moves)
    assert understood > 100


@pytest.mark.parametrize(
    ("line", "grunts"),
    [
        ("7", None),
        ("7, stay silent", 0),
        ("7 grunt", 1),
        ("Oink oink! 7", 2),
        ("7, grunt twice", 2),
        ("7 KNOR", 1),
    ],
)
def test_grunts_are_counted_anywhere_in_a_line(line, grunts):
    assert take_grunts(line) == ("7", grunts)


def test_a_hand_is_read_with_any_separator_and_in_dutch():
    assert read_cards("[3] 5;9 Everzwijn,lucky pig,een,10") == [3, 5, 9, "boar", "lucky", 1, 10]
