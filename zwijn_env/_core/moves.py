"""The actions: as ids, as typed moves, and in words that need no table.

A face is the card that ends up on top: 0 to 9 is a pig of value face + 1, and 10 to 19 a lucky
pig standing for face - 9.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from zwijn_env._cards import NUM_VALUES, Card
from zwijn_env._checks import InputError, check_integer

NUM_FACES = 20
LUCKY_FACES = 10  # the first face that is a lucky pig
LUCKY_UNDER = 10  # underneath a pair lies a pig, 0 to 9, or this
MAX_TARGET = 5

DRAW = 0
MATCH = 1  # + face
PAIR = 21  # + NUM_FACES * under + face
PLAY_FARMER = 241
ANSWER_BOAR = 242
PLAY_BOAR = 243  # + face
DUNG_WITH_PIG = 263  # + seats further on - 1
DUNG_WITH_LUCKY = 268  # + seats further on - 1
GRUNT = 273  # + times
NUM_ACTIONS = 276

NO_ACTION = -1

_GRUNTS = ("stay silent", "grunt once", "grunt twice")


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
        DRAW: Move(Kind.DRAW),
        PLAY_FARMER: Move(Kind.FARMER),
        ANSWER_BOAR: Move(Kind.BOAR_ANSWER),
    }
    for face in range(NUM_FACES):
        value, lucky = face % NUM_VALUES + 1, face >= LUCKY_FACES
        moves[MATCH + face] = Move(Kind.MATCH, value, lucky)
        moves[PLAY_BOAR + face] = Move(Kind.BOAR, value, lucky)
        for index in range(LUCKY_UNDER + 1):
            moves[PAIR + NUM_FACES * index + face] = Move(
                Kind.PAIR, value, lucky, "lucky" if index == LUCKY_UNDER else index + 1
            )
    for first, lucky in ((DUNG_WITH_PIG, False), (DUNG_WITH_LUCKY, True)):
        for target in range(1, MAX_TARGET + 1):
            moves[first + target - 1] = Move(Kind.DUNG, lucky=lucky, target=target)
    for action in range(GRUNT, NUM_ACTIONS):
        moves[action] = Move(Kind.GRUNT, grunts=action - GRUNT)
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


def name_pig(value: int | None, lucky: bool) -> str:
    return f"lucky as {value}" if lucky else str(value)


def name_seat(place: int) -> str:
    return f"seat +{place}" if place else "you"


def to_words(action: int) -> str:
    """An action in words, as "pair 3 under 5". No two actions share theirs."""
    move = decode(action)
    pig = name_pig(move.value, move.lucky)
    return {
        Kind.DRAW: "draw",
        Kind.MATCH: f"match {pig}",
        Kind.PAIR: f"pair {move.under} under {pig}",
        Kind.FARMER: "farmer",
        Kind.BOAR_ANSWER: "answer with a boar",
        Kind.BOAR: f"boar with {pig}",
        Kind.DUNG: f"dung to {name_seat(move.target or 0)}{' with lucky' * move.lucky}",
        Kind.GRUNT: _GRUNTS[move.grunts or 0],
    }[move.kind]


def can_pair(a: int, b: int, top: int) -> bool:
    """Whether pigs of values `a` and `b` make a sum or a difference with the top."""
    return a + b == top or abs(a - b) == top


def spoken_sum(action: int, top: int) -> str | None:
    """The sum that a pair makes on `top`, as "3 + 5 = 8". None if the action makes none."""
    move = decode(action)
    if move.under is None or move.value is None:
        return None
    # Ruling 6: a lucky pig underneath stands for the smallest value that fits.
    for under in range(1, NUM_VALUES + 1) if move.under == "lucky" else [move.under]:
        if can_pair(under, move.value, top):
            low, high = sorted((under, move.value))
            return f"{low} + {high} = {top}" if low + high == top else f"{high} - {low} = {top}"
    return None
