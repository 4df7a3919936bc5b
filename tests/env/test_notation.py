"""An observation as text, the rules as text, and `parse`."""

import re
import time

import numpy as np
import pytest

from zwijn_env import MINI_GAME, GameConfig, InputError, View, actions, layout, zwijn_v0
from zwijn_env.notation import describe, name_move, parse, rules

HANDS = [[3, 5, 4, "boar", "dung", "lucky"], [1, 2, 6, "farmer"], [7, 7, 9, 9]]


def table(*moves, hands=HANDS, position=None, **options):
    env = zwijn_v0.raw_env(num_players=len(hands), **options)
    env.reset(seed=0, options={"position": {"hands": hands, "top": 8, **(position or {})}})
    for words in moves:
        env.step(actions.from_words(words))
    return env


def seen(*moves, seat=0, **options):
    return table(*moves, **options).observe(f"player_{seat}")


def test_a_whole_description():
    position = {"scores": [12, -30, 0], "round": 1, "draw": [10, 10, 10]}
    moves = "dung to seat +2", "draw", "draw", "pair 3 under lucky as 1", "farmer", "draw"
    hands = [[3, 4, 5, 6, "dung", "lucky", 1], *HANDS[1:]]
    assert describe(seen(*moves, hands=hands, position=position)).splitlines() == [
        "Round 2 of 4, begun by you. Turns taken: 6 of at most 1000. Passes in a row: 0.",
        "House rules: none.",
        "With one card left you grunt once, with two twice. Here that goes by itself.",
        "",
        "The seats, in the order of play. The lowest score wins.",
        "  you: score 12, 3 cards",
        "    latest turn: laid 3 under lucky as 1: 1 + 3 = 4 (top 4, then 1)",
        "  seat +1: score -30, 4 cards",
        "    latest turn: played a farmer (top 1, then 1)",
        "    drew on a top of 4, and has drawn 0 cards since",
        "  seat +2: score 0, 7 cards (1 known to be dung)",
        "    latest turn: drew 1 card (top 1, then 1)",
        "    drew on a top of 1, and has drawn 0 cards since",
        "    drew on a top of 4, and has drawn 1 card since",
        "",
        "Piles: draw 53, discard 4, farmers and boars 1",
        "Laid since the last shuffle: [3] x1, [4] x1, [8] x1, [farmer] x1, [lucky] x1",
        "Unseen, in the draw pile or another hand: [1] x5, [2] x6, [3] x5, [4] x5, [5] x5, [6] x5, "
        "[7] x5, [8] x4, [9] x5, [10] x5, [farmer] x4, [boar] x5, [lucky] x2, [dung] x2",
        "Top: lucky as 1",
        "Your hand: 1 5 6 (penalty points: 12)",
        "",
        "To move: you.",
        "Your legal moves:",
        "  draw",
        "  match 1",
        "  5 under 6 (6 - 5 = 1)",
        "  6 under 5 (6 - 5 = 1)",
    ]


def test_every_fact_of_the_observation_changes_the_description():
    """Each number in turn gets another value. A one-hot slice gets each of its places."""
    hands = [[1, 2], [3, 4], [5, 6], [7, 7, 7], [9, 9, 9], [10, 10, 10]]
    moves = ["draw"] * 7
    observation = seen(*moves, hands=hands, seat=1)
    vector = observation["observation"]
    one_hot = ("top", "to_move", "starter")
    # These repeat boar_cards and a latest move's action; a latest move has its own loop.
    repeated, repeated_in_move = ("boar_pending",), ("kind", "under", "lucky_pigs", "target")
    factors = np.concatenate([layout.read(np.ones(layout.STATE_SIZE), n) for n in layout.SLICES])

    def changed(index, part=slice(0), value=None):
        other = vector.copy()
        other[part] = 0
        other[index] = vector[index] + 1 / factors[index] if value is None else value
        return describe(observation | {"observation": other})

    texts = {
        "as it is": describe(observation),
        "seated": changed(layout.SLICES["seated"].stop - 1, value=0),
    }
    for name, part in layout.SLICES.items():
        if part.stop > layout.OBSERVATION_SIZE or name in (*repeated, "seated", "latest_moves"):
            continue
        for index in range(part.start, part.stop):
            if name not in one_hot:
                fresh = name == "drew_on" and vector[index] == 1
                texts[name, index] = changed(index, value=0.5 if fresh else None)
            elif not vector[index]:
                texts[name, index] = changed(index, part, 1)
    all_moves = layout.SLICES["latest_moves"]
    for first in range(all_moves.start, all_moves.stop, 16):
        for name, part in layout.MOVE_SLICES.items():
            if name not in repeated_in_move:
                texts[name, first] = changed(
                    first + part.start, value=0 if name == "this_round" else None
                )
    for action in range(1, actions.NUM_ACTIONS):
        mask = observation["action_mask"].copy()
        mask[action] ^= 1
        texts["mask", action] = describe(observation | {"action_mask": mask})
    by_text = {text: fact for fact, text in texts.items()}
    assert [(fact, by_text[text]) for fact, text in texts.items() if by_text[text] != fact] == []
    assert len(texts) > 450


@pytest.mark.parametrize(
    ("moves", "options", "ending"),
    [
        (["draw"], {}, ["To move: seat +1.", "You have no move now."]),
        (["match 8"], {"hands": [[8], [5]], "rounds": 1}, ["", "The match is over."]),
        (
            ["farmer"],
            {"hands": [["farmer", 1], [5]], "grunt": "manual", "farmer_passes": True},
            [
                "A farmer is waiting for seat +1: lay one 8 or a farmer, or draw.",
                "A grunt is due from you.",
                *("Your legal moves:", "  stay silent", "  grunt once", "  grunt twice"),
            ],
        ),
    ],
)
def test_a_description_ends_with_what_is_next(moves, options, ending):
    env = table(*moves, **options)
    assert describe(env.observe("player_0"), env.config).splitlines()[-len(ending) :] == ending


@pytest.mark.parametrize(("heaps", "score", "points"), [(3, -30, -26), (3, 15, 19), (2, 15, 34)])
def test_the_hand_counts_three_heaps_as_the_house_does(heaps, score, points):
    env = table(hands=[[4, *["dung"] * heaps], [5]], three_dung_score=score)
    assert f"(penalty points: {points})" in describe(env.observe("player_0"), env.config)


@pytest.mark.parametrize(
    ("option", "brief", "standard", "otherwise"),
    [
        ({"hand_size": 5}, "hands of 5", "is dealt 7 cards", "is dealt 5 cards"),
        (
            {"lucky_alone": "any"},
            *("a lucky pig alone takes any value", "new top. farmer play"),
            "lucky lay it alone, and name any value as the new top",
        ),
        (
            {"farmer_passes": True},
            *("a farmer may answer a farmer", "matches the top, or draw"),
            "matches the top, pass it on with a farmer of their own, or draw",
        ),
        (
            {"boar_pig": "match"},
            *("a boar's pig must match the top", "with any pig, which becomes the top"),
            "play it with a pig that matches the top",
        ),
        (
            {"three_dung_score": 0},
            "three dung heaps count 0",
            "count -30 together",
            "count 0 together",
        ),
    ],
)
def test_each_house_rule_is_told(option, brief, standard, otherwise):
    config = GameConfig(**option)
    assert describe(seen(), config).splitlines()[1] == f"House rules: {brief}."
    texts = [" ".join(text.split()) for text in (rules(), rules(config))]
    assert [standard in text for text in texts] == [True, False]
    assert [otherwise in text for text in texts] == [False, True]


def test_the_mini_games_rules_leave_out_what_its_deck_lacks():
    text = " ".join(rules(MINI_GAME).split())
    assert [word for word in ("farmer", "lucky", "three dung") if word in text] == []
    assert "after 1 round win" in text
    assert "after turn 4." in text
    assert text.endswith("The deck: [1] x3, [2] x3, [3] x2, [boar] x1, [dung] x1")


@pytest.mark.parametrize(
    ("action", "names", "words"),
    [
        (65, (), "3 under 5 (3 + 5 = 8)"),
        (64, (), "3 under 4"),
        (264, (), "dung with 4 to seat +2"),
        (actions.decode(268), ["Ann", "Bo", "Cleo"], "dung with lucky as 4 to Bo"),
        (267, (), "dung to seat +5"),
        (17, (), "lucky as 7"),
    ],
)
def test_a_move_on_a_table(action, names, words):
    assert name_move(action, seen(), names) == words


def test_a_line_with_a_turn_and_its_grunt_gives_what_is_asked_for():
    env = table(hands=[[8, 1], [5]], grunt="manual")
    for action in 8, 274:
        assert parse("8 grunt", env.last()[0]) == action
        env.step(action)


def test_without_names_a_victim_is_known_by_the_pig():
    told = "laid 4 and handed player_2 a dung heap"
    assert parse(told, seen(hands=[HANDS[0], [1], HANDS[2]])) == 264
    assert parse(told, seen(), names=["player_0", "player_1", "player_2"]) == 264
    with pytest.raises(InputError, match="fits 2 moves"):
        parse(told, seen())


@pytest.mark.parametrize(
    ("text", "observation", "cause"),
    [
        (
            "3 5",
            {},
            "'3 5' fits 2 moves, so say which: 3 under 5 (3 + 5 = 8); 5 under 3 (3 + 5 = 8)",
        ),
        ("4 5", {}, "4 and 5 make 9 or 1, and the top is 8"),
        ("", {}, "type a move such as"),
        ("grunt", {}, "no grunt is due"),
        ("8 oink oink oink", {}, "nobody grunts more than twice"),
        ("oink, stay silent", {}, "not both"),
        ("answer with a boar", {"hands": [[3, "boar"], [1]]}, "no boar is waiting"),
        ("dung to seat +1", {"hands": [["dung", "lucky"], [1]]}, "the hand holds no 1"),
        ("boar 3", {"boar_pig": "match"}, "if the game has house rules, give its options"),
        ("draw", {"seat": 1}, "it is not your turn: seat +2 is to move"),
        (
            "draw",
            {"hands": [[3], [1]], "grunt": "manual", "position": {"grunt_due": True}},
            "a grunt is due first: say 'grunt once'",
        ),
        (65, {}, "a move must be text"),
    ],
)
def test_why_no_move_fits(text, observation, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        parse(text, seen(**observation))


def test_no_move_fits_after_the_match():
    last = seen("match 8", hands=[[8], [5]], rounds=1)
    last["action_mask"][actions.DRAW] = 1  # as Gymnasium's last mask has it
    with pytest.raises(InputError, match="the match is over"):
        parse("draw", last)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda o: describe(o["observation"]), "an observation must be a dict"),
        (lambda o: parse("draw", {"observation": o["observation"]}), "'action_mask': mask"),
        (lambda o: describe(o | {"observation": np.zeros(260)}), "no observation of this game"),
        (lambda o: describe(View.of(o)), "a View holds only a part"),
        (lambda o: describe(o, "mini"), "config must be a GameConfig"),
        (lambda o: parse("draw", o, names="abc"), "a list of 3 names"),
        (lambda o: name_move(0, o, ["Ann"]), "a list of 3 names"),
        (lambda o: name_move(276, o), "from 0 to 275"),
    ],
)
def test_a_bad_argument_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(seen())


@pytest.mark.parametrize("piece", ["(", "laid 1 and handed ", "grunt ", "9"])
def test_very_long_text_is_refused_quickly_and_briefly(piece):
    text, observation = piece * (10**7 // len(piece)), seen()
    for read in actions.from_words, lambda text: parse(text, observation):
        start = time.process_time()
        with pytest.raises(InputError, match=r"longer than 200|is not a move") as caught:
            read(text)
        assert time.process_time() - start < 1
        assert len(str(caught.value)) < 200
