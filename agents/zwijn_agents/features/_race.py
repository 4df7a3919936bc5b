"""How a hand stands in the race to go out, from a game of patience that is solved for all hands.

In that game the player is alone, and meets a random top on every turn. It guesses at strength,
and decides nothing's legality. Checkpoints depend on every number here.
"""

import functools
from math import comb

import numpy as np

from zwijn_agents.features._facts import read_only
from zwijn_env._internal import (
    BOAR,
    DUNG,
    FARMER,
    LUCKY,
    NUM_VALUES,
    PENALTIES,
    Array,
    compiled,
    inlined,
    kernel,
)

MOST_CARDS = 7  # to shed; a larger hand has a row of zeros
# A hand has two rows. `OUT` is the discounted chance of going out. `SAVED` is the points that it
# will have shed when the round ends, as that may after any turn.
OUT, SAVED = range(2)
# A row has a value for each top, and then their mean, and that of drawing a card.
ANY_TOP, DRAWING = NUM_VALUES, NUM_VALUES + 1

_KINDS = DUNG  # dung heaps need not be shed
_HANDS = comb(_KINDS + MOST_CARDS, MOST_CARDS)
_BINOMIALS = np.array([[comb(n, k) for k in range(MOST_CARDS + 1)] for n in range(21)])
_DRAWN = np.array([6] * 6 + [5] * 6 + [3]) / 69  # the standard deck's shares
_DISCOUNT, _ROUND_GOES_ON = 0.8, 0.7
_POINTS_UNIT = 16
_SWEEPS = 4


@functools.cache
def race_table() -> Array:
    """[hands, 2, 12], by `race_index`."""
    table = np.zeros((_HANDS + 1, 2, DRAWING + 1), np.float32)
    less, more = np.full((2, _HANDS, _KINDS), -1, np.int32)
    _link_hands(less, more, np.zeros(_KINDS, np.int64))
    _solve(less, more, np.zeros((_HANDS, 2), np.float32), table)
    return read_only(table)


@inlined
def race_index(hand: Array) -> int:
    """A hand's number in the combinatorial number system. Any part of it has a lower one."""
    index, place = 0, MOST_CARDS
    for card in range(_KINDS - 1, -1, -1):
        # A count is negative if the mask does not belong to the observation.
        if not 0 <= hand[card] <= place:
            return _HANDS
        rest = place - hand[card]
        index += _BINOMIALS[card + place + 1, place] - _BINOMIALS[card + rest + 1, rest]
        place = rest
    return index


@kernel
def _link_hands(less: Array, more: Array, hand: Array) -> None:
    """For each hand and card, the hand with one such card less, and that with one more."""
    size = 0
    while True:
        index = race_index(hand)
        for card in range(_KINDS):
            if hand[card] > 0:
                hand[card] -= 1
                less[index, card] = race_index(hand)
                more[less[index, card], card] = index
                hand[card] += 1
        card = 0  # count on, as an odometer does
        while size == MOST_CARDS:
            size, hand[card], card = size - hand[card], 0, card + 1
        if card == _KINDS:
            return
        size, hand[card] = size + 1, hand[card] + 1


@inlined
def _consider(row: Array, first: int, last: int, after: Array, points: int) -> None:
    """A move that fits those tops, sheds those points, and leaves a hand that is worth `after`."""
    for top in range(max(first, 1), min(last, NUM_VALUES) + 1):
        row[OUT, top - 1] = max(row[OUT, top - 1], after[OUT])
        row[SAVED, top - 1] = max(row[SAVED, top - 1], after[SAVED] + points / _POINTS_UNIT)


@compiled
def _lay_cards(less: Array, index: int, worth: Array, row: Array) -> None:
    for card in range(_KINDS):
        without = less[index, card]
        if without < 0:
            continue
        if card < NUM_VALUES:
            _consider(row, card + 1, card + 1, worth[without], PENALTIES[card])
        elif card != BOAR:
            _consider(row, 1, NUM_VALUES, worth[without], PENALTIES[card])
        for other in range(card + 1):
            rest, points = less[without, other], PENALTIES[card] + PENALTIES[other]
            if rest < 0 or card == FARMER or other == FARMER or card == other == BOAR:
                continue
            if card < NUM_VALUES:
                _consider(row, card + other + 2, card + other + 2, worth[rest], points)
                _consider(row, card - other, card - other, worth[rest], points)
            elif card == LUCKY and NUM_VALUES // 2 <= other < NUM_VALUES:  # not on its own value
                _consider(row, 1, other, worth[rest], points)
                _consider(row, other + 2, NUM_VALUES, worth[rest], points)
            else:
                _consider(row, 1, NUM_VALUES, worth[rest], points)


@kernel
def _solve(less: Array, more: Array, worth: Array, table: Array) -> None:
    """Value iteration. `worth` is what a hand is worth as its turn ends."""
    table[0, OUT], worth[0, OUT] = 1, 1
    for _ in range(_SWEEPS):
        for index in range(1, _HANDS):
            row, out, saved = table[index], 0.0, 0.0
            for card in range(_KINDS):
                larger = more[index, card] if more[index, card] >= 0 else index
                out += _DRAWN[card] * worth[larger, OUT]
                saved += _DRAWN[card] * (worth[larger, SAVED] - PENALTIES[card] / _POINTS_UNIT)
            for column in range(DRAWING + 1):
                row[OUT, column], row[SAVED, column] = out, saved
            _lay_cards(less, index, worth, row)
            for kind in (OUT, SAVED):
                row[kind, ANY_TOP] = 0
                for top in range(NUM_VALUES):
                    row[kind, ANY_TOP] += row[kind, top] / NUM_VALUES
            worth[index, OUT] = _DISCOUNT * row[OUT, ANY_TOP]
            worth[index, SAVED] = _ROUND_GOES_ON * row[SAVED, ANY_TOP]
