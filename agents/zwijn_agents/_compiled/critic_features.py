"""What the critic reads: a summary of every hand, from the seat to move on."""

import functools
from typing import Any

import numpy as np

from zwijn_agents._compiled.facts import (
    SET_SIZE,
    cards_to_shed,
    count_seats,
    finishing_tops,
    playable_tops,
    read,
    read_top,
)
from zwijn_agents._compiled.features import as_matrix, floats, squash_lead
from zwijn_agents._compiled.legal import Array
from zwijn_env._cards import BOAR, LUCKY, NUM_CARDS, NUM_VALUES
from zwijn_env._compile import inlined, kernel
from zwijn_env._config import MAX_PLAYERS, MIN_PLAYERS
from zwijn_env._core import layout as at
from zwijn_env._core.rules import hand_penalty

_TABLE = floats(
    farmer_waits=1,
    boar_waits=1,
    boar_cards=1,
    top=1,
    draw_pile=1,
    seats=MAX_PLAYERS - MIN_PLAYERS + 1,
    rounds_left=3,
)
_SEAT = floats(
    specials=NUM_CARDS - NUM_VALUES,
    size=1,
    few=3,
    penalty=1,
    has_boar=1,
    armed_boar=1,
    match_tops=1,
    pair_tops=1,
    finishing_tops=1,
    matches_top=1,
    pairs_on_top=1,
    finishes_on_top=1,
    lead=1,
    lead_if_caught=1,
    lead_if_out=1,
)
_CRITIC = np.dtype([("table", _TABLE), ("seats", _SEAT, MAX_PLAYERS)])


@functools.cache
def critic_input_size(seats: int) -> int:
    return (_TABLE.itemsize + seats * _SEAT.itemsize) // 4


def describe_states(states: Array, rows: Array, seats: int) -> Array:
    """The critic's input for those `rows` of `state()`, at tables of at most `seats`."""
    records = np.zeros(len(rows), _CRITIC)
    scratch = np.empty(NUM_CARDS, np.int64), np.empty(MAX_PLAYERS, np.int64)
    _describe_states(states, rows, records, *scratch)
    return np.ascontiguousarray(as_matrix(records)[:, : critic_input_size(seats)])


@inlined
def _describe_hand(hand: Array, top: int, out: Any) -> None:
    highest = 0
    for pig in range(NUM_VALUES):
        highest = pig + 1 if hand[pig] > 0 else highest
    for card in range(NUM_VALUES, NUM_CARDS):
        out.specials[card - NUM_VALUES] = hand[card]
    to_shed = cards_to_shed(hand)
    out.size = np.sqrt(to_shed) / 2
    out.few[0], out.few[1], out.few[2] = to_shed <= 1, to_shed <= 2, to_shed <= 4
    out.has_boar = hand[BOAR] > 0
    out.armed_boar = (hand[BOAR] > 0) * (NUM_VALUES if hand[LUCKY] > 0 else highest) / 8
    matches, pairs = playable_tops(hand)
    finishes = finishing_tops(hand, matches, pairs)
    out.match_tops = SET_SIZE[matches] / 8
    out.pair_tops = SET_SIZE[pairs] / 8
    out.finishing_tops = SET_SIZE[finishes] / 8
    out.matches_top = matches >> (top - 1) & 1
    out.pairs_on_top = pairs >> (top - 1) & 1
    out.finishes_on_top = finishes >> (top - 1) & 1


@kernel
def _describe_states(
    states: Array, rows: Array, records: Array, hand: Array, penalties: Array
) -> None:
    for index in range(len(rows)):
        state, out = states[rows[index]], records[index]
        seats, top, rounds_left = (
            count_seats(state),
            read_top(state),
            read(state, at.ROUNDS_LEFT, 0),
        )
        out.table.farmer_waits = read(state, at.FARMER_WAITS, 0)
        out.table.boar_waits = read(state, at.BOAR_WAITS, 0)
        out.table.boar_cards = read(state, at.BOAR_CARDS, 0) / 4
        out.table.top = top / 8
        out.table.draw_pile = read(state, at.PILE_SIZES, 0) / 64
        out.table.seats[seats - MIN_PLAYERS] = 1
        for rounds in range(3):
            out.table.rounds_left[rounds] = rounds_left <= rounds
        for place in range(seats):
            for card in range(NUM_CARDS):
                hand[card] = read(state, at.ALL_HANDS, place * NUM_CARDS + card)
            _describe_hand(hand, top, out.seats[place])
            penalties[place] = hand_penalty(hand)
        for place in range(seats):
            best_score = best_total = 2**40
            for other in range(seats):
                if other != place:
                    best_score = min(best_score, read(state, at.SCORES, other))
                    best_total = min(best_total, read(state, at.SCORES, other) + penalties[other])
            seat, score = out.seats[place], read(state, at.SCORES, place)
            seat.penalty = penalties[place] / 64
            seat.lead = 2 * squash_lead(best_score - score, rounds_left + 1)
            seat.lead_if_caught = 2 * squash_lead(
                best_score - score - penalties[place], rounds_left
            )
            seat.lead_if_out = 2 * squash_lead(best_total - score, rounds_left)
