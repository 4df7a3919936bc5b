"""Records as training data, with a row for each move."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._storage.files import PathLike
from zwijn_agents._storage.records import MATCHES_AT_ONCE, Record, Replay, read_records, replays
from zwijn_env import InputError
from zwijn_env._internal import Array, check_memory, shown
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

_COLUMNS: dict[str, np.dtype[Any]] = {
    "observation": np.dtype((np.float32, OBSERVATION_SIZE)),
    "action_mask": np.dtype((np.int8, NUM_ACTIONS)),
    "action": np.dtype(np.int64),
    "player": np.dtype(np.int64),
    "reward": np.dtype(np.float32),
    "done": np.dtype(np.bool_),
    "next_observation": np.dtype((np.float32, OBSERVATION_SIZE)),
    "next_action_mask": np.dtype((np.int8, NUM_ACTIONS)),
    "match": np.dtype(np.int64),
    "seed": np.dtype(np.uint64),
}
_ROW_BYTES = sum(column.itemsize for column in _COLUMNS.values())


def to_arrays(records: Iterable[Record] | Record | PathLike) -> dict[str, NDArray[Any]]:
    """Arrays with a row for each move, match after match, from records or from their file.

    `observation` and `action_mask` are what the `player` saw, and `action` is what it did.
    `reward` is all that it earned up to its next move, and `done` says that the match ended before
    that. `next_observation` and `next_action_mask` are what it saw at that next move, or else where
    the record ends. `match` is the record's place among those given, and `seed` is its deal.
    """
    matches = _collect(records)
    lengths = np.array([len(record.actions) for record in matches], np.int64)
    first_rows = lengths.cumsum() - lengths
    arrays = {name: np.zeros(lengths.sum(), column) for name, column in _COLUMNS.items()}
    arrays["reward"] = np.zeros(lengths.sum())  # so that a sum is rounded once
    for places, replay in replays(matches):
        _fill_rows(arrays, first_rows[places], replay)
        if replay.faults:
            place, fault = min((places[game], fault) for game, fault in replay.faults.items())
            raise InputError(f"record {place + 1} does not replay: {fault}")
    arrays["match"] = np.arange(len(matches), dtype=np.int64).repeat(lengths)
    arrays["seed"] = np.array([record.seed for record in matches], np.uint64).repeat(lengths)
    return arrays | {"reward": arrays["reward"].astype(_COLUMNS["reward"])}


def _collect(records: Any) -> list[Record]:
    """The records as a list, if their arrays will fit in memory."""
    if isinstance(records, str | os.PathLike):
        records = read_records(records)
    elif isinstance(records, Record | Mapping) or not isinstance(records, Iterable):
        records = [records]
    matches, moves = [], 0
    for record in records:
        if not isinstance(record, Record):
            raise InputError(
                f"to_arrays takes Records, or the path of their file, not {shown(record)}; "
                "Record.from_dict makes one of a dict"
            )
        matches.append(record)
        moves += len(record.actions)
        if len(matches) % MATCHES_AT_ONCE == 0:  # a stream is refused before it is all held
            check_memory(f"to_arrays, for the first {len(matches):,} matches,", moves * _ROW_BYTES)
    check_memory(f"to_arrays, for {moves:,} moves,", moves * _ROW_BYTES)
    return matches


def _fill_rows(arrays: dict[str, Array], first_rows: Array, replay: Replay) -> None:
    seats = replay.batch.config.num_players
    latest = np.full((len(first_rows), seats), -1)  # the row of each seat's latest move
    for made, (step, actions) in enumerate(replay):
        scored = np.flatnonzero(step.round_done)
        has_moved = latest[scored] >= 0
        arrays["reward"][latest[scored][has_moved]] += step.rewards[scored][has_moved]
        count = len(actions)
        rows, players = first_rows[:count] + made, step.player[:count]
        arrays["observation"][rows] = step.observation[:count]
        arrays["action_mask"][rows] = step.action_mask[:count]
        arrays["action"][rows], arrays["player"][rows] = actions, players
        earlier = latest[np.arange(count), players]
        for name in ("observation", "action_mask"):
            arrays[f"next_{name}"][earlier[earlier >= 0]] = getattr(step, name)[:count][
                earlier >= 0
            ]
        latest[np.arange(count), players] = rows
    for seat, rows in enumerate(latest.T):
        arrays["next_observation"][rows[rows >= 0]] = replay.batch.observe(seat)[rows >= 0]
        to_move = (rows >= 0) & (step.player == seat) & ~step.done  # in a match that was left
        arrays["next_action_mask"][rows[to_move]] = step.action_mask[to_move]
    arrays["done"][latest[step.done[:, None] & (latest >= 0)]] = True
