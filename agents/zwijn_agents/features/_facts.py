"""Facts about actions, observations and hands, for compiled code to look up."""

from collections.abc import Callable

import numpy as np

from zwijn_env import CARDS, PENALTIES
from zwijn_env._internal import (
    BOAR,
    DUNG,
    FARMER,
    LUCKY,
    NUM_CARDS,
    NUM_VALUES,
    Array,
    Field,
    at,
    inlined,
)
from zwijn_env.actions import NUM_ACTIONS, Kind, Move, decode

_MOVES = [decode(action) for action in range(NUM_ACTIONS)]


def _per_action(fact: Callable[[Move], object]) -> Array:
    return np.array([fact(move) for move in _MOVES], np.int64)


KIND = _per_action(lambda move: list(Kind).index(move.kind))
DRAWS, MATCHES, PAIRS, FARMERS, BOAR_ANSWERS, BOARS, DUNGS, GRUNTS = range(len(Kind))
TARGET = _per_action(lambda move: move.target or 0)
FIRST_GRUNT = Move(Kind.GRUNT, grunts=0).action
# These three leave out the pig that goes with a dung heap, which depends on the table.
VALUE = _per_action(lambda move: move.value or 0)
CARDS_LAID = _per_action(lambda move: [move.cards.count(card) for card in CARDS])
POINTS_LAID = CARDS_LAID @ PENALTIES

ALL_TOPS = (1 << NUM_VALUES) - 1  # a set of values has bit v - 1 for value v
SET_SIZE = np.array([tops.bit_count() for tops in range(ALL_TOPS + 1)], np.int8)


@inlined
def read(observation: Array, field: Field, index: int) -> int:
    """One whole number of an observation."""
    return int(observation[field.start + index] * field.divisor)


@inlined
def count_seats(observation: Array) -> int:
    seats = 0
    for place in range(at.SEATED.stop - at.SEATED.start):
        seats += observation[at.SEATED.start + place] > 0
    return max(seats, 2)


@inlined
def read_top(observation: Array) -> int:
    top = 1
    for pig in range(NUM_VALUES):
        top = pig + 1 if observation[at.TOP.start + pig] > 0 else top
    return top


@inlined
def hand_after(observation: Array, action: int, top: int, hand: Array) -> int:
    """Write the hand that a move leaves, and return the top that it leaves."""
    for card in range(NUM_CARDS):
        hand[card] = read(observation, at.HAND, card) - CARDS_LAID[action, card]
    if KIND[action] == DUNGS:
        value = min(max(read(observation, at.HAND_SIZES, TARGET[action]), 1), NUM_VALUES)
        hand[value - 1] -= 1 - CARDS_LAID[action, LUCKY]
        return value
    laid: int = VALUE[action]
    return laid if laid > 0 else top


@inlined
def playable_tops(hand: Array) -> tuple[int, int]:
    """The sets of tops that the numbered pigs of a hand can match, and can pair on."""
    held = pairs = 0
    for pig in range(NUM_VALUES):
        held |= (hand[pig] > 0) << pig
    for pig in range(NUM_VALUES):
        partners = held if hand[pig] > 1 else held & ~(1 << pig)
        sums_and_differences = partners << (pig + 1) | partners >> (pig + 1)
        pairs |= sums_and_differences if hand[pig] > 0 else 0
    return held, pairs & ALL_TOPS


@inlined
def cards_to_shed(hand: Array) -> int:
    """The cards that must go before the round ends: all but the dung heaps."""
    count = 0
    for card in range(DUNG):
        count += hand[card]
    return count


@inlined
def finishing_tops(hand: Array, matches: int, pairs: int) -> int:
    """The set of tops on which a hand, with these playable tops, goes out in one turn.

    It misses going out by handing over a dung heap. Stored networks and `expert-v0` depend on that.
    """
    count = cards_to_shed(hand)
    if count == 1:
        return ALL_TOPS if hand[FARMER] + hand[LUCKY] > 0 else matches
    if count == 2 and hand[FARMER] == 0 and hand[BOAR] < 2:
        if hand[BOAR] > 0:
            return ALL_TOPS
        # On its own value, a pig above 5 would need a lucky pig to stand for 0, or for too much.
        return ALL_TOPS & ~(matches >> 5 << 5) if hand[LUCKY] > 0 else pairs
    return 0
