"""What the cards are called, and how the core numbers them: a pig of value v is card v - 1."""

from typing import Literal, TypeAlias

import numpy as np

from zwijn_env._checks import InputError, as_scalar, is_integer, shown

Card: TypeAlias = int | Literal["farmer", "boar", "lucky", "dung"]

NUM_VALUES = 10
FARMER, BOAR, LUCKY, DUNG = 10, 11, 12, 13
NUM_CARDS = 14

CARDS: tuple[Card, ...] = (*range(1, NUM_VALUES + 1), "farmer", "boar", "lucky", "dung")
PENALTIES = np.array([*range(1, NUM_VALUES + 1), 10, 10, 10, 15], dtype=np.int32)
PENALTIES.flags.writeable = False
STANDARD_DECK = (6, 6, 6, 6, 6, 6, 5, 5, 5, 5, 5, 5, 3, 3)  # Ruling 1

MAX_COPIES = 12
MAX_DUNG = 3
MAX_DECK = MAX_COPIES * (NUM_CARDS - 1) + MAX_DUNG

_INDEX_BY_NAME = {str(card): index for index, card in enumerate(CARDS)}


def card_index(card: object) -> int:
    """The core's number for a card given as 7, "7" or "Boar"."""
    card = as_scalar(card)
    if is_integer(card) or isinstance(card, str):
        index = _INDEX_BY_NAME.get(str(card).strip().lower())
        if index is not None:
            return index
    raise InputError(f"{shown(card)} is not a card; use 1 to 10, farmer, boar, lucky or dung")


def cards_from_counts(counts: "np.typing.ArrayLike") -> list[Card]:
    return [CARDS[index] for index in np.repeat(np.arange(NUM_CARDS), np.asarray(counts))]
