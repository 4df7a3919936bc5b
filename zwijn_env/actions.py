"""The 276 actions as ids, as typed moves and as words."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from zwijn_env._cards import NUM_VALUES, Card
from zwijn_env._checks import InputError, check_integer, shown, suggest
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
    """The kinds of move."""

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


def _list_moves() -> dict[int, tuple[Move, str]]:
    moves = {
        _ids.DRAW: (Move(Kind.DRAW), "draw"),
        _ids.PLAY_FARMER: (Move(Kind.FARMER), "farmer"),
        _ids.ANSWER_BOAR: (Move(Kind.BOAR_ANSWER), "answer with a boar"),
    }
    for face in range(_ids.NUM_FACES):
        value, lucky = face % NUM_VALUES + 1, face >= _ids.LUCKY_FACES
        pig = f"lucky as {value}" if lucky else str(value)
        moves[_ids.MATCH + face] = Move(Kind.MATCH, value, lucky), f"match {pig}"
        moves[_ids.PLAY_BOAR + face] = Move(Kind.BOAR, value, lucky), f"boar with {pig}"
        for index in range(_ids.LUCKY_UNDER + 1):
            pair = Move(
                Kind.PAIR, value, lucky, "lucky" if index == _ids.LUCKY_UNDER else index + 1
            )
            moves[_ids.PAIR + _ids.NUM_FACES * index + face] = (
                pair,
                f"pair {pair.under} under {pig}",
            )
    for first, lucky in ((_ids.DUNG_WITH_PIG, False), (_ids.DUNG_WITH_LUCKY, True)):
        for target in range(1, _ids.MAX_TARGET + 1):
            words = f"dung to seat +{target}" + (" with lucky" if lucky else "")
            moves[first + target - 1] = Move(Kind.DUNG, lucky=lucky, target=target), words
    for times, words in enumerate(("stay silent", "grunt once", "grunt twice")):
        moves[_ids.GRUNT + times] = Move(Kind.GRUNT, grunts=times), words
    return moves


_MOVES = _list_moves()
_ID_BY_MOVE = {move: action for action, (move, _) in _MOVES.items()}
_ID_BY_WORDS = {words: action for action, (_, words) in _MOVES.items()}


def decode(action: int) -> Move:
    """The move that an id stands for."""
    return _MOVES[check_integer("an action", action, 0, NUM_ACTIONS - 1)][0]


def encode(move: Move) -> int:
    """The id of a move."""
    if isinstance(move, Move):
        key = Move(move.kind, None, move.lucky, None, move.target) if move.target else move
        if key in _ID_BY_MOVE:
            return _ID_BY_MOVE[key]
    raise InputError(f"{move!r} is not one of the game's moves")


def to_words(action: int) -> str:
    """An action in words, as "pair 3 under 5". No two actions share theirs."""
    return _MOVES[check_integer("an action", action, 0, NUM_ACTIONS - 1)][1]


def from_words(words: str) -> int:
    """The id that `to_words` turns into these words, in any letter case and spacing."""
    action = _ID_BY_WORDS.get(" ".join(str(words).lower().split()))
    if action is None:
        hint = suggest(words, _ID_BY_WORDS)
        hint = hint if hint.endswith("?") else "write it as 'draw', 'match 7' or 'pair 3 under 5'"
        raise InputError(f"{shown(words)} is not a move; {hint}")
    return action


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
