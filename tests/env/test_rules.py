"""Each rule and each ruling of docs/reference/rules.md, shown on a position."""

import re
from collections import Counter
from dataclasses import fields

import numpy as np
import pytest

from naive_rules import STANDARD_DECK, all_cards, in_order, is_pig, plain
from zwijn_env import BatchEnv, GameConfig, zwijn_v0

PLAYERS = [2, 3, 4, 5, 6]
DRAW, FARMER, BOAR_BACK = 0, 241, 242
SILENCE, GRUNT_ONCE, GRUNT_TWICE = GRUNTS = [273, 274, 275]


def face(value, lucky=False):
    return value - 1 + 10 * lucky


def match(value, lucky=False):
    return 1 + face(value, lucky)


def pair(under, value, lucky=False):
    return 21 + 20 * (10 if under == "lucky" else under - 1) + face(value, lucky)


def boar(value, lucky=False):
    return 243 + face(value, lucky)


def dung(seats, lucky=False):
    return (267 if lucky else 262) + seats


class Table:
    """An environment set to a position. Keywords are game options or keys of the position.

    With `bare=True` the draw pile holds `draw` and no more: the last seat gets the unnamed cards.
    """

    def __init__(self, hands, top, *, seed=0, bare=False, **keys):
        names = [option.name for option in fields(GameConfig)]
        options = {name: keys.pop(name) for name in names if name in keys}
        position = {"hands": hands, "top": top, **keys}
        if bare:
            named = all_cards({"draw": [], "specials": [], "discard": [top], **position})
            rest = (Counter(STANDARD_DECK) - named).elements()
            position["hands"] = [*hands[:-1], [*hands[-1], *rest]]
        self.env = zwijn_v0.raw_env(num_players=len(hands), render_mode="ansi", **options)
        self.env.reset(seed=seed, options={"position": position})

    def __getattr__(self, key):
        return plain(self.env.get_position())[key]

    def play(self, *actions):
        for action in actions:
            self.env.step(action)
        return self

    def observe(self, seat):
        return self.env.observe(f"player_{seat}")["observation"]

    def shows(self, text):
        return re.search(rf"\b{re.escape(text)}\b", self.env.render()) is not None

    @property
    def legal(self):
        return set(np.flatnonzero(self.env.observe(self.env.agent_selection)["action_mask"]))

    @property
    def rewards(self):
        return [self.env.rewards[agent] for agent in self.env.possible_agents]

    @property
    def over(self):
        return all(self.env.terminations.values())


def deals(count, **options):
    env = zwijn_v0.raw_env(**options)
    for seed in range(count):
        env.reset(seed=seed)
        yield env.get_position()


# Cards and the deal


def test_the_deck_has_56_pigs_and_16_special_cards():
    cards = all_cards(next(deals(1)))
    assert [cards.pop(card) for card in ("farmer", "boar", "lucky", "dung")] == [5, 5, 3, 3]
    assert cards.total() == 56


def test_ruling_1_six_each_of_the_low_pigs_and_five_of_the_high():
    cards = all_cards(next(deals(1)))
    assert [cards[value] for value in range(1, 11)] == [6, 6, 6, 6, 6, 6, 5, 5, 5, 5]


def test_ruling_1_the_deck_option_replaces_counts():
    cards = all_cards(next(deals(1, deck={"boar": 0, 10: 6})))
    assert cards == +Counter({**STANDARD_DECK, "boar": 0, 10: 6})


@pytest.mark.parametrize("n", PLAYERS)
def test_seven_cards_each_and_one_turned_up(n):
    position = next(deals(1, num_players=n))
    assert [len(hand) for hand in position["hands"]] == [7] * n
    assert position["discard"] == [position["top"]]
    assert len(position["draw"]) == 72 - 7 * n - 1


def test_ruling_2_the_card_turned_up_is_a_numbered_pig():
    deck = {"farmer": 12, "boar": 12, "lucky": 12}
    assert {p["discard"][0] for p in deals(200, deck=deck)} == set(range(1, 11))


def test_ruling_2_every_pig_is_as_likely_to_be_turned_up():
    deck = {**dict.fromkeys(range(1, 11), 0), 1: 4, 10: 12}
    tops = [p["top"] for p in deals(400, num_players=2, deck=deck)]
    assert 70 < tops.count(1) < 130  # 100 expected; 200 if a value were chosen instead of a card


def test_ruling_2_turning_up_a_pig_does_not_bias_the_draw_pile():
    # Taking the first pig and leaving the rest in place would put more specials on top.
    deck = {"farmer": 12, "boar": 12, "lucky": 12}
    pigs = sum(isinstance(p["draw"][0], int) for p in deals(400, deck=deck))
    assert 195 < pigs < 275  # 234 expected; 139 with that fault


@pytest.mark.parametrize("n", PLAYERS)
def test_ruling_3_any_seat_may_start_the_first_round(n):
    starts = {(p["starter"], p["player"]) for p in deals(60, num_players=n)}
    assert starts == {(seat, seat) for seat in range(n)}


@pytest.mark.parametrize(("starter", "following"), [(0, 1), (1, 2), (2, 0)])
def test_ruling_3_the_next_round_starts_one_seat_further(starter, following):
    table = Table([[4], [1], [2]], 4, starter=starter).play(match(4))
    assert (table.round, table.starter, table.player) == (1, following, following)


def test_ruling_3_play_goes_by_rising_seat_and_wraps():
    table = Table([[1], [2], [3]], 9, player=1)
    assert [table.play(DRAW).player for _ in range(4)] == [2, 0, 1, 2]


# A turn


def test_a_match_is_one_pig_of_the_top_value():
    table = Table([[4, 4, 9], [1]], 4)
    assert table.legal == {DRAW, match(4)}
    table.play(match(4))
    assert (table.hands[0], table.discard, table.top, table.player) == ([4, 9], [4, 4], 4, 1)


@pytest.mark.parametrize("top", range(1, 11))
def test_example_3_and_5_go_on_a_2_and_on_an_8_only(top):
    pairs = Table([[3, 5], [1]], top).legal - {DRAW, match(top)}
    assert pairs == ({pair(3, 5), pair(5, 3)} if top in (2, 8) else set())


@pytest.mark.parametrize(
    ("top", "sums"),
    [(2, ["2 + 3 = 5", "5 - 3 = 2"]), (8, ["8 - 5 = 3", "8 - 3 = 5", "3 + 5 = 8", "5 + 3 = 8"])],
)
def test_the_rendering_says_the_sum(top, sums):
    table = Table([[3, 5, 9], [1]], top)
    assert not any(map(table.shows, sums))
    assert any(map(table.play(pair(3, 5)).shows, sums))


def test_a_pair_of_one_value_needs_two_copies():
    assert Table([[4, 9], [1]], 8).legal == {DRAW}
    assert Table([[4, 4], [1]], 8).legal == {DRAW, pair(4, 4)}


@pytest.mark.parametrize(("under", "over"), [(3, 5), (5, 3)])
def test_ruling_4_the_player_chooses_which_pig_is_on_top(under, over):
    table = Table([[3, 5, 9], [1]], 8).play(pair(under, over))
    assert (table.top, table.discard, table.hands[0]) == (over, [8, under, over], [9])


def test_drawing_is_allowed_when_a_card_could_be_laid():
    assert Table([[4], [1]], 4, draw=[7, 2]).play(DRAW).hands[0] == [4, 7]


def test_ruling_5_drawing_ends_the_turn():
    table = Table([[9], [1]], 4, draw=[4]).play(DRAW)
    assert (table.hands[0], table.discard, table.player) == ([4, 9], [4], 1)


# The lucky pig


def test_ruling_6_a_lucky_pig_alone_is_a_match_and_names_no_new_top():
    table = Table([["lucky", "farmer"], [1]], 6)
    assert table.legal == {DRAW, FARMER, match(6, lucky=True)}
    table.play(match(6, lucky=True))
    assert (table.top, table.discard, table.specials) == (6, [6, "lucky"], [])


def test_ruling_6_a_lucky_pig_is_either_card_of_a_pair():
    table = Table([[5, "lucky"], [1]], 2)
    on_top = {pair(5, 3, lucky=True), pair(5, 7, lucky=True)}
    assert table.legal == {DRAW, match(2, lucky=True), pair("lucky", 5), *on_top}


def test_ruling_6_two_lucky_pigs_make_a_pair():
    table = Table([[1, "lucky", "lucky"], [1]], 4).play(pair("lucky", 9, lucky=True))
    assert (table.top, table.discard, table.hands[0]) == (9, [4, "lucky", "lucky"], [1])


def test_ruling_6_a_lucky_pig_stands_for_1_to_10_only():
    # Beside a 6 on a 6 it would have to be 0 or 12.
    assert Table([[6, "lucky"], [1]], 6).legal == {DRAW, match(6), match(6, lucky=True)}
    assert Table([["lucky", "dung"], [1] * 6 + [2] * 5], 6).legal == {DRAW, match(6, lucky=True)}


def test_ruling_6_a_lucky_pig_goes_with_a_boar():
    table = Table([["boar", "lucky", "farmer"], [1]], 6)
    assert table.legal >= {boar(value, lucky=True) for value in range(1, 11)}
    table.play(boar(9, lucky=True))
    assert (table.top, table.boar_cards, table.discard) == (9, 9, [6, "lucky"])


def test_ruling_6_a_lucky_pig_goes_with_a_dung_heap():
    table = Table([[9, "lucky", "dung"], [1, 2]], 6).play(dung(1, lucky=True))
    assert (table.top, table.discard, table.hands) == (2, [6, "lucky"], [[9], [1, 2, "dung"]])


def test_ruling_6_a_lucky_pig_answers_a_farmer():
    table = Table([[9, "lucky"], [1]], 6, pending="farmer").play(match(6, lucky=True))
    assert (table.top, table.hands[0], table.pending) == (6, [9], None)


def test_ruling_6_the_sum_shown_uses_the_smaller_value_underneath():
    table = Table([[5, 9, "lucky"], [1]], 2).play(pair("lucky", 5))  # 3 or 7 would do
    assert table.shows("2 + 3 = 5") or table.shows("5 - 3 = 2")


# The farmer


def test_a_farmer_is_played_alone_onto_its_own_pile():
    table = Table([[9, "farmer"], [1]], 4).play(FARMER)
    assert (table.hands[0], table.specials, table.discard, table.top) == ([9], ["farmer"], [4], 4)
    assert (table.pending, table.player) == ("farmer", 1)


@pytest.mark.parametrize("hand", [[9], [4, 9]], ids=["cannot", "will not"])
def test_a_farmer_costs_one_card_when_no_pig_is_laid(hand):
    table = Table([[1, "farmer"], hand], 4, draw=[10]).play(FARMER, DRAW)
    assert table.hands[1] == [*hand, 10]


def test_ruling_7_only_a_match_answers_a_farmer():
    hand = [1, 3, 4, "farmer", "boar", "lucky", "dung"]
    assert Table([hand, [1]], 4, pending="farmer").legal == {DRAW, match(4), match(4, lucky=True)}


@pytest.mark.parametrize("answer", [DRAW, match(4)])
def test_ruling_7_the_answer_is_the_whole_turn(answer):
    table = Table([[1, "farmer"], [4, 4], [2]], 4).play(FARMER, answer)
    assert (table.player, table.pending) == (2, None)


# The boar


def test_a_boar_needs_a_pig():
    assert Table([["boar", "boar", "dung"], [1]], 4).legal == {DRAW}


def test_ruling_8_any_pig_goes_with_a_boar_and_becomes_the_top():
    table = Table([[2, 9, "boar"], [1]], 4)
    assert table.legal == {DRAW, boar(2), boar(9)}
    table.play(boar(9))
    assert (table.top, table.discard, table.specials, table.hands[0]) == (9, [4, 9], ["boar"], [2])


def test_ruling_8_the_victim_draws_the_pigs_value_as_their_whole_turn():
    table = Table([[3, 9, "boar"], [1], [2]], 4, draw=[5, 6, 7, 8]).play(boar(3), DRAW)
    assert (table.hands[1], table.draw[0]) == ([1, 5, 6, 7], 8)
    assert (table.player, table.pending, table.boar_cards) == (2, None, 0)


def test_only_a_boar_answers_a_boar():
    hand = [1, 3, 4, "farmer", "lucky", "dung"]
    assert Table([hand, [1]], 4, pending="boar").legal == {DRAW}
    assert Table([[*hand, "boar"], [1]], 4, pending="boar").legal == {DRAW, BOAR_BACK}


def test_ruling_8_a_boar_is_passed_on_unchanged_and_back_to_who_began():
    table = Table([[3, 9, "boar"], [1, "boar"], [2, "boar"]], 4, draw=[5, 6, 7, 8])
    table.play(boar(3), BOAR_BACK, BOAR_BACK)
    assert (table.player, table.boar_cards, table.top, table.specials) == (0, 3, 3, ["boar"] * 3)
    assert table.play(DRAW).hands == [[5, 6, 7, 9], [1], [2]]


# The dung heap


def test_a_dung_heap_needs_a_pig_that_counts_an_opponents_cards():
    assert Table([[3, 10, "dung"], [1, 1], [2, 2, 2, 2]], 5).legal == {DRAW}
    assert Table([[3, 10, "dung"], [1, 1], [2, 2, 2]], 5).legal == {DRAW, dung(2)}
    assert Table([[3, 10], [1, 1], [2, 2, 2]], 5).legal == {DRAW}


def test_ruling_9_the_pig_need_not_match_and_becomes_the_top():
    table = Table([[2, 10, "dung"], [1, 1]], 5).play(dung(1))
    assert (table.top, table.discard, table.hands) == (2, [5, 2], [[10], [1, 1, "dung"]])


@pytest.mark.parametrize(("seats", "receiver"), [(1, 2), (2, 0)])
def test_ruling_9_the_player_chooses_among_opponents(seats, receiver):
    table = Table([[1, 1], [2, 10, "dung"], [3, 3]], 5, player=1).play(dung(seats))
    assert [seat for seat, hand in enumerate(table.hands) if "dung" in hand] == [receiver]


def test_ruling_9_one_dung_heap_goes_per_turn():
    table = Table([[2, 2, "dung", "dung"], [1, 1], [3, 3]], 5).play(dung(1))
    assert (table.hands[0], table.player) == ([2, "dung"], 1)


# Grunting


@pytest.mark.parametrize("left", [[9], [9, 9]])
def test_ruling_10_by_default_grunting_is_no_decision(left):
    table = Table([[4, *left], [1]], 4).play(match(4))
    assert (table.player, table.grunt_due, table.hands[0]) == (1, False, left)


@pytest.mark.parametrize("left", [1, 2])
@pytest.mark.parametrize("grunts", [0, 1, 2])
def test_anything_but_one_grunt_per_card_costs_two_cards(left, grunts):
    table = Table([[4] + [9] * left, [1]], 4, draw=[10, 10], grunt="manual").play(match(4))
    assert (table.player, table.grunt_due, table.legal) == (0, True, set(GRUNTS))
    table.play(GRUNTS[grunts])
    assert table.hands[0] == [9] * left + ([] if grunts == left else [10, 10])
    assert (table.player, table.grunt_due) == (1, False)


def test_ruling_10_three_cards_call_for_no_grunt():
    table = Table([[4, 9, 9, 9], [1]], 4, grunt="manual").play(match(4))
    assert (table.player, table.grunt_due) == (1, False)


@pytest.mark.parametrize("bare", [False, True], ids=["draw", "pass"])
def test_ruling_10_a_draw_or_a_pass_calls_for_a_grunt_too(bare):
    table = Table([[9], [1]], 4, bare=bare, grunt="manual").play(DRAW)
    assert (table.player, table.grunt_due, table.passes) == (0, True, int(bare))


def test_ruling_10_receiving_a_dung_heap_calls_for_no_grunt():
    table = Table([[1, 9, 9, 9, "dung"], [2]], 4, grunt="manual").play(dung(1))
    assert (table.hands[1], table.player, table.grunt_due) == ([2, "dung"], 1, False)


@pytest.mark.parametrize("grunt", [GRUNT_ONCE, SILENCE])
@pytest.mark.parametrize(
    ("cards", "action", "demand"), [(["farmer"], FARMER, 1), ([3, "boar"], boar(3), 3)]
)
def test_ruling_10_a_farmer_or_boar_waits_for_the_grunt(cards, action, demand, grunt):
    table = Table([[9, *cards], [1]], 4, grunt="manual").play(action, grunt)
    assert (table.player, table.pending) == (1, cards[-1])
    assert len(table.hands[0]) == (1 if grunt == GRUNT_ONCE else 3)
    assert len(table.play(DRAW).hands[1]) == 1 + demand


def test_ruling_10_a_grunt_never_calls_for_another():
    table = Table([[9], [1]], 4, bare=True, draw=[7], grunt="manual", grunt_due=True, turn=1)
    table.play(SILENCE)
    assert (table.hands[0], table.player, table.grunt_due) == ([7, 9], 1, False)


def test_ruling_10_a_grunt_does_not_count_towards_max_turns():
    table = Table([[4, 9], [1]], 4, grunt="manual", max_turns=2).play(match(4), GRUNT_ONCE)
    assert (table.round, table.turn) == (0, 1)


@pytest.mark.parametrize("grunt", [GRUNT_TWICE, SILENCE])
def test_ruling_10_a_grunt_is_no_pass_and_breaks_no_run_of_them(grunt):
    table = Table([[9, 9], [1]], 4, bare=True, grunt="manual").play(DRAW, grunt)
    assert (table.round, table.passes) == (0, 1)
    assert table.play(DRAW).round == 1


# An empty draw pile


def test_ruling_11_the_discards_and_specials_become_the_draw_pile():
    table = Table([[9], [1]], 4, bare=True, discard=[2, "lucky", 4], specials=["farmer", "boar"])
    table.play(DRAW)
    assert (table.discard, table.top, table.specials, len(table.draw)) == ([4], 4, [], 3)
    assert Counter(table.hands[0] + table.draw) == Counter([9, 2, "lucky", "farmer", "boar"])


def test_ruling_11_the_new_pile_is_shuffled():
    keys = {"bare": True, "discard": [1, 2, 4], "specials": ["boar"]}
    piles = {tuple(Table([[9], [1]], 4, seed=seed, **keys).play(DRAW).draw) for seed in range(50)}
    assert len(piles) == 6


def test_ruling_11_nothing_is_shuffled_until_a_card_is_needed():
    table = Table([[9], [1]], 4, bare=True, draw=[7], discard=[2, 4], specials=["boar"]).play(DRAW)
    assert (table.draw, table.discard, table.specials) == ([], [2, 4], ["boar"])


def test_ruling_11_the_old_pile_is_drawn_before_the_new():
    keys = {"draw": [7, 8], "discard": [2, 2, 2, 3], "pending": "boar"}
    table = Table([[9], [1]], 3, bare=True, **keys).play(DRAW)
    assert (table.hands[0], table.draw) == ([2, 7, 8, 9], [2, 2])


@pytest.mark.parametrize("pending", [None, "farmer", "boar"])
def test_ruling_11_a_draw_that_gets_nothing_is_a_pass(pending):
    table = Table([[9], [1]], 4, bare=True, pending=pending).play(DRAW)
    assert (table.hands[0], table.passes, table.player, table.pending) == ([9], 1, 1, None)


# The end of a round


def test_laying_the_last_card_ends_the_round():
    table = Table([[4], [1, 9]], 4).play(match(4))
    assert (table.round, table.scores, table.over) == (1, [0, 10], False)
    assert [len(hand) for hand in table.hands] == [7, 7]


@pytest.mark.parametrize("heaps", [1, 2])
def test_holding_nothing_but_dung_heaps_ends_the_round(heaps):
    table = Table([[4] + ["dung"] * heaps, [1, 9]], 4).play(match(4))
    assert (table.round, table.scores) == (1, [15 * heaps, 10])


@pytest.mark.parametrize(
    ("hand", "action", "pending"),
    [(["farmer"], FARMER, None), ([9, "boar"], boar(9), None), (["boar"], BOAR_BACK, "boar")],
)
def test_ruling_12_a_last_farmer_or_boar_has_no_effect(hand, action, pending):
    table = Table([hand, [1]], 4, pending=pending).play(action)
    assert (table.round, table.scores, table.pending, table.boar_cards) == (1, [0, 1], None, 0)


def test_ruling_12_no_grunt_is_due_when_the_round_ends():
    table = Table([[4, "dung"], [1]], 4, grunt="manual").play(match(4))
    assert (table.round, table.grunt_due, table.scores) == (1, False, [15, 1])


def test_ruling_12_a_last_dung_heap_counts_for_its_new_owner():
    assert Table([[1, "dung"], [2]], 4).play(dung(1)).scores == [0, 17]
    assert Table([[3, "dung"], [2, "dung", "dung"]], 4).play(dung(1)).scores == [0, -28]


@pytest.mark.parametrize("n", PLAYERS)
def test_ruling_13_as_many_passes_as_players_end_the_round(n):
    table = Table([[value] for value in range(1, n + 1)], 9, bare=True).play(*[DRAW] * (n - 1))
    assert (table.round, table.passes) == (0, n - 1)
    table.play(DRAW)
    assert (table.round, table.passes, table.scores[:-1]) == (1, 0, list(range(1, n)))


def test_ruling_13_the_passes_must_come_in_a_row():
    table = Table([[9], [4, 9], [1]], 4, bare=True)
    assert [table.play(action).passes for action in (DRAW, match(4), DRAW, DRAW)] == [1, 0, 0, 1]


def test_ruling_13_max_turns_ends_the_round_at_once_and_is_no_truncation():
    table = Table([[3, 9, "boar"], [1]], 4, turn=4, max_turns=5, rounds=1, grunt="manual")
    table.play(boar(3))
    assert (table.over, table.scores, table.rewards) == (True, [9, 1], [-1, 1])
    assert not any(table.env.truncations.values())


def test_ruling_13_max_turns_is_1000_by_default():
    table = Table([[9], [1]], 4, turn=998)
    assert [table.play(DRAW).round for _ in range(2)] == [0, 1]


# Scoring


@pytest.mark.parametrize(
    ("card", "penalty"),
    [*((v, v) for v in range(1, 11)), ("farmer", 10), ("boar", 10), ("lucky", 10), ("dung", 15)],
)
def test_the_penalty_of_each_card(card, penalty):
    assert Table([[4], [1, card]], 4).play(match(4)).scores == [0, 1 + penalty]


def test_three_dung_heaps_earn_a_bonus_of_30():
    assert Table([[4, "dung", "dung", "dung"], [1]], 4).play(match(4)).scores == [-30, 1]


def test_ruling_14_the_other_cards_count_beside_the_bonus():
    assert Table([[4], [7, "boar", "dung", "dung", "dung"]], 4).play(match(4)).scores == [0, -13]


def test_ruling_14_two_heaps_earn_no_bonus_even_if_the_deck_has_no_more():
    table = Table([[4], [7, "dung", "dung"]], 4, deck={"dung": 2}).play(match(4))
    assert table.scores == [0, 37]


def test_the_fewest_points_after_four_rounds_win():
    hands, scores = [[4], [5], [6]], [30, 10, 20]
    third = Table(hands, 4, round=2, scores=scores).play(match(4))
    assert (third.over, third.rewards) == (False, [0, 0, 0])
    fourth = Table(hands, 4, round=3, scores=scores).play(match(4))
    assert (fourth.over, fourth.scores, fourth.rewards) == (True, [30, 15, 26], [-0.5, 1, -0.5])


@pytest.mark.parametrize(
    ("scores", "rewards"), [([5, 0, 0], [0.25, 0.25, -0.5]), ([6, 1, 0], [0, 0, 0])]
)
def test_ruling_15_players_who_tie_share_the_win(scores, rewards):
    table = Table([[4], [5], [6]], 4, round=3, scores=scores).play(match(4))
    assert table.over
    assert table.rewards == pytest.approx(rewards)


def test_the_points_reward_pays_for_each_round_alone():
    table = Table([[4], [10], [10, 10]], 4, reward="points", round=1, scores=[50, 0, 7])
    assert table.play(match(4)).rewards == pytest.approx([0.15, 0, -0.15])


# What a player knows


@pytest.mark.parametrize("other", [7, "dung"])
def test_a_player_sees_their_own_hand_and_no_other(other):
    one, two = (Table([[9], [1, card]], 4) for card in (2, other))
    assert np.array_equal(one.observe(0), two.observe(0))
    assert not np.array_equal(one.observe(1), two.observe(1))


@pytest.mark.parametrize("other", [7, "dung"])
def test_a_drawn_card_is_seen_only_by_who_drew_it(other):
    one, two = (Table([[9], [1]], 4, draw=draw) for draw in ([2, other], [other, 2]))
    assert np.array_equal(one.observe(0), two.observe(0))
    assert not np.array_equal(one.play(DRAW).observe(0), two.play(DRAW).observe(0))
    assert np.array_equal(one.observe(1), two.observe(1))


@pytest.mark.parametrize(
    "change",
    [{"hands": [[9], [1, 2]]}, {"top": 5}, {"scores": [0, 8]}, {"specials": ["boar"]}],
    ids=["hand sizes", "top", "scores", "piles"],
)
def test_everyone_sees_the_table(change):
    keys = {"hands": [[9], [1]], "top": 4, "round": 1}
    assert not np.array_equal(Table(**keys).observe(0), Table(**keys | change).observe(0))


def test_everyone_sees_the_card_under_a_pair():
    one, two = (Table([[3, 5, 7], [1]], 2).play(pair(under, 5)) for under in (3, 7))
    assert not np.array_equal(one.observe(1), two.observe(1))


# Faults that card game engines are prone to


def test_a_lucky_pig_on_top_counts_as_its_value():
    table = Table([[5, 9, "lucky"], [2, 7]], 2).play(pair(5, 7, lucky=True))
    assert (table.top, table.discard[-1], table.legal) == (7, "lucky", {DRAW, match(7)})


def test_a_lucky_pig_on_top_keeps_its_value_through_a_reshuffle():
    table = Table([[9], [1]], 7, bare=True, discard=[2, "lucky"]).play(DRAW)
    assert (table.top, table.discard, table.hands[0]) == (7, ["lucky"], [2, 9])


def test_a_lucky_pig_drawn_again_is_a_joker():
    table = Table([[9], [3, "boar"]], 7, bare=True, discard=["lucky"], player=1)
    table.play(boar(3), DRAW)
    assert table.hands[0] == in_order([9, "boar", "lucky"])
    table.play(DRAW)
    assert table.legal >= {match(3, lucky=True), *(boar(v, lucky=True) for v in range(1, 11))}


@pytest.mark.parametrize("left", [0, 1, 2, 3])
@pytest.mark.parametrize("recycled", [False, True])
def test_a_boar_for_10_takes_what_there_is(left, recycled):
    cards = [2, "farmer", "lucky"][:left]
    piles = {"draw": cards}
    if recycled:
        specials = [card for card in cards if not is_pig(card)]
        piles = {"discard": [*filter(is_pig, cards), 10], "specials": specials}
    table = Table([[9], [1]], 10, bare=True, pending="boar", **piles).play(DRAW)
    assert (table.hands[0], table.draw, table.discard) == (in_order([9, *cards]), [], [10])
    assert (table.pending, table.player, table.passes) == (None, 1, int(left == 0))
    assert all_cards(table.env.get_position()) == STANDARD_DECK


@pytest.mark.parametrize("n", PLAYERS)
def test_players_who_always_draw_finish(n):
    env = zwijn_v0.raw_env(num_players=n)
    env.reset(seed=n)
    games = BatchEnv(1, num_players=n)
    games.reset(seeds=[n])
    turns = 72 - 7 * n - 1 + n  # the draw pile, then a pass each
    for _ in range(4 * turns):
        assert not any(env.terminations.values())
        env.step(DRAW)
        step = games.step(np.array([DRAW]))
    assert all(env.terminations.values())
    assert not any(env.truncations.values())

    # The batch has begun a new match by now, and still tells how the old one ended.
    assert step.done[0]
    assert step.scores[0].tolist() == env.get_position()["scores"]
    assert step.rewards[0].tolist() == pytest.approx([env.rewards[a] for a in env.possible_agents])


def test_one_observation_layout_serves_every_player_count():
    assert len({Table([[v] for v in range(1, n + 1)], 9).observe(0).shape for n in PLAYERS}) == 1


@pytest.mark.parametrize("n", PLAYERS)
def test_rotating_the_seats_leaves_the_observation_alone(n):
    hands = [[1, 3, 9, "dung"], [3, 6, "boar"], [5, 5, "farmer"], [6], [7, 8, 8, 8], [10, 10]][:n]
    scores = [3, 40, 17, 0, 25, 9][:n]

    def views(shift):
        table = Table(
            hands[-shift:] + hands[:-shift],
            4,
            scores=scores[-shift:] + scores[:-shift],
            player=shift,
            starter=(1 + shift) % n,
            round=1,
            draw=[1, 2, 3, 4, 6, 7, 9, 10],
        )
        seen = []
        for action in (dung(1), boar(3), DRAW, DRAW):
            table.play(action)
            seen += [table.observe((seat + shift) % n) for seat in range(n)]
        return seen

    unrotated = views(0)
    for shift in range(1, n):
        assert np.array_equal(views(shift), unrotated)
