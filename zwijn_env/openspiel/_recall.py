"""All that a seat has seen, in order: OpenSpiel's information state, with perfect recall."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zwijn_env._cards import CARDS, LUCKY, NUM_VALUES
from zwijn_env._config import GameConfig
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS
from zwijn_env.actions import NUM_ACTIONS, Kind, decode, to_words
from zwijn_env.openspiel._tree import Event

MOST_TURNS_IN_A_TENSOR = 32

_WORDS = [to_words(action) for action in range(NUM_ACTIONS)]


def has_tensor(config: GameConfig) -> bool:
    """A tensor has room for the longest match, so only a short game gets one."""
    return config.rounds == 1 and config.max_turns <= MOST_TURNS_IN_A_TENSOR


def format_events(events: Sequence[Event], observer: int | None) -> str:
    """One line for each hand, top, move and scoring. Without an observer, every card shows."""
    words, previous = [], None
    for kind, seat, value in events:
        goes_on, previous = previous == (kind, seat), (kind, seat)
        if kind == "moves":
            words.append(f"\nplayer_{seat}: {_WORDS[value]}")
        elif kind == "scores":
            words.append(f" {value}" if seat else f"\nscores {value}")
        elif kind == "starts":
            words.append(f"\nplayer_{seat} starts")
        elif kind == "top":
            words.append(f"\ntop {CARDS[value]}")
        else:
            if not goes_on:
                words.append(f"\nplayer_{seat} is dealt" if kind == "is dealt" else ", and gets")
            words.append(f" {CARDS[value]}" if observer in (None, seat) else " ?")
    return ("all cards" if observer is None else f"player_{observer}") + "".join(words)


class Recall:
    """OpenSpiel's observer. The tensor leaves out the cards and moves that the deck rules out."""

    def __init__(self, config: GameConfig) -> None:
        self.tensor: Any = None
        self.dict: dict[str, Any] = {}
        if not has_tensor(config):
            return
        cards = [card for card, count in enumerate(config.card_counts) if count]
        self._columns = {card: column for column, card in enumerate(cards)}
        self._actions = {action: column for column, action in enumerate(_possible_actions(config))}
        highest = NUM_VALUES if LUCKY in cards else max(c for c in cards if c < NUM_VALUES) + 1
        moves = config.max_turns * (2 if config.grunt == "manual" else 1)
        most_drawn = max(highest, FORGOTTEN_GRUNT_CARDS)
        shapes = {
            "player": (config.num_players,),
            "starter": (config.num_players,),
            "dealt": (len(cards),),
            "first_top": (len(cards),),
            "moves": (moves, len(self._actions)),
            "drawn": (moves, most_drawn, len(cards) + 1),  # the last column is a hidden card
            "scores": (config.num_players,),
        }
        ends = np.cumsum([np.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(ends[-1], np.float32)
        parts = np.split(self.tensor, ends[:-1])
        self.dict = {name: p.reshape(shapes[name]) for name, p in zip(shapes, parts, strict=True)}

    def string_from(self, state: Any, player: int) -> str:
        return format_events(state._node.events, player)

    def set_from(self, state: Any, player: int) -> None:
        if self.tensor is None:
            return
        self.tensor[:], parts, move, drawn = 0, self.dict, -1, 0
        parts["player"][player] = 1
        for kind, seat, value in state._node.events:
            if kind == "starts":
                parts["starter"][seat] = 1
            elif kind == "is dealt":
                parts["dealt"][self._columns[value]] += seat == player
            elif kind == "top":
                parts["first_top"][self._columns[value]] = 1
            elif kind == "moves":
                move, drawn = move + 1, 0
                parts["moves"][move, self._actions[value]] = 1
            elif kind == "draws":
                parts["drawn"][move, drawn, self._columns[value] if seat == player else -1] = 1
                drawn += 1
            else:
                parts["scores"][seat] = value / 32


def _possible_actions(config: GameConfig) -> list[int]:
    in_deck = {card for card, count in zip(CARDS, config.card_counts, strict=True) if count}
    return [
        move.action
        for move in map(decode, range(NUM_ACTIONS))
        if in_deck.issuperset(move.cards)
        and (move.target or 0) < config.num_players
        and (move.kind != Kind.GRUNT or config.grunt == "manual")
    ]
