"""The scripted players: `random`, `greedy` and `expert-v0`. They never change."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._players import expert
from zwijn_agents._players.base import BatchAgent
from zwijn_agents.features._facts import CARDS_LAID, FIRST_GRUNT, POINTS_LAID, TARGET
from zwijn_agents.features._legal import LegalMoves
from zwijn_env import CARDS, layout
from zwijn_env._internal import Array

_DUNG_WITH_PIG = (TARGET > 0) & (CARDS_LAID[:, CARDS.index("lucky")] == 0)


class RankingAgent(BatchAgent):
    """Gives each legal move a whole number, and picks uniformly among those with the highest."""

    @abstractmethod
    def _rank(self, observations: Array, legal: LegalMoves) -> Array: ...

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        legal = LegalMoves.of(masks)
        # NumPy promises to keep the raw bits of a seed, but not what `random` makes of them.
        tie_breaks = (self._generator.bit_generator.random_raw(len(legal.actions)) >> 11) / 2**53
        chosen: Array = legal.actions[legal.best(self._rank(observations, legal) + tie_breaks)]
        return chosen

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        legal = LegalMoves.of(masks)
        ranks = self._rank(observations, legal)
        best = legal.spread(ranks == ranks[legal.best(ranks)][legal.rows])
        best /= best.sum(axis=1, keepdims=True)
        return best


class RandomAgent(RankingAgent):
    """Uniform over the legal actions."""

    _reads_observation = False

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        return np.zeros(len(legal.actions))


class GreedyAgent(RankingAgent):
    """Takes the most penalty points out of its hand, and grunts correctly."""

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        actions = legal.actions
        # The size of a dung heap's victim, and for any other move the agent's own.
        sizes = layout.read(observations, "hand_sizes")[legal.rows, TARGET[actions]]
        points = POINTS_LAID[actions] + sizes * _DUNG_WITH_PIG[actions]
        ranks: Array = np.where(actions >= FIRST_GRUNT, actions == FIRST_GRUNT + sizes, points)
        return ranks


class ExpertAgent(RankingAgent):
    """Keeps its boars and lucky pigs for the end of a round. docs/agents.md has its rules."""

    def _rank(self, observations: Array, legal: LegalMoves) -> Array:
        return expert.rank_moves(observations, legal)
