"""A batch's legal moves as one flat list, which is some fifty times shorter than its masks."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zwijn_env._internal import Array, kernel
from zwijn_env.actions import NUM_ACTIONS

_WORD = 4  # a mask is searched this many bytes at a time
_PLACE_OF_BIT = np.zeros(67, np.int64)  # no two powers of two leave the same remainder by 67
_PLACE_OF_BIT[[2**place % 67 for place in range(64)]] = range(64)


def read_only(array: Array) -> Array:
    """Numba compiles anew for writable arrays, so a batch always reaches the kernels like this."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


class LegalMoves(NamedTuple):
    """Row r's moves are `actions[starts[r]:starts[r + 1]]`; `rows` says whose each move is."""

    actions: Array
    rows: Array
    starts: Array

    @classmethod
    def of(cls, masks: Array, rows: Array | None = None) -> Self:
        """List some `rows` of a [rows, 276] array of one-byte flags, or all of them.

        To choose a move, every row needs one.
        """
        rows = np.arange(len(masks)) if rows is None else rows
        words = read_only(masks.view(np.uint32))
        found, starts = np.empty((len(rows), 2), np.uint64), np.empty(len(rows) + 1, np.int64)
        most = _WORD * _find_words(words, rows, found)
        actions, owners = np.empty(most, np.int64), np.empty(most, np.int64)
        _list_moves(words, rows, found, starts, actions, owners)
        return cls(actions[: starts[-1]], owners[: starts[-1]], starts)

    @property
    def counts(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def best(self, scores: Array) -> Array:
        """For each row, the index in the list of its move with the highest score."""
        indexes = np.empty(len(self.starts) - 1, np.int64)
        _best_of_rows(self.rows, self.starts, scores.astype(np.float64, copy=False), indexes)
        return indexes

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


# Which moves are legal cannot be predicted, so these loops write first and then count, and
# seldom branch. Indexes are unsigned to spare Numba's test for a negative one.


@kernel
def _find_words(words: Array, rows: Array, found: Array) -> int:
    """Set a bit for each word that allows something, and return how many those are in all."""
    total = 0
    for index in range(len(rows)):
        mask, low, high = words[rows[index]], np.uint64(0), np.uint64(0)
        for place in range(64):
            low |= np.uint64(mask[place] != 0) << np.uint64(place)
            total += mask[place] != 0
        for place in range(64, NUM_ACTIONS // _WORD):
            high |= np.uint64(mask[place] != 0) << np.uint64(place - 64)
            total += mask[place] != 0
        found[index, 0], found[index, 1] = low, high
    return total


@kernel
def _list_moves(
    words: Array, rows: Array, found: Array, starts: Array, actions: Array, owners: Array
) -> None:
    count, starts[0] = np.uint64(0), 0
    for index in range(len(rows)):
        mask = words[rows[index]]
        for half in range(2):
            bits = found[index, half]
            while bits:
                others = bits & (bits - np.uint64(1))
                place, bits = 64 * half + _PLACE_OF_BIT[(bits ^ others) % np.uint64(67)], others
                for byte in range(_WORD):
                    actions[count], owners[count] = _WORD * place + byte, index
                    count += np.uint64((mask[place] >> 8 * byte) & 255 != 0)
        starts[index + 1] = count


@kernel
def _best_of_rows(rows: Array, starts: Array, scores: Array, indexes: Array) -> None:
    best, highest = 0, 0.0
    for index in range(len(rows)):
        row = np.uint64(rows[index])
        is_better = (index == starts[row]) | (scores[index] > highest)
        best = index if is_better else best
        highest = scores[index] if is_better else highest
        indexes[row] = best
