"""Keeping the matches of an arena."""

import logging
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np

from zwijn_agents._storage.files import PathLike
from zwijn_agents._storage.records import Record, RecordFile
from zwijn_env import BatchEnv, GameConfig, Step
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS

_log = logging.getLogger(__name__)


class Recorder:
    """A callback that adds each batch's matches to a file, in the order of their deals.

    However its `with` block ends, every match that was finished is in the file, once.
    """

    def __init__(self, path: PathLike, names: Sequence[str], config: GameConfig) -> None:
        self._file, self._names, self._config = RecordFile(path), names, config
        self._moves: list[Array] = []
        self._played = self._added = 0
        self._with_names: set[int] = set()  # the hashes of the matches
        self._without_names: set[int] = set()

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        if not self._moves:
            self._seeds, self._seating, self._step = batch.seeds, seating, step
        self._moves.append(actions.astype(np.int16))

    def after(self, step: Step) -> None:
        self._step = step
        if step.done.all():
            self._write_finished()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._moves:
            self._write_finished()
        if error is None:
            self._report_duplicates()

    def _write_finished(self) -> None:
        records = [
            Record(
                self._config,
                tuple(self._names[index] for index in self._seating[game]),
                int(self._seeds[game]),
                tuple(moves[moves < NUM_ACTIONS].tolist()),  # a finished game is given no action
                tuple(self._step.scores[game].tolist()),
            )
            for game, moves in enumerate(np.transpose(self._moves))
            if self._step.done[game]
        ]
        self._added += self._file.append_missing(records)
        self._moves = []
        self._played += len(records)
        self._with_names.update(map(hash, records))
        self._without_names.update(hash((record.seed, record.actions)) for record in records)

    def _report_duplicates(self) -> None:
        path, kept = self._file.path, len(self._with_names)
        if self._added < kept:
            _log.info(f"{path} already held {kept - self._added:,} of these matches.")
        if kept < self._played:
            warnings.warn(
                f"{path} got {kept:,} of the {self._played:,} matches: the others were "
                "duplicates, as equal agents play a deal alike from every seat",
                stacklevel=4,
            )
        if len(self._without_names) < 0.75 * kept:  # a few coincide in any short game
            warnings.warn(
                f"{kept - len(self._without_names):,} matches in {path} are duplicates but for the "
                "names; to get none, keep one match of each seed, or play runs with --sample",
                stacklevel=4,
            )
