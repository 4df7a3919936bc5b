"""A match as a tree, in which chance names the starter and each card that is dealt or drawn.

A node never changes, so a clone of a state shares it.
"""

import functools
from collections.abc import Sequence
from math import comb
from typing import Any, Literal, NamedTuple

import numpy as np

from zwijn_env._cards import NUM_CARDS, NUM_VALUES
from zwijn_env._config import GameConfig
from zwijn_env._core import kernels, named_cards
from zwijn_env._core.games import new_records
from zwijn_env._core.layout import OBSERVATION_SIZE
from zwijn_env._core.numbering import NUM_ACTIONS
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
