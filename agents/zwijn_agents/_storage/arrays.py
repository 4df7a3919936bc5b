"""Records as training data, with a row for each move."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents._storage.records import Record, find_faults, read_lines, read_records
from zwijn_env import BatchEnv, IllegalActionError, InputError
from zwijn_env._internal import Array, check_memory, check_seed, shown
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

_COLUMNS: dict[str, np.dtype[Any]] = {
    "observation": np.dtype((np.float32, OBSERVATION_SIZE)),
    "action_mask": np.dtype((np.int8, NUM_ACTIONS)),
    "action": np.dtype(np.int64),
    "player": np.dtype(np.int64),
    "reward": np.dtype(np.float32),
    "done": np.dtype(np.bool_),
    "match": np.dtype(np.int64),
    "seed": np.dtype(np.uint64),
}
_ROW_BYTES = sum(column.itemsize for column in _COLUMNS.values())
_MATCHES_AT_ONCE = 1024


def to_arrays(records: Iterable[Record] | Record | PathLike) -> dict[str, NDArray[Any]]:
    """Arrays with a row for each move, match after match, from records or from their file.

    `observation` and `action_mask` are what the `player` saw, and `action` is what it did.
    `reward` is all that it earned up to its next move, and `done` says that the match ended before
    that. `match` is the record's place among those given, and `seed` is its deal.
    """
    matches = _collect(records)
    lengths = np.array([len(record.actions) for record in matches], np.int64)
    first_rows = lengths.cumsum() - lengths
    arrays = {name: np.zeros(lengths.sum(), column) for name, column in _COLUMNS.items()}
    moves = chain.from_iterable(record.actions for record in matches)
    arrays["action"] = np.fromiter(moves, np.int64, lengths.sum())
    arrays["match"] = np.repeat(np.arange(len(matches), dtype=np.int64), lengths)
    arrays["seed"] = np.repeat(_seeds(matches), lengths)
    arrays["reward"] = np.zeros(lengths.sum())  # so that a sum is rounded once
    for places in _batches(matches):
        if not _replay([matches[place] for place in places], first_rows[places], arrays):
            raise _first_fault(matches, sorted(places))
    return arrays | {"reward": arrays["reward"].astype(_COLUMNS["reward"])}


def _collect(records: Iterable[Record] | Record | PathLike) -> list[Record]:
    """The records as a list, if their arrays will fit in memory."""
    if isinstance(records, str | os.PathLike):
        moves = _count_moves(records)
        check_memory(f"to_arrays, for the {moves:,} moves in {records},", moves * _ROW_BYTES)
        records = read_records(records)
    elif isinstance(records, Record):
        records = [records]
    elif isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise InputError(f"to_arrays takes Records, or the path of a file, not {shown(records)}")
    matches, moves = [], 0
    for record in records:
        if not isinstance(record, Record):
            raise InputError(
                f"to_arrays takes Records, not {shown(record)}; read_records reads them from a "
                "file, and Record.from_dict makes one of a dict"
            )
        matches.append(record)
        moves += len(record.actions)
        if len(matches) % _MATCHES_AT_ONCE == 0:  # a stream is refused before it is all held
            check_memory(f"to_arrays, for the first {len(matches):,} matches,", moves * _ROW_BYTES)
    check_memory(f"to_arrays, for {moves:,} moves,", moves * _ROW_BYTES)
    return matches


def _count_moves(path: PathLike) -> int:
    """By their commas, which takes a hundredth of the time of reading them."""
    moves = 0
    if read_path("the file", path).is_file():  # a pipe can be read only once
        with contextlib.suppress(InputError):  # read_records says what is wrong
            for line in read_lines(path):
                if actions := line.partition('"actions"')[2].partition("]")[0]:
                    moves += actions.count(",") + 1
    return moves


def _seeds(records: Sequence[Record]) -> Array:
    return np.array([check_seed(record.seed) for record in records], np.uint64)


def _batches(matches: Sequence[Record]) -> Iterator[list[int]]:
    """The places of matches with the same options and about the same length, the longest first."""
    groups = defaultdict(list)
    for place in sorted(range(len(matches)), key=lambda place: -len(matches[place].actions)):
        groups[matches[place].config].append(place)
    for places in groups.values():
        for first in range(0, len(places), _MATCHES_AT_ONCE):
            yield places[first : first + _MATCHES_AT_ONCE]


def _replay(records: Sequence[Record], first_rows: Array, arrays: dict[str, Array]) -> bool:
    """Fill the rows of these records, and say whether each came to the end that it states."""
    config, games = records[0].config, np.arange(len(records))
    batch = BatchEnv(len(records), 0, copy=False, autoreset=False, config=config)
    step = batch.reset(seeds=_seeds(records))
    lengths = np.array([len(record.actions) for record in records])
    actions = np.zeros(len(records), np.int64)
    latest = np.full((len(records), config.num_players), -1)  # the row of each seat's latest move
    for move in range(lengths[0]):
        moving = move < lengths
        count = np.count_nonzero(moving)  # the longest come first, so a slice holds them
        if step.done[:count].any():
            return False
        rows, players = first_rows[:count] + move, step.player[:count]
        arrays["observation"][rows] = step.observation[:count]
        arrays["action_mask"][rows] = step.action_mask[:count]
        arrays["player"][rows] = players
        latest[games[:count], players] = rows
        actions[:count] = arrays["action"][rows]
        try:
            step = batch.step(actions, moving)
        except IllegalActionError:
            return False
        scored = np.flatnonzero(step.round_done)
        has_moved = latest[scored] >= 0
        arrays["reward"][latest[scored][has_moved]] += step.rewards[scored][has_moved]
    arrays["done"][latest[step.done[:, None] & (latest >= 0)]] = True
    endings = zip(records, step.done.tolist(), step.scores.tolist(), strict=True)
    return all((one.over, list(one.scores)) == (done, scores) for one, done, scores in endings)


def _first_fault(matches: Sequence[Record], places: Sequence[int]) -> InputError:
    checked = []
    for place in places:
        try:
            checked.append(Record.from_dict(matches[place].to_dict()))
        except InputError as error:
            return InputError(f"record {place + 1} does not replay: {error}")
    place, fault = next(pair for pair in zip(places, find_faults(checked), strict=True) if pair[1])
    return InputError(f"record {place + 1} does not replay: {fault}")
