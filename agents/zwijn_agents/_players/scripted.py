"""The scripted players: `random`, `greedy` and `expert-v0`. They never change."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._players import expert
from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._facts import CARDS_LAID, FIRST_GRUNT, POINTS_LAID, TARGET, read
from zwijn_agents.features._legal import LegalMoves
from zwijn_env import CARDS
from zwijn_env._internal import Array, at, kernel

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
        return expert.rank_moves(observations, legal)
