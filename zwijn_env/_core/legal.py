"""Which moves are legal. The mask written here is the only definition of that.

A pig of value v is card v - 1, and so is its face. Conditions are stored into the mask, and not
branched on, wherever the processor could not predict them.
"""

import numpy as np

from zwijn_env._cards import BOAR, DUNG, FARMER, LUCKY, NUM_VALUES
from zwijn_env._compile import inlined
from zwijn_env._core.moves import (
    ANSWER_BOAR,
    DRAW,
    DUNG_WITH_LUCKY,
    DUNG_WITH_PIG,
    GRUNT,
    LUCKY_FACES,
    LUCKY_UNDER,
    MATCH,
    NUM_ACTIONS,
    NUM_FACES,
    PAIR,
    PLAY_BOAR,
    PLAY_FARMER,
    can_pair,
)
from zwijn_env._core.rules import seat_after
from zwijn_env._core.state import BOAR_PENDING, NOTHING_PENDING, Array, Game


def _tabulate_pairs() -> Array:
    """For each top, the pairs of pigs that go on it; one is repeated to make the rows as long."""
    pigs = range(NUM_VALUES)
    rows = [
        [(a, b) for a in pigs for b in pigs if a <= b and can_pair(a + 1, b + 1, top + 1)]
        for top in pigs
    ]
    longest = max(map(len, rows))
    return np.array([row + row[:1] * (longest - len(row)) for row in rows], dtype=np.uint8)


PAIRS = _tabulate_pairs()
PAIRS_PER_TOP = PAIRS.shape[1]


@inlined
def _pair(under: int, face: int) -> int:
    return PAIR + NUM_FACES * under + face


@inlined
def _allow_face(hand: Array, first_id: int, pig: int, mask: Array) -> None:
    """That pig, and a lucky pig in its place."""
    mask[first_id + pig] = hand[pig] > 0
    mask[first_id + LUCKY_FACES + pig] = hand[LUCKY] > 0


@inlined
def _allow_pairs(hand: Array, top_pig: int, mask: Array) -> None:
    for index in range(PAIRS_PER_TOP):
        a, b = PAIRS[top_pig, index, 0], PAIRS[top_pig, index, 1]
        holds_both = (hand[a] > 0) & (hand[b] > (a == b))
        mask[_pair(a, b)] = mask[_pair(b, a)] = holds_both  # Ruling 4: either may go on top
    if hand[LUCKY] > 0:  # Ruling 6
        for index in range(PAIRS_PER_TOP):
            for side in range(2):
                pig, joker = PAIRS[top_pig, index, side], PAIRS[top_pig, index, 1 - side]
                mask[_pair(LUCKY_UNDER, pig)] = hand[pig] > 0
                mask[_pair(pig, LUCKY_FACES + joker)] = hand[pig] > 0
                mask[_pair(LUCKY_UNDER, LUCKY_FACES + joker)] = hand[LUCKY] > 1


@inlined
def _allow_specials(game: Game, hand: Array, mask: Array) -> None:
    mask[PLAY_FARMER] = hand[FARMER] > 0
    if game.lucky_alone_is_any:  # instead of Ruling 6
        for pig in range(NUM_VALUES):
            mask[MATCH + LUCKY_FACES + pig] = hand[LUCKY] > 0
    if hand[BOAR] > 0:
        if game.boar_pig_is_any:  # Ruling 8
            for pig in range(NUM_VALUES):
                _allow_face(hand, PLAY_BOAR, pig, mask)
        else:
            _allow_face(hand, PLAY_BOAR, game.top - 1, mask)
    if hand[DUNG] > 0:  # Ruling 9: with a pig whose value is an opponent's number of cards
        for further in range(1, game.num_players):
            value = game.seats[seat_after(game, game.player, further)].size
            if value <= NUM_VALUES:
                mask[DUNG_WITH_PIG + further - 1] = hand[value - 1] > 0
                mask[DUNG_WITH_LUCKY + further - 1] = hand[LUCKY] > 0


@inlined
def write_mask(game: Game, mask: Array) -> None:
    """Mark the legal moves of the seat to move."""
    for action in range(NUM_ACTIONS):
        mask[action] = 0
    if game.over:
        return
    if game.grunt_due:  # Ruling 10
        mask[GRUNT] = mask[GRUNT + 1] = mask[GRUNT + 2] = 1
        return
    hand = game.seats[game.player].hand
    mask[DRAW] = 1
    if game.pending == BOAR_PENDING:
        mask[ANSWER_BOAR] = hand[BOAR] > 0
        return
    top_pig = game.top - 1
    _allow_face(hand, MATCH, top_pig, mask)
    if game.pending == NOTHING_PENDING:  # Ruling 7: only a match answers a farmer
        _allow_pairs(hand, top_pig, mask)
        _allow_specials(game, hand, mask)
    elif game.farmer_passes:
        mask[PLAY_FARMER] = hand[FARMER] > 0
