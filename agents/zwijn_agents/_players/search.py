"""A policy that thinks ahead, in games that it makes up from its observation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents._players.base import BatchAgent, Context
from zwijn_agents._players.lookahead import Lookahead
from zwijn_agents.features._decisions import looks_unchanged, split_forced
from zwijn_env import BatchEnv, GameConfig
from zwijn_env._internal import Array

DEFAULT_SAMPLES = 360
MAX_SAMPLES = 20_000

_MOST_MOVES, _MOST_LIKELY = 12, 4
_LIKELY_ODDS = 0.003  # of a move against the policy's own choice
# The policy all but rules out some good moves, so the unlikely ones get a glance too. The critic
# has seldom seen what follows those, and overrates their lead by about this much.
_GLANCE_SAMPLES, _DOUBT = 10, 0.01
_CONFIDENCE = 0.84  # that a candidate beats the policy's own choice: one standard error, or more
_LEAST_GAIN = 0.003  # in the chance of the match; a candidate that cannot gain it is dropped
_FIRST_SAMPLES = 40


class SearchAgent(BatchAgent):
    """Tries the champion's likeliest moves in up to `samples` deals of the hidden cards."""

    _takes_context = True

    def __init__(self, lookahead: Lookahead, samples: int, seed: int | None) -> None:
        super().__init__(seed)
        self._lookahead, self._samples = lookahead, samples

    def act_batch(
        self, observations: ArrayLike, action_masks: ArrayLike, context: Context | None = None
    ) -> NDArray[np.int64]:
        """One action for each row. The house rules of a `context` come before its own."""
        config = None if context is None else context.config
        return self._choose(*self._check(observations, action_masks), config)

    def _choose(
        self, observations: Array, masks: Array, config: GameConfig | None = None
    ) -> NDArray[np.int64]:
        probs = self._lookahead.player.probabilities(observations, masks)
        actions: NDArray[np.int64] = probs.argmax(axis=1)
        if looks_unchanged(observations):  # or no game can be made of them
            for row in split_forced(observations, masks)[1]:
                legal = np.flatnonzero(masks[row])
                moves = legal[np.argsort(-probs[row, legal], kind="stable")][:_MOST_MOVES]
                root = self._lookahead.rebuild(observations[row], moves, config)
                actions[row] = self._search(root, moves, probs[row, moves])
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        return np.eye(masks.shape[1], dtype=np.float32)[self._choose(observations, masks)]

    def _search(self, root: BatchEnv, moves: Array, probs: Array) -> int:
        """The likely moves are candidates, and the unlikely one that looks best, if it leads."""
        likely = min(int(np.sum(probs >= _LIKELY_ODDS * probs[0])), _MOST_LIKELY)
        candidates, doubts = moves[:likely], np.zeros(likely)
        if likely < len(moves):
            tried, count = np.r_[moves[0], moves[likely:]], min(_GLANCE_SAMPLES, self._samples)
            means = self._lookahead.try_moves(root, tried, count, self._generator).mean(axis=1)
            if means.max() > means[0] + _DOUBT:
                candidates, doubts = np.r_[candidates, tried[means.argmax()]], np.r_[doubts, _DOUBT]
        return int(moves[0]) if len(candidates) == 1 else self._compare(root, candidates, doubts)

    def _compare(self, root: BatchEnv, candidates: Array, doubts: Array) -> int:
        """The first candidate, unless another is better beyond its doubt and the samples' noise."""
        from scipy.special import stdtrit  # slow to import, and only search needs it

        gains = np.empty((len(candidates), 0))
        while True:
            # Each stage triples the samples, and spends them on the candidates that still may win.
            count = min(max(2 * gains.shape[1], _FIRST_SAMPLES), self._samples - gains.shape[1])
            values = self._lookahead.try_moves(root, candidates, count, self._generator)
            gains = np.hstack([gains, values - values[0]])
            means = gains.mean(axis=1) - doubts
            errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
            margins = errors * stdtrit(gains.shape[1] - 1, _CONFIDENCE)
            hopeful = means + margins > _LEAST_GAIN
            hopeful[0] = True
            if gains.shape[1] == self._samples or hopeful.sum() == 1:
                return int(candidates[((means - margins) * hopeful).argmax()])
            candidates, gains, doubts = candidates[hopeful], gains[hopeful], doubts[hopeful]
