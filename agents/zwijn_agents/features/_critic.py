"""What the round critic reads: a summary of every hand, from the seat to move on.

Checkpoints hold a critic, so they depend on every number here and in the outlook.
"""

import functools
from typing import Any

import numpy as np

from zwijn_agents.features._decisions import States
from zwijn_agents.features._facts import (
    SET_SIZE,
    cards_to_shed,
    count_seats,
    finishing_tops,
    playable_tops,
    read,
    read_top,
)
from zwijn_agents.features._policy import as_matrix, floats, squash_lead
from zwijn_agents.features._rules import surcharge
from zwijn_env._internal import (
    BOAR,
    DUNG,
    LUCKY,
    MAX_PLAYERS,
    MIN_PLAYERS,
    NUM_CARDS,
    NUM_VALUES,
    Array,
    at,
    compiled,
    hand_penalty,
    inlined,
    kernel,
)

OUTLOOK = floats(
    # Over the matches and pairs of numbered pigs:
    choices=1,
    most_shed=1,
    keeps_playable=1,
    sets_up_finish=1,
    # The shares of the tops that those leave, on which the next hand:
    blocks=1,
    denies_pair=1,
    feeds_finish=1,
    # Whether it can go out a turn later, on a top of its own:
    blocks_and_finishes=1,
    boar_and_finishes=1,
)

_ALONE = -1


@inlined
def _lay(hand: Array, pig: int, other: int) -> tuple[int, int]:
    """The tops that are playable, and those that finish, without a pig and another card."""
    hand[pig] -= 1
    if other != _ALONE:
        hand[other] -= 1
    matches, pairs = playable_tops(hand)
    finishes = finishing_tops(hand, matches, pairs)
    hand[pig] += 1
    if other != _ALONE:
        hand[other] += 1
    return matches | pairs, finishes


@compiled
def _encode_outlook(
    hand: Array, top: int, next_playable: int, next_pairs: int, next_finishes: int, out: Any
) -> None:
    """The last three are sets of tops. This guesses at strength, and decides nothing's legality."""
    tops_left = 0
    for pig in range(NUM_VALUES):
        if hand[pig] == 0:
            continue
        # A pig worth the top has a partner worth 0, which is the match.
        for partner in (abs(top - pig - 1) - 1, pig + top):
            if partner >= NUM_VALUES or (partner != _ALONE and hand[partner] <= (partner == pig)):
                continue
            playable, finishes = _lay(hand, pig, partner)
            tops_left |= 1 << pig
            out.most_shed = max(out.most_shed, (pig + partner + 2) / 16)
            out.keeps_playable = max(out.keeps_playable, SET_SIZE[playable] / 8)
            out.sets_up_finish = max(out.sets_up_finish, SET_SIZE[finishes] / 8)
            if (finishes & ~next_playable) >> pig & 1:
                out.blocks_and_finishes = 1
        if hand[BOAR] > 0:
            playable, finishes = _lay(hand, pig, BOAR)
            out.boar_and_finishes = max(out.boar_and_finishes, finishes >> pig & 1)
    out.choices = SET_SIZE[tops_left] / 4
    choices = max(SET_SIZE[tops_left], 1)
    out.blocks = SET_SIZE[tops_left & ~next_playable] / choices
    out.denies_pair = SET_SIZE[tops_left & ~next_pairs] / choices
    out.feeds_finish = SET_SIZE[tops_left & next_finishes] / choices


TABLE = floats(
    farmer_waits=1,
    boar_waits=1,
    boar_cards=1,
    grunt_due=1,
    answers=1,
    goes_out=1,
    top=NUM_VALUES,
    draw_pile=1,
    specials_to_draw=NUM_CARDS - NUM_VALUES,
    seats=MAX_PLAYERS - MIN_PLAYERS + 1,
    rounds_left=3,
)
SEAT = floats(
    is_opponent=1,
    hand=NUM_CARDS,
    size=1,
    few=3,
    penalty=1,
    has_boar=1,
    armed_boar=1,
    could_dung=1,
    match_tops=1,
    pair_tops=1,
    playable_tops=1,
    finishing_tops=1,
    matches_top=1,
    pairs_on_top=1,
    finishes_on_top=1,
    pairs_on_previous=1,
    finishes_on_previous=1,
    lead=1,
    lead_if_caught=1,
    lead_if_out=1,
)
# The outlook of the seat to move, and of the next one should the top stay.
CRITIC = np.dtype([("table", TABLE), ("outlooks", OUTLOOK, 2), ("seats", SEAT, MAX_PLAYERS)])
# One seat's hand, and the sets of tops that it matches, pairs on and finishes on.
HOLDING = np.dtype(
    [("hand", "i8", NUM_CARDS), *((n, "i8") for n in ("penalty", "matches", "pairs", "finishes"))]
)


@functools.cache
def critic_input_size(seats: int) -> int:
    return (CRITIC.itemsize - (MAX_PLAYERS - seats) * SEAT.itemsize) // 4


def encode_states(games: States, seats: int) -> Array:
    """The round critic's input, at tables of at most `seats`."""
    records, holdings = np.zeros(len(games.rows), CRITIC), np.empty(MAX_PLAYERS, HOLDING)
    _encode_states(games.all_games, games.rows, games.with_opponent, records, holdings)
    return np.ascontiguousarray(as_matrix(records)[:, : critic_input_size(seats)])


@inlined
def _read_holding(state: Array, lost: int, place: int, out: Any) -> None:
    for card in range(NUM_CARDS):
        out.hand[card] = read(state, at.ALL_HANDS, place * NUM_CARDS + card)
    out.penalty = hand_penalty(out.hand) + surcharge(out.hand[DUNG], lost)
    out.matches, out.pairs = playable_tops(out.hand)
    out.finishes = finishing_tops(out.hand, out.matches, out.pairs)


@compiled
def _encode_table(state: Array, holdings: Array, seats: int, top: int, out: Any) -> None:
    out.farmer_waits = read(state, at.FARMER_WAITS, 0)
    out.boar_waits = read(state, at.BOAR_WAITS, 0)
    out.boar_cards = read(state, at.BOAR_CARDS, 0) / 4
    out.grunt_due = read(state, at.GRUNT_DUE, 0)
    out.top[top - 1] = 1
    out.seats[seats - MIN_PLAYERS] = 1
    for rounds in range(3):
        out.rounds_left[rounds] = read(state, at.ROUNDS_LEFT, 0) <= rounds

    hand = holdings[0].hand
    if out.boar_waits or out.farmer_waits:
        out.answers = (hand[BOAR] if out.boar_waits else hand[top - 1] + hand[LUCKY]) > 0
        out.goes_out = out.answers * (cards_to_shed(hand) == 1)
    else:
        out.goes_out = holdings[0].finishes >> (top - 1) & 1

    draw_pile = read(state, at.PILE_SIZES, 0)
    out.draw_pile = draw_pile / 64
    for card in range(NUM_VALUES, NUM_CARDS):
        copies = read(state, at.UNSEEN, card)
        for place in range(1, seats):
            copies -= holdings[place].hand[card] - read(state, at.KNOWN_DUNG, place) * (
                card == DUNG
            )
        out.specials_to_draw[card - NUM_VALUES] = 8 * copies / max(draw_pile, 8)


@compiled
def _encode_hand(own: Any, previous: Any, top: int, out: Any) -> None:
    hand, highest = own.hand, 0
    for card in range(NUM_CARDS):
        out.hand[card] = hand[card] / 2 if card < NUM_VALUES else hand[card]
        highest = card + 1 if card < NUM_VALUES and hand[card] > 0 else highest
    to_shed = cards_to_shed(hand)
    out.size = np.sqrt(to_shed) / 2
    out.few[0], out.few[1], out.few[2] = to_shed <= 1, to_shed <= 2, to_shed <= 4
    out.penalty = own.penalty / 64
    out.has_boar = hand[BOAR] > 0
    out.armed_boar = (hand[BOAR] > 0) * (NUM_VALUES if hand[LUCKY] > 0 else highest) / 8
    out.match_tops = SET_SIZE[own.matches] / 8
    out.pair_tops = SET_SIZE[own.pairs] / 8
    out.playable_tops = SET_SIZE[own.matches | own.pairs] / 8
    out.finishing_tops = SET_SIZE[own.finishes] / 8
    out.matches_top = own.matches >> (top - 1) & 1
    out.pairs_on_top = own.pairs >> (top - 1) & 1
    out.finishes_on_top = own.finishes >> (top - 1) & 1
    # The tops to come are mostly pigs that the seat before holds now.
    coming = max(SET_SIZE[previous.matches], 1)
    out.pairs_on_previous = SET_SIZE[own.pairs & previous.matches] / coming
    out.finishes_on_previous = SET_SIZE[own.finishes & previous.matches] / coming


@compiled
def _encode_standing(state: Array, holdings: Array, seats: int, place: int, out: Any) -> None:
    own, best_score, best_total = holdings[place], 2**40, 2**40
    for other in range(seats):
        if other != place:
            best_score = min(best_score, read(state, at.SCORES, other))
            best_total = min(best_total, read(state, at.SCORES, other) + holdings[other].penalty)
            size = read(state, at.HAND_SIZES, other)
            if own.hand[DUNG] > 0 and 0 < size <= NUM_VALUES and own.hand[size - 1] > 0:
                out.could_dung = 1
    score, rounds_left = read(state, at.SCORES, place), read(state, at.ROUNDS_LEFT, 0)
    out.lead = 2 * squash_lead(best_score - score, rounds_left + 1)
    out.lead_if_caught = 2 * squash_lead(best_score - score - own.penalty, rounds_left)
    out.lead_if_out = 2 * squash_lead(best_total - score, rounds_left)


@compiled
def encode_state(state: Array, lost: int, with_opponent: bool, holdings: Array, out: Any) -> None:
    """Fill a record that is zero, and `holdings`."""
    seats, top = count_seats(state), read_top(state)
    for place in range(seats):
        _read_holding(state, lost, place, holdings[place])
    _encode_table(state, holdings, seats, top, out.table)
    for place in range(seats):
        seat = out.seats[place]
        _encode_hand(holdings[place], holdings[(place or seats) - 1], top, seat)
        _encode_standing(state, holdings, seats, place, seat)
        if with_opponent:
            seat.is_opponent = 1 - read(state, at.PLAYER, (seats - place) % seats)
    has_free_turn = not (out.table.farmer_waits or out.table.boar_waits)
    for place in range(0 if has_free_turn else 1, 2):
        hand, after = holdings[place].hand, holdings[(place + 1) % seats]
        playable = after.matches | after.pairs
        _encode_outlook(hand, top, playable, after.pairs, after.finishes, out.outlooks[place])


@kernel
def _encode_states(
    states: Array, rows: Array, with_opponent: Array, records: Array, holdings: Array
) -> None:
    for index in range(len(rows)):
        encode_state(states[rows[index]], 0, with_opponent[rows[index]], holdings, records[index])
