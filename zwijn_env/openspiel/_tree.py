"""A match as a tree, in which chance names the starter and each card that is dealt or drawn.

A node never changes, so a clone of a state shares it.
"""

import functools
from collections.abc import Sequence
from math import comb
from typing import Any, Literal, NamedTuple

import numpy as np

from zwijn_env._cards import CARDS, LUCKY, NUM_CARDS, NUM_VALUES
from zwijn_env._config import GameConfig
from zwijn_env._core import kernels, named_cards
from zwijn_env._core.games import new_records
from zwijn_env._core.layout import OBSERVATION_SIZE
from zwijn_env._core.moves import NUM_ACTIONS, Kind, decode, to_words
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS
from zwijn_env._core.state import GAME, Array

CHANCE, TERMINAL = -1, -4  # OpenSpiel's numbers
FIRST_STARTER = NUM_CARDS  # chance's outcomes are the cards, and then the seats

_Counts = tuple[int, ...]
_Outcomes = tuple[tuple[int, float], ...]


class Event(NamedTuple):
    """Something that happened. A card that is dealt or drawn is seen by its seat alone."""

    kind: Literal["starts", "is dealt", "top", "moves", "draws", "scores"]
    seat: int
    value: int
    """The action or chance outcome that it was. A score is neither."""


class _Naming(NamedTuple):
    """Cards that chance is in the middle of naming."""

    game: bytes
    """As the engine will go on from it."""
    action: int | None
    """The move that draws them, or None in a deal."""
    seat: int
    """Who draws, or who starts the round."""
    total: int
    """How many there are to name."""
    piles: tuple[_Counts, _Counts]
    """What is left to name, and what a reshuffle adds once that is used up."""
    named: tuple[int, ...] = ()


class Node:
    """`table` is the game as the seats last saw it, and None until a round is dealt."""

    __slots__ = "config", "events", "legal", "naming", "player", "returns", "rewards", "table"

    def __init__(self, config: GameConfig) -> None:
        self.config, self.player = config, CHANCE
        self.events: tuple[Event, ...] = ()
        self.legal: tuple[int, ...] = ()
        self.naming: _Naming | None = None
        self.table: bytes | None = None
        self.rewards = self.returns = (0.0,) * config.num_players

    def __deepcopy__(self, memo: dict[int, Any]) -> "Node":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        history = [event.value for event in self.events if event.kind != "scores"]
        return _replay, (self.config.to_dict(), history)

    def outcomes(self) -> _Outcomes:
        """Chance's, with their probabilities."""
        seats, size, naming = self.config.num_players, self.config.hand_size, self.naming
        if self.player != CHANCE:
            return ()
        if naming is None:
            return tuple((FIRST_STARTER + seat, 1 / seats) for seat in range(seats))
        pile, done = naming.piles[0], len(naming.named)
        if naming.action is not None:
            return _any_card(pile)
        if done == seats * size:
            return _any_card(pile[:NUM_VALUES])  # Ruling 2
        return _next_lowest(pile, naming.named[done - done % size :], size)

    def observe(self, player: int) -> dict[str, Array]:
        vectors, mask = np.zeros((1, OBSERVATION_SIZE), np.float32), np.zeros(NUM_ACTIONS, np.int8)
        if self.table is not None:
            kernels.observe(as_games(self.table), np.array([player]), vectors)
        mask[list(self.legal)] = player == self.player
        return {"observation": vectors[0], "action_mask": mask}

    def child(self, action: int) -> "Node":
        """After a legal move, or an outcome of chance's."""
        node = object.__new__(Node)
        node.config, node.table, node.returns = self.config, self.table, self.returns
        node.events, node.rewards, node.naming = self.events, self.rewards, None
        node.player, node.legal = CHANCE, ()
        if self.player != CHANCE:
            node._begin_move(self.player, action)
        elif self.naming is None:
            node._begin_match(action)
        else:
            node._name(self.naming, action)
        return node

    def _begin_match(self, outcome: int) -> None:
        self.events += (Event("starts", outcome - FIRST_STARTER, outcome),)
        games = new_records(1, self.config)
        kernels.start(games, np.zeros(1, np.uint64), np.ones(1, bool))
        self._begin_deal(games, outcome - FIRST_STARTER)

    def _begin_deal(self, games: Array, starter: int) -> None:
        count = self.config.num_players * self.config.hand_size + 1
        piles = self.config.card_counts, (0,) * NUM_CARDS
        self.table, self.naming = None, _Naming(games.tobytes(), None, starter, count, piles)

    def _begin_move(self, seat: int, action: int) -> None:
        assert self.table is not None
        self.events += (Event("moves", seat, action),)
        self.rewards = (0.0,) * len(self.rewards)
        games, piles = as_games(self.table), np.zeros((2, NUM_CARDS), np.int64)
        unused_rewards = np.empty(len(self.rewards))
        if count := named_cards.rehearse(
            games, as_games(self.table), action, unused_rewards, piles
        ):
            draw_pile, reshuffled = map(tuple, piles.tolist())
            self.naming = _Naming(
                games.tobytes(), action, seat, count, _refill(draw_pile, reshuffled)
            )
        else:
            self._finish_move(games, action)

    def _name(self, naming: _Naming, card: int) -> None:
        game, action, seat, count, (pile, reshuffled), named = naming
        if action is not None:
            self.events += (Event("draws", seat, card),)
        else:
            kind: Any = "top" if len(named) + 1 == count else "is dealt"
            self.events += (Event(kind, len(named) // self.config.hand_size, card),)
        piles = _refill((*pile[:card], pile[card] - 1, *pile[card + 1 :]), reshuffled)
        if len(named := (*named, card)) < count:
            self.naming = _Naming(game, action, seat, count, piles, named)
            return
        games, cards, rest = as_games(game), np.array(named), np.add(*piles)
        if action is None:
            mask = np.empty(NUM_ACTIONS, np.int8)
            named_cards.name_deal(games, seat, cards, rest, mask)
            self._settle(games, mask)
        else:
            named_cards.stack_draw_pile(games, cards, rest)
            self._finish_move(games, action)

    def _finish_move(self, games: Array, action: int) -> None:
        rewards, mask = np.zeros(len(self.rewards)), np.empty(NUM_ACTIONS, np.int8)
        if not named_cards.move(games, action, rewards, mask):
            self._settle(games, mask)
            return
        self.rewards, self.returns = (
            tuple(rewards.tolist()),
            tuple((rewards + self.returns).tolist()),
        )
        scores = games["seats"]["score"][0, : len(rewards)].tolist()
        self.events += tuple(Event("scores", seat, score) for seat, score in enumerate(scores))
        if games["over"][0]:
            self.table, self.player = games.tobytes(), TERMINAL
        else:
            self._begin_deal(games, int(games["starter"][0]))

    def _settle(self, games: Array, mask: Array) -> None:
        self.table, self.player = games.tobytes(), int(games["player"][0])
        self.legal = tuple(mask.nonzero()[0].tolist())


def as_games(game: bytes) -> Array:
    """An array of that one game, which the engine may change."""
    return np.frombuffer(bytearray(game), GAME)


def _replay(options: dict[str, Any], history: Sequence[int]) -> Node:
    return functools.reduce(Node.child, history, Node(GameConfig(**options)))


def _refill(pile: _Counts, reshuffled: _Counts) -> tuple[_Counts, _Counts]:
    return (pile, reshuffled) if any(pile) else (reshuffled, pile)


@functools.lru_cache(4096)
def _any_card(pile: _Counts) -> _Outcomes:
    return tuple((card, count / sum(pile)) for card, count in enumerate(pile) if count)


@functools.lru_cache(4096)
def _next_lowest(pile: _Counts, hand: tuple[int, ...], size: int) -> _Outcomes:
    """A hand is named from its lowest card up, so that it is one branch, and not one per order.

    A card's weight is the number of hands that go on with it. `pile` lacks the `hand` so far.
    """
    last, weights = hand[-1] if hand else 0, {}
    held = hand.count(last)
    for card in range(last, NUM_CARDS):
        had, higher, missing = held * (card == last), sum(pile[card + 1 :]), size - len(hand)
        ways = sum(
            comb(pile[card] + had, had + more) * comb(higher, missing - more)
            for more in range(1, missing + 1)
        )
        weights[card] = ways if card == last else ways * comb(pile[last] + held, held)
    total = sum(weights.values())
    return tuple((card, weight / total) for card, weight in weights.items() if weight)


# All that a seat has seen, in order: OpenSpiel's information state, with perfect recall.

_MOST_TURNS_IN_A_TENSOR = 32

_WORDS = [to_words(action) for action in range(NUM_ACTIONS)]


def has_tensor(config: GameConfig) -> bool:
    """A tensor has room for the longest match, so only a short game gets one."""
    return config.rounds == 1 and config.max_turns <= _MOST_TURNS_IN_A_TENSOR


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
