"""Keeping the matches of an arena."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np

from zwijn_agents._storage.files import PathLike
from zwijn_agents._storage.records import (
    Record,
    append_records,
    as_line,
    check_record_file,
    read_lines,
)
from zwijn_env import BatchEnv, GameConfig, InputError, Step
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS


class Recorder:
    """A callback that adds each batch's matches to a file, in the order of their deals.

    However its `with` block ends, every match that was finished is in the file, once.
    """

    def __init__(self, path: PathLike, names: Sequence[str], config: GameConfig) -> None:
        self._path, self._names, self._config = check_record_file(path), names, config
        self._moves: list[Array] = []
        self._played = self._written = self._distinct = self._characters = 0
        self._was_there = False

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        if not self._moves:
            self._seeds, self._seating, self._step = batch.seeds.copy(), seating, step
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
            for message in self._format_repeats():
                warnings.warn(message, stacklevel=3)

    def _write_finished(self) -> None:
        played = [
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
        records = list(dict.fromkeys(played))
        if records and not self._played and self._path.is_file():
            with contextlib.suppress(InputError):
                self._was_there = as_line(records[0]) in read_lines(self._path)
        append_records(self._path, records)
        self._moves = []
        self._played += len(played)
        self._written += len(records)
        self._distinct += len({(record.seed, record.actions) for record in records})
        self._characters += sum(len(as_line(record)) for record in records)

    def _format_repeats(self) -> list[str]:
        """A match that is there twice can land on both sides of a split into training and test."""
        path, messages = self._path, []
        if self._written < self._played:
            messages.append(
                f"{path} got {self._written:,} of the {self._played:,} matches: the others were "
                "duplicates, as equal agents play a deal alike from every seat"
            )
        if self._distinct < 0.75 * self._written:  # a few coincide in any short game
            messages.append(
                f"{self._written - self._distinct:,} matches in {path} are duplicates but for the "
                "names; to get none, keep one match of each seed, or play runs with --sample"
            )
        if self._was_there:
            messages.append(
                f"{path} already held matches of this evaluation; to get no duplicates, give "
                "each evaluation another --seed"
            )
        return messages
