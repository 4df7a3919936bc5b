"""The rows of a batch that a policy is asked about, and their features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents.features._facts import FIRST_GRUNT, read
from zwijn_agents.features._legal import LegalMoves
from zwijn_agents.features._policy import describe_rows
from zwijn_env import InputError
from zwijn_env._internal import Array, at, kernel
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

_ROWS_LOOKED_AT = 16  # a wrapper changes every row, and looking at all would slow a batch
_LOWEST, _HIGHEST = at.BOUNDS
_DIVISORS = np.concatenate([np.full(f.stop - f.start, f.divisor, "f4") for f in at.FIELDS.values()])
_DIVISORS[at.LATEST_MOVES.start : at.LATEST_MOVES.stop] = at.MOVE_ACTION.divisor  # their largest


class Features(NamedTuple):
    """A batch as the move scorer reads it. The legal moves are listed row by row."""

    situation: NDArray[np.float32]
    """[rows, len(SITUATION_NAMES)]"""
    moves: NDArray[np.float32]
    """[legal moves, len(MOVE_NAMES)]"""
    move_rows: NDArray[np.int64]
    """[legal moves], the row of each."""
    move_actions: NDArray[np.int64]
    """[legal moves], the action id of each."""


def describe(observations: ArrayLike, action_masks: ArrayLike) -> Features:
    """The features of a batch. A row whose grunt is due, or whose mask is empty, has no moves."""
    observations, masks = as_batch(observations, action_masks)
    masks[:, FIRST_GRUNT:] = False
    legal = LegalMoves.of(masks)
    situation, moves = describe_rows(observations, np.arange(len(masks)), legal)
    return Features(situation, moves, legal.rows, legal.actions)


def as_batch(observations: ArrayLike, action_masks: ArrayLike) -> tuple[Array, Array]:
    """Observations, and new boolean masks, in the one form that the kernels are compiled for."""
    rows, masks = np.require(observations, np.float32, ["C", "W"]), np.asarray(action_masks)
    if rows.shape[1:] != (OBSERVATION_SIZE,) or masks.shape != (len(rows), NUM_ACTIONS):
        raise InputError(
            f"a batch has observations of shape (rows, {OBSERVATION_SIZE}) and masks of shape "
            f"(rows, {NUM_ACTIONS}), not {rows.shape} and {masks.shape}"
        )
    return rows, np.ascontiguousarray(masks != 0)


@kernel
def looks_unchanged(observations: Array) -> bool:
    """Whether some rows, from all over a batch, have the whole numbers that the game writes."""
    fits = True
    for row in range(0, len(observations), len(observations) // _ROWS_LOOKED_AT + 1):
        observation, tops, cards = observations[row], 0.0, 0.0
        for index in range(OBSERVATION_SIZE):
            fact = observation[index] * _DIVISORS[index]
            fits &= (fact == np.floor(fact)) & (_LOWEST[index] <= observation[index])
            fits &= observation[index] <= _HIGHEST[index]
        for index in range(at.TOP.start, at.TOP.stop):
            tops += observation[index]
        for index in range(at.HAND.start, at.HAND.stop):
            cards += observation[index]
        fits &= (tops == 1) & (cards == observation[at.HAND_SIZES.start] * at.HAND_SIZES.divisor)
    return fits


class Decisions:
    """Some `rows` of a batch. Their features are computed when first read, and then kept."""

    def __init__(self, observations: Array, masks: Array, rows: Array) -> None:
        self.rows, self.masks = rows, masks[rows]
        self.legal = LegalMoves.of(self.masks)
        self._batch = observations
        self._situation: Array | None = None
        self._moves: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def observations(self) -> Array:
        chosen: Array = self._batch[self.rows]
        return chosen

    def situation(self) -> Array:
        if self._situation is None:
            self._situation, _ = describe_rows(self._batch, self.rows, None)
        return self._situation

    def moves(self) -> Array:
        if self._moves is None:  # this yields the situation too
            self._situation, self._moves = describe_rows(self._batch, self.rows, self.legal)
        return self._moves


def split_forced(
    observations: Array, masks: Array, ask_anyway: bool = False
) -> tuple[Array, Array]:
    """Each row's only sensible action (or -1), and the rows that a policy must be asked about.

    The right grunt counts as forced: no network needs to learn it. With `ask_anyway`, which is for
    a policy that remembers, the rows are all but the grunts.
    """
    actions = np.empty(len(masks), np.int64)
    _find_forced(observations, masks, actions)
    return actions, np.flatnonzero(actions < (FIRST_GRUNT if ask_anyway else 0))


@kernel
def _find_forced(observations: Array, masks: Array, actions: Array) -> None:
    for row in range(len(masks)):
        count = total = np.int32(0)
        for action in range(masks.shape[1]):
            count = np.int32(count + masks[row, action])
            total = np.int32(total + masks[row, action] * action)
        actions[row] = total if count == 1 else -1
        if read(observations[row], at.GRUNT_DUE, 0):
            grunt = FIRST_GRUNT + read(observations[row], at.HAND_SIZES, 0)
            if FIRST_GRUNT <= grunt < masks.shape[1] and masks[row, grunt]:
                actions[row] = grunt
