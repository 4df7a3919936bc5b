"""A batch as a network meets it: its checks, the rows that leave a choice, and their features."""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_agents.features._facts import FIRST_GRUNT, LegalMoves, read, read_only
from zwijn_agents.features._policy import encode_rows
from zwijn_agents.features._race_policy import encode_race_rows
from zwijn_agents.features._rules import RULE_NAMES, STANDARD_RULES
from zwijn_env import InputError
from zwijn_env._internal import Array, at, compiled, kernel
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE, SLICES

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


def describe(observations: ArrayLike, action_masks: ArrayLike, *, race: bool = False) -> Features:
    """The features of a batch. A row whose grunt is due, or whose mask is empty, has no moves.

    With `race`, the race scorer's further columns follow those of the move scorer.
    """
    observations, masks = as_batch(observations, action_masks)
    legal = LegalMoves.of((masks != 0) & (np.arange(NUM_ACTIONS) < FIRST_GRUNT))
    batch = observations, np.arange(len(masks)), legal
    rules = _rules_of(STANDARD_RULES, len(masks), batch[1])
    found = encode_race_rows(*batch, rules) if race else encode_rows(*batch)
    return Features(*found, legal.rows, legal.actions)


def as_batch(observations: ArrayLike, action_masks: ArrayLike) -> tuple[Array, Array]:
    """Observations and masks in the one form that the kernels are compiled for."""
    rows, masks = np.asarray(observations, np.float32, order="C"), np.asarray(action_masks)
    if rows.shape[1:] != (OBSERVATION_SIZE,) or masks.shape != (len(rows), NUM_ACTIONS):
        raise InputError(
            f"a batch has observations of shape (rows, {OBSERVATION_SIZE}) and masks of shape "
            f"(rows, {NUM_ACTIONS}), not {rows.shape} and {masks.shape}"
        )
    flags = masks if masks.dtype.kind in "biu" and masks.itemsize == 1 else masks != 0
    return read_only(rows), read_only(np.ascontiguousarray(flags).view(np.int8))


@kernel
def first_without_moves(masks: Array) -> int:
    for row in range(len(masks)):
        action = 0
        while action < NUM_ACTIONS and not masks[row, action]:
            action += 1
        if action == NUM_ACTIONS:
            return row
    return -1


@compiled
def is_unchanged(observation: Array) -> bool:
    """Whether it has the whole numbers that the game writes."""
    fits, tops, cards = True, 0.0, 0.0
    for index in range(OBSERVATION_SIZE):
        fact = observation[index] * _DIVISORS[index]
        fits &= (fact == np.floor(fact)) & (_LOWEST[index] <= observation[index])
        fits &= observation[index] <= _HIGHEST[index]
    for index in range(at.TOP.start, at.TOP.stop):
        tops += observation[index]
    for index in range(at.HAND.start, at.HAND.stop):
        cards += observation[index]
    size: float = observation[at.HAND_SIZES.start] * at.HAND_SIZES.divisor
    return fits and tops == 1 and cards == size


@kernel
def looks_unchanged(observations: Array) -> bool:
    """Going by some rows from all over a batch."""
    fits = True
    for row in range(0, len(observations), len(observations) // _ROWS_LOOKED_AT + 1):
        fits &= is_unchanged(observations[row])
    return fits


def _rules_of(rules: Array, games: int, rows: Array) -> Array:
    """`rules` has a row for each game, or is one for all."""
    chosen: Array = np.broadcast_to(rules, (games, len(RULE_NAMES)))[rows]
    return chosen


class States(NamedTuple):
    """Some `rows` of games as a critic meets them, with every hand."""

    all_games: Array
    rows: Array
    sizes: Array
    """[games, 1], each game's number of players."""
    with_opponent: Array
    """The games in which only seat 0 is the learner's."""
    all_rules: Array
    hide_deals: bool = True
    """Whether the match critic values a round that has just been dealt as if it had not been."""

    @classmethod
    def of(cls, states: Array, rules: Array = STANDARD_RULES, hide_deals: bool = True) -> Self:
        sizes = states[:, SLICES["seated"]].sum(axis=1, keepdims=True).astype(np.int64)
        rows, marks = np.arange(len(states)), np.zeros(len(states), bool)
        return cls(read_only(states), rows, sizes, marks, rules, hide_deals)

    def rules(self, real: bool = True) -> Array:
        return _rules_of(self.all_rules if real else STANDARD_RULES, len(self.all_games), self.rows)

    def seats_from_mover(self) -> Array:
        """[rows, seats]: the seat numbers in the order of play, that of the mover first."""
        movers = self.all_games[self.rows, SLICES["player"]].argmax(axis=1)[:, None]
        places, sizes = np.arange(self.sizes.max(initial=0)), self.sizes[self.rows]
        return np.where(places < sizes, (movers + places) % sizes, places)


class Decisions:
    """Some `rows` of observations, or of states. Their features are computed once, when read."""

    def __init__(
        self, observations: Array, masks: Array, rows: Array, rules: Array = STANDARD_RULES
    ) -> None:
        self.rows, self.legal = rows, LegalMoves.of(masks, rows)
        self._batch, self._rules = read_only(observations), rules
        self._situation: Array | None = None
        self._moves: Array | None = None
        self._race: dict[bool, tuple[Array, Array]] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def observations(self) -> Array:
        chosen: Array = self._batch[self.rows, :OBSERVATION_SIZE]
        return chosen

    def states(self) -> Array:
        chosen: Array = self._batch[self.rows]
        return chosen

    def rules(self, real: bool = True) -> Array:
        return _rules_of(self._rules if real else STANDARD_RULES, len(self._batch), self.rows)

    def masks(self) -> Array:
        chosen = np.zeros((len(self), NUM_ACTIONS), bool)
        chosen[self.legal.rows, self.legal.actions] = True
        return chosen

    def situation(self) -> Array:
        if self._situation is None:
            self._situation, _ = encode_rows(self._batch, self.rows, None)
        return self._situation

    def moves(self) -> Array:
        if self._moves is None:  # this yields the situation too
            self._situation, self._moves = encode_rows(self._batch, self.rows, self.legal)
        return self._moves

    def race(self, by_rules: bool = False) -> tuple[Array, Array]:
        """The situation and the moves, with the race scorer's columns too.

        Three dung heaps count as in the standard game, or else `by_rules`.
        """
        if by_rules not in self._race:
            rules = self.rules(by_rules)
            self._race[by_rules] = encode_race_rows(self._batch, self.rows, self.legal, rules)
        return self._race[by_rules]

    def keeping(self, moves: Array) -> Self:
        """As if only the moves with these indexes were legal. Every row must keep one."""
        fewer, rows = copy.copy(self), self.legal.rows[moves]
        starts = np.searchsorted(moves, self.legal.starts)
        fewer.legal = LegalMoves(self.legal.actions[moves], rows, starts)
        fewer._moves = None if self._moves is None else self._moves[moves]
        fewer._race = {key: (found[0], found[1][moves]) for key, found in self._race.items()}
        return fewer


def split_forced(
    observations: Array, masks: Array, ask_anyway: bool = False
) -> tuple[Array, Array]:
    """Each row's only sensible action (or -1), and the rows that a policy must be asked about.

    The right grunt counts as forced: no network needs to learn it. With `ask_anyway`, which is for
    a policy that remembers, the rows are all but the grunts.
    """
    actions = np.empty(len(masks), np.int64)
    _find_forced(read_only(observations), read_only(masks.view(np.int8)), actions)
    return actions, (actions < (FIRST_GRUNT if ask_anyway else 0)).nonzero()[0]


@kernel
def _find_forced(observations: Array, masks: Array, actions: Array) -> None:
    for row in range(len(masks)):
        count = total = np.int32(0)
        for action in range(masks.shape[1]):
            count = np.int32(count + (masks[row, action] != 0))
            total = np.int32(total + (masks[row, action] != 0) * action)
        actions[row] = total if count == 1 else -1
        if read(observations[row], at.GRUNT_DUE, 0):
            grunt = FIRST_GRUNT + read(observations[row], at.HAND_SIZES, 0)
            if FIRST_GRUNT <= grunt < masks.shape[1] and masks[row, grunt]:
                actions[row] = grunt
