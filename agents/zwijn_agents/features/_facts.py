"""A batch's legal moves, and facts about actions, observations and hands for compiled code."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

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
    kernel,
)
from zwijn_env.actions import NUM_ACTIONS, Kind, Move, decode

_WORD = 4  # a mask is searched this many bytes at a time
_PLACE_OF_BIT = np.zeros(67, np.int64)  # no two powers of two leave the same remainder by 67
_PLACE_OF_BIT[[2**place % 67 for place in range(64)]] = range(64)


def read_only(array: Array) -> Array:
    """Numba compiles anew for writable arrays, so a batch always reaches the kernels like this."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


class LegalMoves(NamedTuple):
    """Row r's moves are `actions[starts[r]:starts[r + 1]]`; `rows` says whose each move is."""

    actions: Array
    rows: Array
    starts: Array

    @classmethod
    def of(cls, masks: Array, rows: Array | None = None) -> Self:
        """List some `rows` of a [rows, 276] array of one-byte flags, or all of them.

        To choose a move, every row needs one.
        """
        rows = np.arange(len(masks)) if rows is None else rows
        words = read_only(masks.view(np.uint32))
        found, starts = np.empty((len(rows), 2), np.uint64), np.empty(len(rows) + 1, np.int64)
        most = _WORD * _find_words(words, rows, found)
        actions, owners = np.empty(most, np.int64), np.empty(most, np.int64)
        _list_moves(words, rows, found, starts, actions, owners)
        return cls(actions[: starts[-1]], owners[: starts[-1]], starts)

    @property
    def counts(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def best(self, scores: Array) -> Array:
        """For each row, the index in the list of its move with the highest score."""
        indexes = np.empty(len(self.starts) - 1, np.int64)
        _best_of_rows(self.rows, self.starts, scores.astype(np.float64, copy=False), indexes)
        return indexes

    def sample(self, logits: Array, generator: np.random.Generator) -> Array:
        """For each row, the index in the list of a move drawn from the softmax of its logits."""
        return self.best(logits - np.log(generator.standard_exponential(len(logits))))

    def softmax(self, logits: Array) -> NDArray[np.float32]:
        """[rows, 276]: the probability of each action, from one logit per legal move."""
        probs = self.spread(np.exp(logits - logits[self.best(logits)][self.rows]))
        probs /= probs.sum(axis=1, keepdims=True)
        return probs

    def spread(self, values: Array) -> NDArray[np.float32]:
        """One value per move as a [rows, 276] array, zero for the illegal moves."""
        by_action = np.zeros((len(self.starts) - 1, NUM_ACTIONS), np.float32)
        by_action[self.rows, self.actions] = values
        return by_action


# Which moves are legal cannot be predicted, so these loops write first and then count, and
# seldom branch. Indexes are unsigned to spare Numba's test for a negative one. With `np.nonzero` in
# their place, a scripted agent takes half as long again.


@kernel
def _find_words(words: Array, rows: Array, found: Array) -> int:
    """Set a bit for each word that allows something, and return how many those are in all."""
    total = 0
    for index in range(len(rows)):
        mask, low, high = words[rows[index]], np.uint64(0), np.uint64(0)
        for place in range(64):
            low |= np.uint64(mask[place] != 0) << np.uint64(place)
            total += mask[place] != 0
        for place in range(64, NUM_ACTIONS // _WORD):
            high |= np.uint64(mask[place] != 0) << np.uint64(place - 64)
            total += mask[place] != 0
        found[index, 0], found[index, 1] = low, high
    return total


@kernel
def _list_moves(
    words: Array, rows: Array, found: Array, starts: Array, actions: Array, owners: Array
) -> None:
    count, starts[0] = np.uint64(0), 0
    for index in range(len(rows)):
        mask = words[rows[index]]
        for half in range(2):
            bits = found[index, half]
            while bits:
                others = bits & (bits - np.uint64(1))
                place, bits = 64 * half + _PLACE_OF_BIT[(bits ^ others) % np.uint64(67)], others
                for byte in range(_WORD):
                    actions[count], owners[count] = _WORD * place + byte, index
                    count += np.uint64((mask[place] >> 8 * byte) & 255 != 0)
        starts[index + 1] = count


@kernel
def _best_of_rows(rows: Array, starts: Array, scores: Array, indexes: Array) -> None:
    best, highest = 0, 0.0
    for index in range(len(rows)):
        row = np.uint64(rows[index])
        is_better = (index == starts[row]) | (scores[index] > highest)
        best = index if is_better else best
        highest = scores[index] if is_better else highest
        indexes[row] = best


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
