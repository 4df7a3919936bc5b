"""Keeping the matches of an arena."""

from collections.abc import Sequence

import numpy as np

from zwijn_agents._files import PathLike
from zwijn_agents._records.file import append_records
from zwijn_agents._records.record import Record
from zwijn_env import BatchEnv, Step
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS


class Recorder:
    """A watcher that adds each batch's matches to a file, in the order of their deals."""

    def __init__(self, path: PathLike, names: Sequence[str]) -> None:
        append_records(path, [])  # refuses now, and not after the matches
        self._path, self._names = path, names
        self._moves: list[Array] = []

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        self._batch, self._seating = batch, seating
        self._moves.append(actions.astype(np.int16))

    def after(self, step: Step) -> None:
        if not step.done.all():
            return
        games = zip(
            self._seating, self._batch.seeds, np.transpose(self._moves), step.scores, strict=True
        )
        records = (
            Record(
                self._batch.config,
                tuple(self._names[index] for index in seating),
                int(seed),
                tuple(moves[moves < NUM_ACTIONS].tolist()),  # a finished game is given no action
                tuple(scores.tolist()),
            )
            for seating, seed, moves, scores in games
        )
        append_records(self._path, records)
        self._moves = []
