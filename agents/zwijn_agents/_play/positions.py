"""Positions from people: in a file, or as the little that one seat sees."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from zwijn_agents._files import PathLike, read_text
from zwijn_agents._json import NotJsonError, parse_json
from zwijn_env import CARDS, Card, GameConfig, InputError
from zwijn_env._internal import count_cards, fill_hands


def load_position(path: PathLike) -> dict[str, Any]:
    """A position from a JSON file, in any letter case. The game checks it when it is used."""
    # No value of a position depends on its case.
    text = read_text(path).lower()
    if not text.strip():
        raise InputError(f"{path} is empty")
    if '"actions"' in text:
        raise InputError(f"{path} holds records, not a position; `zwijn replay` shows those")
    try:
        position = parse_json(text)
    except NotJsonError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(position, dict):
        raise InputError(f"{path} must hold a JSON object with 'hands' and 'top'")
    return position


def lay_out_cards(
    config: GameConfig,
    hand: Sequence[Card],
    top: int,
    top_is_lucky: bool,
    others: Sequence[int],
    laid: Sequence[Card],
) -> dict[str, Any]:
    """The cards of a position in which seat 0 sees this. The other hands are any that fit."""
    deck = Counter(dict(zip(CARDS, config.card_counts, strict=True)))
    seen = Counter([*hand, *laid])
    # Where every such pig is elsewhere, the top can only be a lucky pig.
    all_elsewhere = seen[top] == deck[top] and seen["lucky"] < deck["lucky"]
    top_card: Card = "lucky" if top_is_lucky or all_elsewhere else top
    seen[top_card] += 1
    for card, count in seen.items():
        if count > deck[card]:
            raise InputError(
                f"that makes {count} of the card {card}, and the deck has {deck[card]}"
            )
    if "dung" in laid:
        raise InputError("a dung heap is never laid on a pile: it goes into a hand")
    unseen = list((deck - seen).elements())  # with the dung heaps last
    if sum(others) > len(unseen):
        raise InputError(f"the others hold {sum(others)}, but just {count_cards(len(unseen))} left")
    hands = fill_hands(others, [0] * len(others), unseen)
    specials = [card for card in laid if card in ("farmer", "boar")]
    return {
        "hands": [list(hand), *hands],
        "top": top,
        "discard": [*(card for card in laid if card not in specials), top_card],
        "specials": specials,
    }
