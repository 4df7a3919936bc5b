"""The 276 actions as ids, as typed moves and as words.

`NUM_ACTIONS` is 276, and `DRAW` is the id of the draw, 0.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from zwijn_env._cards import NUM_VALUES, Card
from zwijn_env._checks import InputError, check_integer
from zwijn_env._core import numbering as _ids
from zwijn_env._core.legal import can_pair as _can_pair
from zwijn_env._core.numbering import DRAW, NUM_ACTIONS

__all__ = [
    "DRAW",
    "NUM_ACTIONS",
    "Kind",
    "Move",
    "decode",
    "encode",
    "from_words",
    "spoken_sum",
    "to_words",
]

_VALUES = range(1, NUM_VALUES + 1)


class Kind(StrEnum):
    """The kinds of move: draw, match, pair, farmer, boar_answer, boar, dung and grunt."""

    DRAW = "draw"
    MATCH = "match"
    PAIR = "pair"
    FARMER = "farmer"
    BOAR_ANSWER = "boar_answer"
    BOAR = "boar"
    DUNG = "dung"
    GRUNT = "grunt"


@dataclass(frozen=True)
class Move:
    """One action. Fields that its kind does not use keep their defaults."""

    kind: Kind
    value: int | None = None
    """The new top. A dung heap's depends on the table, so only a `View` fills that in."""
    lucky: bool = False
    """Whether the card that ends up on top is a lucky pig."""
    under: int | Literal["lucky"] | None = None
    """The lower card of a pair."""
    target: int | None = None
    """How many seats further on a dung heap goes."""
    grunts: int | None = None

    @property
    def action(self) -> int:
        """The id to give to `step`."""
        return encode(self)

    @property
    def cards(self) -> tuple[Card, ...]:
        """The cards that leave the hand, as far as the move names them."""
        cards = (_SPECIAL_CARDS.get(self.kind), self.under, "lucky" if self.lucky else self.value)
        return tuple(card for card in cards if card is not None)  # type: ignore[misc]

    def __str__(self) -> str:
        return to_words(self.action)


_SPECIAL_CARDS: dict[Kind, Card] = {
    Kind.FARMER: "farmer",
    Kind.BOAR_ANSWER: "boar",
    Kind.BOAR: "boar",
    Kind.DUNG: "dung",
}


def _list_moves() -> dict[int, Move]:
    moves = {
        _ids.DRAW: Move(Kind.DRAW),
        _ids.PLAY_FARMER: Move(Kind.FARMER),
        _ids.ANSWER_BOAR: Move(Kind.BOAR_ANSWER),
    }
    for face in range(_ids.NUM_FACES):
        value, lucky = face % NUM_VALUES + 1, face >= _ids.LUCKY_FACES
        moves[_ids.MATCH + face] = Move(Kind.MATCH, value, lucky)
        moves[_ids.PLAY_BOAR + face] = Move(Kind.BOAR, value, lucky)
        for index in range(_ids.LUCKY_UNDER + 1):
            moves[_ids.PAIR + _ids.NUM_FACES * index + face] = Move(
                Kind.PAIR, value, lucky, "lucky" if index == _ids.LUCKY_UNDER else index + 1
            )
    for first, lucky in ((_ids.DUNG_WITH_PIG, False), (_ids.DUNG_WITH_LUCKY, True)):
        for target in range(1, _ids.MAX_TARGET + 1):
            moves[first + target - 1] = Move(Kind.DUNG, lucky=lucky, target=target)
    for action in range(_ids.GRUNT, NUM_ACTIONS):
        moves[action] = Move(Kind.GRUNT, grunts=action - _ids.GRUNT)
    return moves


_MOVES = _list_moves()
_ID_BY_MOVE = {move: action for action, move in _MOVES.items()}


def decode(action: int) -> Move:
    """The move that an id stands for."""
    return _MOVES[check_integer("an action", action, 0, NUM_ACTIONS - 1)]


def encode(move: Move) -> int:
    """The id of a move."""
    if isinstance(move, Move):
        key = Move(move.kind, None, move.lucky, None, move.target) if move.target else move
        if key in _ID_BY_MOVE:
            return _ID_BY_MOVE[key]
    raise InputError(f"{move!r} is not one of the game's moves")


def to_words(action: int) -> str:
    """An action in words, as "pair 3 under 5". No two actions share theirs."""
    from zwijn_env.notation._writing import name_action  # the notation builds on this module

    return name_action(decode(action))


def from_words(words: str) -> int:
    """The id of a move that needs no table to be understood. `notation.parse` takes a table."""
    from zwijn_env.notation._reading import parse_without_table

    return parse_without_table(str(words))


def spoken_sum(action: int, top: int) -> str | None:
    """The sum that a pair makes on `top`, as "3 + 5 = 8". None if the action makes none."""
    move = decode(action)
    if move.under is None or move.value is None:
        return None
    # Ruling 6: a lucky pig underneath stands for the smallest value that fits.
    for under in _VALUES if move.under == "lucky" else [move.under]:
        if _can_pair(under, move.value, top):
            low, high = sorted((under, move.value))
            return f"{low} + {high} = {top}" if low + high == top else f"{high} - {low} = {top}"
    return None
