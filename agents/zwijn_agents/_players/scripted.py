"""The scripted players: `random`, `greedy` and `expert-v0`. They never change."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._facts import (
    BOARS,
    CARDS_LAID,
    DRAWS,
    FIRST_GRUNT,
    GRUNTS,
    KIND,
    POINTS_LAID,
    SET_SIZE,
    TARGET,
    LegalMoves,
    cards_to_shed,
    count_seats,
    finishing_tops,
    hand_after,
    playable_tops,
    read,
    read_top,
)
from zwijn_env import CARDS
from zwijn_env._internal import (
    BOAR,
    DUNG,
    FARMER,
    LUCKY,
    MAX_DUNG,
    NUM_CARDS,
    NUM_VALUES,
    Array,
    at,
    inlined,
    kernel,
)

GOING_OUT = 10_000
# What a card is worth in the hand. A numbered pig also costs its value.
PIG, FARMER_KEPT, HEAP, THREE_HEAPS = -6, -30, -25, 40
BOAR_KEPT, LUCKY_KEPT = 50, 50
BOAR_IN_DANGER, LUCKY_IN_DANGER = -20, 0
BOAR_SHORT_OF_TEN = -2  # for each point that the best pig to go with a boar is under 10
DANGER = 2  # an opponent with at most this many cards to shed may end the round
PLAYABLE_TOP, FINISHING_TOP = 1, 6
CARD_DRAWN, CARD_DEMANDED = -25, 3
TOP_THAT_NEXT_LACKS = 7
_RECENT = 7  # the next player has taken at most two cards since drawing on a top


def rank_moves(observations: Array, legal: LegalMoves) -> Array:
    ranks = np.empty(len(legal.actions), np.int64)
    _rank_moves(observations, legal.rows, legal.actions, ranks, np.empty(NUM_CARDS, np.int64))
    return ranks


@inlined
def _in_danger(observation: Array) -> bool:
    danger = False
    for place in range(1, count_seats(observation)):
        size = read(observation, at.HAND_SIZES, place)
        danger |= size - read(observation, at.KNOWN_DUNG, place) <= DANGER
    return danger


@inlined
def _hand_value(hand: Array, danger: bool) -> int:
    value = highest = 0
    for pig in range(NUM_VALUES):
        value += hand[pig] * (PIG - (pig + 1))
        highest = pig + 1 if hand[pig] > 0 else highest
    value += (hand[BOAR] > 0) * (NUM_VALUES - highest) * BOAR_SHORT_OF_TEN
    value += hand[FARMER] * FARMER_KEPT
    value += hand[BOAR] * (BOAR_IN_DANGER if danger else BOAR_KEPT)
    value += hand[LUCKY] * (LUCKY_IN_DANGER if danger else LUCKY_KEPT)
    value += THREE_HEAPS if hand[DUNG] == MAX_DUNG else hand[DUNG] * HEAP
    matches, pairs = playable_tops(hand)
    value += SET_SIZE[matches | pairs] * PLAYABLE_TOP
    value += SET_SIZE[finishing_tops(hand, matches, pairs)] * FINISHING_TOP
    return int(value)


@inlined
def _rank(observation: Array, action: int, hand: Array) -> int:
    if KIND[action] == GRUNTS:
        return int(action - FIRST_GRUNT == read(observation, at.HAND_SIZES, 0))
    top = hand_after(observation, action, read_top(observation), hand)
    rank = _hand_value(hand, _in_danger(observation))
    if cards_to_shed(hand) == 0:
        rank += GOING_OUT
    if KIND[action] == DRAWS:
        rank += CARD_DRAWN * max(read(observation, at.BOAR_CARDS, 0), 1)
    if KIND[action] == BOARS:
        rank += CARD_DEMANDED * top
    if read(observation, at.DREW_ON, NUM_VALUES + top - 1) >= _RECENT:
        rank += TOP_THAT_NEXT_LACKS
    return int(rank)


@kernel
def _rank_moves(
    observations: Array, rows: Array, actions: Array, ranks: Array, hand: Array
) -> None:
    for index in range(len(actions)):
        ranks[index] = _rank(observations[rows[index]], actions[index], hand)


_DUNG_WITH_PIG = (TARGET > 0) & (CARDS_LAID[:, CARDS.index("lucky")] == 0)


class RankingAgent(BatchAgent):
    """Gives each legal move a whole number, and picks uniformly among those with the highest."""

    @abstractmethod
    def _rank(self, observations: Array, legal: LegalMoves) -> Array: ...

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        legal = LegalMoves.of(masks)
        # NumPy promises to keep the raw bits of a seed, but not what `random` makes of them.
        bits = self._generator.bit_generator.random_raw(len(legal.actions))
        scores = np.empty(len(bits))
        _break_ties(self._rank(observations, legal), bits, scores)
        chosen: Array = legal.actions[legal.best(scores)]
        return chosen

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        legal = LegalMoves.of(masks)
        ranks = self._rank(observations, legal)
        best = legal.spread(ranks == ranks[legal.best(ranks)][legal.rows])
        best /= best.sum(axis=1, keepdims=True)
        return best


@kernel
def _break_ties(ranks: Array, bits: Array, scores: Array) -> None:
    for index in range(len(ranks)):
        scores[index] = ranks[index] + np.int64(bits[index] >> np.uint64(11)) / 2**53


class RandomAgent(RankingAgent):
    """Uniform over the legal actions."""

    _reads_observation = False

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        return np.zeros(len(legal.actions), np.int64)


class GreedyAgent(RankingAgent):
    """Takes the most penalty points out of its hand, and grunts correctly."""

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        ranks = np.empty(len(legal.actions), np.int64)
        _rank_by_points(observations, legal.rows, legal.actions, ranks)
        return ranks


@kernel
def _rank_by_points(observations: Array, rows: Array, actions: Array, ranks: Array) -> None:
    for index in range(len(actions)):
        action = actions[index]
        # The size of a dung heap's victim, and for any other move the agent's own.
        size = read(observations[rows[index]], at.HAND_SIZES, TARGET[action])
        points = POINTS_LAID[action] + size * _DUNG_WITH_PIG[action]
        ranks[index] = int(action == FIRST_GRUNT + size) if action >= FIRST_GRUNT else points


class ExpertAgent(RankingAgent):
    """Keeps its boars and lucky pigs for the end of a round. See docs/reference/agents.md."""

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        return rank_moves(observations, legal)
