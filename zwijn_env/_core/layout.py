"""Where each fact lies in the observation, and by what it is divided there.

Every divisor is a power of two, so that a float32 holds the fact exactly and it can be read back.
"""

from typing import NamedTuple

import numpy as np

from zwijn_env._cards import (
    MAX_COPIES,
    MAX_DECK,
    MAX_DUNG,
    NUM_CARDS,
    NUM_VALUES,
    PENALTIES,
)
from zwijn_env._config import MAX_PLAYERS, MAX_ROUNDS, MAX_TURNS, THREE_DUNG_SCORE
from zwijn_env._core.moves import MAX_TARGET, NUM_ACTIONS
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS, MOST_GRUNTS
from zwijn_env._core.state import FRESH, Array

MAX_PENALTY = MAX_COPIES * int(PENALTIES.sum())
MAX_SCORE = 1_000_000  # in a position, either way; play adds at most MAX_ROUNDS * MAX_PENALTY
NUM_TURN_KINDS = 7  # every kind of move but the grunt


class Field(NamedTuple):
    """A run of numbers in a vector, each of them a fact divided by `divisor`."""

    start: int
    stop: int
    divisor: int
    low: int
    high: int


class _Builder:
    def __init__(self) -> None:
        self.fields: dict[str, Field] = {}
        self.size = 0

    def add(self, name: str, size: int = 1, high: int = 1, divisor: int = 1, low: int = 0) -> Field:
        self.fields[name] = Field(self.size, self.size + size, divisor, low, high)
        self.size += size
        return self.fields[name]

    def bounds(self) -> Array:
        """The lowest and highest value of each number, as two rows."""
        fields = self.fields.values()
        limits = np.array([[f.low / f.divisor, f.high / f.divisor] for f in fields], np.float32)
        return np.repeat(limits.T, [f.stop - f.start for f in fields], axis=1)


# One seat's latest move.
_move = _Builder()
MOVE_KIND = _move.add("kind", NUM_TURN_KINDS)
MOVE_UNDER = _move.add("under", high=NUM_VALUES, divisor=8)
MOVE_LUCKY_PIGS = _move.add("lucky_pigs", high=2)
MOVE_TARGET = _move.add("target", high=MAX_TARGET, divisor=4)
MOVE_ACTION = _move.add("action", high=NUM_ACTIONS, divisor=256)
MOVE_TOP_BEFORE = _move.add("top_before", high=NUM_VALUES, divisor=8)
MOVE_TOP_AFTER = _move.add("top_after", high=NUM_VALUES, divisor=8)
MOVE_DREW = _move.add("drew", high=NUM_VALUES + FORGOTTEN_GRUNT_CARDS, divisor=8)
MOVE_GRUNT = _move.add("grunt", high=MOST_GRUNTS + 1, divisor=2)
MOVE_THIS_ROUND = _move.add("this_round")
MOVE_FIELDS, MOVE_SIZE = _move.fields, _move.size

# The table as it lies. Seat 0 is the observer, and seat 1 plays after them.
_all = _Builder()
HAND = _all.add("hand", NUM_CARDS, high=MAX_COPIES)
HAND_PENALTY = _all.add("hand_penalty", high=MAX_PENALTY, divisor=32, low=THREE_DUNG_SCORE)
TOP = _all.add("top", NUM_VALUES)
TOP_IS_LUCKY = _all.add("top_is_lucky")
FARMER_WAITS = _all.add("farmer_pending")
BOAR_WAITS = _all.add("boar_pending")
BOAR_CARDS = _all.add("boar_cards", high=NUM_VALUES, divisor=8)
GRUNT_DUE = _all.add("grunt_due")
PILE_SIZES = _all.add("pile_sizes", 3, high=MAX_DECK, divisor=64)
ROUND = _all.add("round", high=MAX_ROUNDS, divisor=4)
ROUNDS_LEFT = _all.add("rounds_left", high=MAX_ROUNDS, divisor=4)
TURN = _all.add("turn", high=MAX_TURNS, divisor=256)
MAX_TURNS_OPTION = _all.add("max_turns", high=MAX_TURNS, divisor=8192)
MANUAL_GRUNT = _all.add("manual_grunt")
PASSES = _all.add("passes", high=MAX_PLAYERS, divisor=4)
OVER = _all.add("over")
SEATED = _all.add("seated", MAX_PLAYERS)
TO_MOVE = _all.add("to_move", MAX_PLAYERS)
STARTER = _all.add("starter", MAX_PLAYERS)
HAND_SIZES = _all.add("hand_sizes", MAX_PLAYERS, high=MAX_DECK, divisor=8)
SCORES = _all.add("scores", MAX_PLAYERS, high=2 * MAX_SCORE, divisor=128, low=-2 * MAX_SCORE)
LATEST_MOVES = _all.add("latest_moves", MAX_PLAYERS * MOVE_SIZE, high=2)
TABLE_SIZE = _all.size

# What a good player remembers.
LAID = _all.add("laid", NUM_CARDS, high=MAX_COPIES, divisor=4)
UNSEEN = _all.add("unseen", NUM_CARDS, high=MAX_COPIES, divisor=4)
KNOWN_DUNG = _all.add("known_dung", MAX_PLAYERS, high=MAX_DUNG)
DREW_ON = _all.add("drew_on", MAX_PLAYERS * NUM_VALUES, high=FRESH, divisor=FRESH)
OBSERVATION_SIZE = _all.size

# What only a critic sees, after the observation of the seat to move.
ALL_HANDS = _all.add("hands", MAX_PLAYERS * NUM_CARDS, high=MAX_COPIES)
PLAYER = _all.add("player", MAX_PLAYERS)
FIELDS, STATE_SIZE, BOUNDS = _all.fields, _all.size, _all.bounds()
