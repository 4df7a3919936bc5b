"""A policy that thinks ahead, in games that it makes up from its observation."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from zwijn_agents._players.base import BatchAgent
from zwijn_agents._players.lookahead import Lookahead
from zwijn_agents.features._decisions import looks_unchanged
from zwijn_env._internal import Array

DEFAULT_SAMPLES = 800
MAX_SAMPLES = 20_000

_CANDIDATES = 4
_LEAST_ODDS = 0.003  # of a candidate against the policy's own choice
_CONFIDENCE = 0.84  # that a candidate beats the policy's own choice: one standard error, or more
_LEAST_GAIN = 0.0015  # in the chance of the match; a candidate that cannot gain it is dropped
_FIRST_SAMPLES = 40


class SearchAgent(BatchAgent):
    """Tries the champion's likeliest moves in up to `samples` deals of the hidden cards."""

    def __init__(self, lookahead: Lookahead, samples: int, seed: int | None) -> None:
        super().__init__(seed)
        self._lookahead, self._samples = lookahead, samples

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        probs = self._lookahead.player.probabilities(observations, masks)
        ranked = np.argsort(-probs, axis=1, kind="stable")[:, :_CANDIDATES]
        odds = np.take_along_axis(probs, ranked, axis=1)
        candidates = odds >= _LEAST_ODDS * odds[:, :1]
        actions = ranked[:, 0].astype(np.int64)
        if looks_unchanged(observations):  # or no game can be made of them
            for row in np.flatnonzero(candidates[:, 1]):
                actions[row] = self._search(observations[row], ranked[row, candidates[row]])
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        return np.eye(masks.shape[1], dtype=np.float32)[self._choose(observations, masks)]

    def _search(self, observation: Array, candidates: Array) -> int:
        """The first candidate, unless another is better beyond the noise of the samples."""
        root = self._lookahead.rebuild(observation, candidates)
        gains = np.empty((len(candidates), 0))
        while True:
            # Each stage triples the samples, and spends them on the candidates that still may win.
            count = min(max(2 * gains.shape[1], _FIRST_SAMPLES), self._samples - gains.shape[1])
            values = self._lookahead.try_moves(root, candidates, count, self._generator)
            gains = np.hstack([gains, values - values[0]])
            means = gains.mean(axis=1)
            errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
            margins = errors * stdtrit(gains.shape[1] - 1, _CONFIDENCE)
            hopeful = means + margins > _LEAST_GAIN
            hopeful[0] = True
            if gains.shape[1] == self._samples or hopeful.sum() == 1:
                return int(candidates[((means - margins) * hopeful).argmax()])
            candidates, gains = candidates[hopeful], gains[hopeful]
