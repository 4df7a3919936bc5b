"""One match as a flat NumPy record. Integers are signed, since Numba mixes signs into floats."""

from typing import Any, TypeAlias

import numpy as np

from zwijn_env._cards import MAX_DECK, NUM_CARDS, NUM_VALUES
from zwijn_env._config import MAX_PLAYERS

# Records of the dtypes below, and arrays, as compiled code sees them.
Game: TypeAlias = Any
Seat: TypeAlias = Any
Pile: TypeAlias = Any
Generator: TypeAlias = Any
Array: TypeAlias = np.typing.NDArray[Any]

NOTHING_PENDING, FARMER_PENDING, BOAR_PENDING = 0, 1, 2
NO_GRUNT = -1
NOBODY = -1
# A draw on some top is remembered at this strength. Each card that the seat takes later may be
# the one that it lacked, and fades the memory by one, down to 1.
FRESH = 8

GENERATOR = np.dtype([("state", "u8")], align=True)
PILE = np.dtype([("size", "i2"), ("cards", "i1", MAX_DECK)], align=True)  # the top card last

LATEST_MOVE = np.dtype(
    [
        ("action", "i2"),  # of the seat's latest turn, or NO_ACTION
        ("top_before", "i1"),
        ("top_after", "i1"),
        ("drew", "i1"),  # a forgotten grunt's cards included
        ("grunts", "i1"),  # how often it then grunted, or NO_GRUNT if none was due
        ("this_round", "?"),
    ],
    align=True,
)

SEAT = np.dtype(
    [
        ("score", "i4"),
        ("size", "i2"),  # the sum of `hand`
        ("hand", "i1", NUM_CARDS),  # copies of each card
        ("known_dung", "i1"),  # heaps that everybody saw it get
        ("drew_on", "i1", NUM_VALUES),
        ("latest", LATEST_MOVE),
    ],
    align=True,
)

# How a seat came out of the latest round that ended. The next deal leaves it alone.
ROUND_RESULT = np.dtype([("penalty", "i2"), ("dung_heaps", "i1")], align=True)

GAME = np.dtype(
    [
        # Chance.
        ("seed", "u8"),
        ("deal_generator", GENERATOR),
        ("reshuffle_generator", GENERATOR),
        # Options.
        ("num_players", "i1"),
        ("rounds", "i1"),
        ("max_turns", "i2"),
        ("manual_grunt", "?"),
        ("points_reward", "?"),
        ("deck", "i1", NUM_CARDS),
        ("hand_size", "i1"),
        ("lucky_alone_is_any", "?"),
        ("farmer_passes", "?"),
        ("boar_pig_is_any", "?"),
        ("three_dung_score", "i1"),
        # Progress.
        ("turn", "i2"),
        ("round", "i1"),
        ("starter", "i1"),
        ("passes", "i1"),
        ("over", "?"),
        # The table.
        ("player", "i1"),
        ("last_player", "i1"),
        ("top", "i1"),
        ("pending", "i1"),
        ("boar_cards", "i1"),
        ("grunt_due", "?"),
        ("laid", "i1", NUM_CARDS),  # copies of each card in `discard` and `specials`
        ("seats", SEAT, MAX_PLAYERS),
        ("draw", PILE),
        ("discard", PILE),
        ("specials", PILE),
        ("round_results", ROUND_RESULT, MAX_PLAYERS),
    ],
    align=True,
)
