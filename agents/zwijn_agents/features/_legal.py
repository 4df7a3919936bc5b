"""A batch's legal moves as one flat list, which is some fifty times shorter than its masks."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zwijn_env._internal import Array, kernel
from zwijn_env.actions import NUM_ACTIONS


class LegalMoves(NamedTuple):
    """Row r's moves are `actions[starts[r]:starts[r + 1]]`; `rows` says whose each move is."""

    actions: Array
    rows: Array
    starts: Array

    @classmethod
    def of(cls, masks: Array) -> Self:
        """List a [rows, 276] array of booleans. To choose a move, every row needs one."""
        places = np.flatnonzero(masks)
        moves = cls(places, np.empty_like(places), np.empty(len(masks) + 1, np.int64))
        _split_rows(*moves)
        return moves

    @property
    def counts(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def best(self, scores: Array) -> Array:
        """For each row, the index in the list of its move with the highest score."""
        places = np.empty(len(self.starts) - 1, np.int64)
        _best_of_rows(self.starts, scores.astype(np.float64, copy=False), places)
        return places

    def sample(self, logits: Array, generator: np.random.Generator) -> Array:
        """For each row, the index in the list of a move drawn from the softmax of its logits."""
        return self.best(logits - np.log(generator.standard_exponential(len(logits))))

    def softmax(self, logits: Array) -> NDArray[np.float32]:
        """[rows, 276]: the probability of each action, from one logit per legal move."""
        probs = self.spread(np.exp(logits - logits[self.best(logits)][self.rows]))
        probs /= probs.sum(axis=1, keepdims=True)
        return probs

    def spread(self, values: Array) -> NDArray[np.float32]:
        """One value per move as a [rows, 276] array, zero for the illegal moves."""
        by_action = np.zeros((len(self.starts) - 1, NUM_ACTIONS), np.float32)
        by_action[self.rows, self.actions] = values
        return by_action


@kernel
def _split_rows(places: Array, rows: Array, starts: Array) -> None:
    """Turn places in the flattened masks into actions."""
    index = starts[0] = 0
    for row in range(len(starts) - 1):
        while index < len(places) and places[index] < (row + 1) * NUM_ACTIONS:
            places[index] -= row * NUM_ACTIONS
            rows[index] = row
            index += 1
        starts[row + 1] = index


@kernel
def _best_of_rows(starts: Array, scores: Array, places: Array) -> None:
    for row in range(len(places)):
        best = starts[row]
        for index in range(best + 1, starts[row + 1]):
            if scores[index] > scores[best]:
                best = index
        places[row] = best
