"""What a seat may know, written as a vector. Of other seats it reads public fields alone."""

import numpy as np

from zwijn_env._cards import DUNG, LUCKY, NUM_CARDS, NUM_VALUES
from zwijn_env._compile import inlined
from zwijn_env._core import layout as at
from zwijn_env._core.layout import Field
from zwijn_env._core.moves import GRUNT, Kind, decode
from zwijn_env._core.rules import hand_penalty, seat_after
from zwijn_env._core.state import BOAR_PENDING, FARMER_PENDING, Array, Game, Seat


def _tabulate_moves() -> Array:
    """The part of a latest move that follows from its id. Row 0, all zero, is for no move."""
    table = np.zeros((GRUNT + 1, at.MOVE_ACTION.stop), np.float32)
    for action, row in enumerate(table[1:]):
        move = decode(action)
        row[at.MOVE_KIND.start + list(Kind).index(move.kind)] = 1
        for field, value in (
            (at.MOVE_UNDER, move.under if isinstance(move.under, int) else 0),
            (at.MOVE_LUCKY_PIGS, move.cards.count("lucky")),
            (at.MOVE_TARGET, move.target or 0),
            (at.MOVE_ACTION, action + 1),
        ):
            row[field.start] = value / field.divisor
    return table


_MOVE_FACTS = _tabulate_moves()
_NUM_MOVE_FACTS = _MOVE_FACTS.shape[1]


@inlined
def _put(out: Array, field: Field, index: int, value: int) -> None:
    # The index is unsigned to spare Numba's test for a negative one.
    out[np.uint64(field.start + index)] = np.float32(value) / np.float32(field.divisor)


@inlined
def _write_seat(seat: Seat, place: int, out: Array) -> None:
    _put(out, at.SEATED, place, 1)
    _put(out, at.HAND_SIZES, place, seat.size)
    _put(out, at.SCORES, place, seat.score)
    _put(out, at.KNOWN_DUNG, place, seat.known_dung)
    for pig in range(NUM_VALUES):
        _put(out, at.DREW_ON, place * NUM_VALUES + pig, seat.drew_on[pig])

    latest, move = seat.latest, at.LATEST_MOVES.start + place * at.MOVE_SIZE
    row = np.uint64(latest.action + 1)
    for fact in range(_NUM_MOVE_FACTS):
        out[np.uint64(move + fact)] = _MOVE_FACTS[row, fact]
    _put(out, at.MOVE_TOP_BEFORE, move, latest.top_before)
    _put(out, at.MOVE_TOP_AFTER, move, latest.top_after)
    _put(out, at.MOVE_DREW, move, latest.drew)
    _put(out, at.MOVE_GRUNT, move, latest.grunts + 1)
    _put(out, at.MOVE_THIS_ROUND, move, latest.this_round)


@inlined
def write_observation(game: Game, observer: int, out: Array) -> None:
    for index in range(at.OBSERVATION_SIZE):
        out[index] = 0

    own = game.seats[observer]
    dung_seen_elsewhere = -own.known_dung
    for place in range(game.num_players):
        index = seat_after(game, observer, place)
        _write_seat(game.seats[index], place, out)
        _put(out, at.TO_MOVE, place, (index == game.player) & (not game.over))
        _put(out, at.STARTER, place, index == game.starter)
        dung_seen_elsewhere += game.seats[index].known_dung

    for card in range(NUM_CARDS):
        unseen = game.deck[card] - game.laid[card] - own.hand[card]
        _put(out, at.HAND, card, own.hand[card])
        _put(out, at.LAID, card, game.laid[card])
        _put(out, at.UNSEEN, card, unseen - dung_seen_elsewhere if card == DUNG else unseen)
    _put(out, at.HAND_PENALTY, 0, hand_penalty(own.hand))

    _put(out, at.TOP, game.top - 1, 1)
    _put(out, at.TOP_IS_LUCKY, 0, game.discard.cards[game.discard.size - 1] == LUCKY)
    _put(out, at.FARMER_WAITS, 0, game.pending == FARMER_PENDING)
    _put(out, at.BOAR_WAITS, 0, game.pending == BOAR_PENDING)
    _put(out, at.BOAR_CARDS, 0, game.boar_cards)
    _put(out, at.GRUNT_DUE, 0, game.grunt_due)
    _put(out, at.PILE_SIZES, 0, game.draw.size)
    _put(out, at.PILE_SIZES, 1, game.discard.size)
    _put(out, at.PILE_SIZES, 2, game.specials.size)
    _put(out, at.ROUND, 0, game.round)
    _put(out, at.ROUNDS_LEFT, 0, game.rounds - game.round - 1)
    _put(out, at.TURN, 0, game.turn)
    _put(out, at.MAX_TURNS_OPTION, 0, game.max_turns)
    _put(out, at.MANUAL_GRUNT, 0, game.manual_grunt)
    _put(out, at.PASSES, 0, game.passes)
    _put(out, at.OVER, 0, game.over)


@inlined
def write_hidden(game: Game, out: Array) -> None:
    """Make the observation of the seat to move a state, by adding every hand after it."""
    for index in range(at.OBSERVATION_SIZE, at.STATE_SIZE):
        out[index] = 0
    for place in range(game.num_players):
        hand = game.seats[seat_after(game, game.player, place)].hand
        for card in range(NUM_CARDS):
            _put(out, at.ALL_HANDS, place * NUM_CARDS + card, hand[card])
    _put(out, at.PLAYER, game.player, 1)
