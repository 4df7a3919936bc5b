"""Adding matches to a file of records: all of them or none, and never to another kind of file."""

import contextlib
import io
import json
import os
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from zwijn_agents._storage.files import (
    MEBIBYTE,
    NotJsonError,
    PathLike,
    check_output,
    lower_text,
    open_text,
    parse_json,
)
from zwijn_env import ENV_VERSION, BatchEnv, GameConfig, InputError, View, zwijn_v0
from zwijn_env._internal import (
    check_integer,
    check_keys,
    check_seed,
    illegal_action_message,
    is_integer,
    make_config,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS

RECORD_FORMAT = 1

_ACTIONS = frozenset(range(NUM_ACTIONS))
_SHORT = 512  # moves
_KEYS = ("format", "env_version", "game_options", "players", "seed", "over", "scores", "actions")


@dataclass(frozen=True)
class Record:
    """A match. Its seed fixes every card, so it shows all hands to whoever replays it."""

    config: GameConfig
    players: tuple[str, ...]
    """A name for each seat."""
    seed: int
    actions: tuple[int, ...] = field(repr=False)
    scores: tuple[int, ...]
    """The penalty points of the finished rounds."""
    over: bool = True
    """False if the match was left before its end."""

    def replay(self, **options: Any) -> Iterator[Any]:
        """One PettingZoo environment, yielded at the start and after each move. It moves on, so
        take what you need from it within the loop.

        The keywords, such as `render_mode`, are those of `zwijn_v0.raw_env`.
        """
        named: dict[str, Any] = {"render_names": self.players} | options
        env = zwijn_v0.raw_env(config=self.config, **named)
        try:
            env.reset(seed=self.seed)
            yield env
            for action in self.actions:
                env.step(action)
                yield env
        finally:
            env.close()

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data: one line of a file of records."""
        return {
            "format": RECORD_FORMAT,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "players": list(self.players),
            "seed": str(self.seed),  # as text, since many JSON readers round integers this large
            "over": bool(self.over),
            "scores": [int(score) for score in self.scores],
            "actions": [int(action) for action in self.actions],
        }

    @classmethod
    def from_dict(cls, data: object) -> Self:
        """Read what `to_dict` wrote. This checks its form, and does not play its moves."""
        if not isinstance(data, Mapping) or "actions" not in data:
            is_position = isinstance(data, Mapping) and "hands" in data
            raise InputError(
                "it is a position, not the record of a match"
                if is_position
                else "it is not the record of a match: a JSON object with 'actions'"
            )
        for key, known in (("format", RECORD_FORMAT), ("env_version", ENV_VERSION)):
            if not is_integer(data.get(key, known)):
                raise InputError(f"{key} must be an integer, as {known}, not {shown(data[key])}")
            if data.get(key, known) != known:
                raise InputError(f"its {key} is {shown(data[key])}, and this release reads {known}")
        check_keys("key", data, _KEYS)
        if missing := [key for key in _KEYS if key not in data]:
            raise InputError(f"it lacks the key {missing[0]!r}")

        options, seed = data["game_options"], data["seed"]
        if not isinstance(options, Mapping):
            raise InputError(f"game_options must be an object, not {shown(options)}")
        config = make_config(None, {name: lower_text(value) for name, value in options.items()})
        for key, kind, fits in (("players", "name", _is_text), ("scores", "integer", is_integer)):
            values = data[key]
            if not _is_list(values, config.num_players) or not all(map(fits, values)):
                raise InputError(f"{key} must list one {kind} for each seat, not {shown(values)}")
        if not isinstance(data["over"], bool):
            raise InputError(f"over must be true or false, not {shown(data['over'])}")
        is_digits = _is_text(seed) and seed.strip().isdecimal() and len(seed) < 30
        return cls(
            config,
            tuple(data["players"]),
            check_seed(int(seed) if is_digits else seed),
            _read_actions(data["actions"]),
            tuple(data["scores"]),
            data["over"],
        )


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_list(value: object, length: int) -> bool:
    return isinstance(value, list) and len(value) == length


def _read_actions(actions: object) -> tuple[int, ...]:
    if not isinstance(actions, list):
        raise InputError(f"actions must be a list, not {shown(actions)}")
    if set(map(type, actions)) - {int} or not set(actions) <= _ACTIONS:  # quick, for long lines
        for number, action in enumerate(actions, start=1):
            if type(action) is not int or action not in _ACTIONS:
                check_integer(f"move {number}", action, 0, NUM_ACTIONS - 1)
    return tuple(actions)


def find_faults(records: Sequence[Record]) -> list[str | None]:
    """For each record, why it does not replay to the end that it states, or None if it does."""
    groups = defaultdict(list)  # by length too: a batch takes as many steps as its longest match
    for place, record in enumerate(records):
        groups[record.config, (len(record.actions) // _SHORT).bit_length()].append(place)
    faults: dict[int, str] = {}
    for (config, _), places in groups.items():
        found = _replay_together([records[place] for place in places], config)
        faults |= {places[game]: fault for game, fault in found.items()}
    return [faults.get(place) for place in range(len(records))]


def _replay_together(records: Sequence[Record], config: GameConfig) -> dict[int, str]:
    games = np.arange(len(records))
    batch = BatchEnv(len(records), 0, copy=False, autoreset=False, config=config)
    step = batch.reset(seeds=np.array([record.seed for record in records], np.uint64))
    lengths = np.array([len(record.actions) for record in records])
    starts = lengths.cumsum() - lengths
    moves = np.concatenate([np.array(record.actions, np.int64) for record in records])
    faults, made = {}, 0
    while (moving := made < lengths).any():
        actions = moves[np.where(moving, starts + made, 0)]
        made += 1
        for game in np.flatnonzero(moving & (step.action_mask[games, actions] == 0)).tolist():
            view = View.of(step.observation[game], step.action_mask[game])
            cause = illegal_action_message(actions[game], view, config)
            faults[game] = f"move {made}: {'the match is over' if step.done[game] else cause}"
            moving[game], lengths[game] = False, 0
        step = batch.step(actions, moving)

    for game, record in enumerate(records):
        scores = step.scores[game].tolist()
        if record.over != step.done[game]:
            ending = "stop before the end" if record.over else "finish the match"
            faults.setdefault(game, f"its moves {ending}, but 'over' says otherwise")
        elif list(record.scores) != scores:
            faults.setdefault(game, f"its moves score {scores}, not {shown(list(record.scores))}")
    return faults


MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_LINE_BYTES = 16 * MEBIBYTE  # the longest match that any options allow takes half of this
MAX_DAMAGED_LINES = 20
LINES_AT_ONCE = 1024

_MOVES_AT_ONCE = 2_000_000
_WORTH_A_LOOK = 2**17  # characters; parsing a longer line takes a hundred times as long as a search
_OVER = re.compile(r'"over"\s*:\s*(true|false)', re.IGNORECASE)  # json reads no TRUE


class Entry(NamedTuple):
    """A line that is not blank: its match, or else what is wrong with it."""

    line: int
    record: Record | None
    fault: str | None = None


def read_records(path: PathLike) -> Iterator[Record]:
    """The matches of a file, each checked by playing its moves.

    A damaged line is left out, with a warning that names it. A file with no match that can be
    read is an `InputError`.
    """
    for _, record in numbered_records(path):
        yield record


def numbered_records(path: PathLike) -> Iterator[tuple[int, Record]]:
    """Each with the number that `--match` takes."""
    first_fault, found = None, False
    for number, entry in enumerate(read_entries(path), start=1):
        if entry.record is None:
            first_fault = first_fault or format_fault(path, entry)
            warnings.warn(f"{format_fault(path, entry)}; that line is left out", stacklevel=3)
        else:
            found = True
            yield number, entry.record
    if not found:
        raise InputError(first_fault or f"{path} holds no match")


def format_fault(path: PathLike, entry: Entry) -> str:
    return f"{path}, line {entry.line}: {entry.fault}"


def read_entries(path: PathLike) -> Iterator[Entry]:
    """Past a limit, the last entry says so, and the rest of the file is not read."""
    damaged = 0
    for entry in _replay_in_batches(parse_lines(path)):
        damaged = 0 if entry.record else damaged + 1
        if damaged == MAX_DAMAGED_LINES:
            ending = f"That makes {damaged} damaged lines in a row, so reading stops here"
            yield entry._replace(fault=f"{entry.fault}. {ending}")
            return
        yield entry


def _replay_in_batches(entries: Iterator[Entry]) -> Iterator[Entry]:
    """A batch ends early where reading on would take much memory, or might be in vain."""
    batch, moves, damaged = [], 0, 0
    for entry in entries:
        batch.append(entry)
        moves += len(entry.record.actions) if entry.record else 0
        damaged = 0 if entry.record else damaged + 1
        if len(batch) == LINES_AT_ONCE or moves > _MOVES_AT_ONCE or damaged == MAX_DAMAGED_LINES:
            yield from _replayed(batch)
            batch, moves = [], 0
    yield from _replayed(batch)


def _replayed(entries: list[Entry]) -> Iterator[Entry]:
    faults = iter(find_faults([entry.record for entry in entries if entry.record]))
    for entry in entries:
        fault = next(faults) if entry.record else None
        yield Entry(entry.line, None, fault) if fault else entry


def parse_lines(path: PathLike) -> Iterator[Entry]:
    """The entries one by one, with their form checked, and not their moves."""
    number = 0
    try:
        for number, line in enumerate(read_lines(path), start=1):
            if text := line.lstrip("\ufeff").strip():  # files that were joined each bring a mark
                yield _parse_line(number, text)
    except _UnreadableLineError as error:
        yield Entry(number + 1, None, f"{error}, so reading stops here")


class _UnreadableLineError(InputError):
    """The lines before it still count."""


def read_lines(path: PathLike) -> Iterator[str]:
    with open_text(path) as file:
        check_size(path, os.fstat(file.fileno()).st_size)
        width = len("  ".encode(file.encoding)) - len(" ".encode(file.encoding))
        size = 0
        try:
            while line := file.readline(MAX_LINE_BYTES // width + 1):
                if len(line) * width > MAX_LINE_BYTES:
                    raise _UnreadableLineError(
                        f"it is longer than {MAX_LINE_BYTES // MEBIBYTE} MiB"
                    )
                size += len(line) * width
                check_size(path, size)  # a pipe tells no size beforehand
                yield line
        except UnicodeDecodeError as error:
            raise _UnreadableLineError(f"it is not {error.encoding} ({error.reason})") from None


def _parse_line(number: int, text: str) -> Entry:
    if len(text) > _WORTH_A_LOOK and "actions" not in text.lower():
        return Entry(number, None, "it is not the record of a match: it has no 'actions'")
    try:
        data = parse_json(_OVER.sub(lambda found: found[0].lower(), text, count=1))
        return Entry(number, Record.from_dict(data))
    except NotJsonError as error:
        if text in ("{", "[", "[{"):
            return Entry(number, None, "it must hold a whole match; undo any pretty-printing")
        if text.startswith("{") and (error.is_at_end or not text.rstrip(",").endswith("}")):
            return Entry(number, None, "it is cut off; each match must be whole, on one line")
        return Entry(number, None, str(error))
    except InputError as error:
        return Entry(number, None, str(error))


def check_size(path: PathLike, size: float, verb: str = "goes") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} {verb} past the limit of {MAX_FILE_BYTES // MEBIBYTE:,} MiB for a file of "
            "records; divide the matches over several files"
        )


def find_match(path: str, number: int) -> tuple[Record, str]:
    """That match, and how many there are. A damaged line keeps its number."""
    record, matches, damaged = None, 0, 0
    for place, entry in enumerate(read_entries(path), start=1):
        if entry.record is None and place == number:
            raise InputError(format_fault(path, entry))
        if entry.record is None:
            damaged += 1
            warnings.warn(format_fault(path, entry), stacklevel=1)
        else:
            matches += 1
            record = entry.record if place == number else record
        if record and place == number + LINES_AT_ONCE:  # a large file is not read to its end
            return record, f"{matches:,} or more"
    held = f"{matches:,} match{'es' * (matches > 1)}" if matches else "no match"
    besides = f" (besides {damaged:,} damaged line{'s' * (damaged > 1)})" * (damaged > 0)
    if record is None:
        missing = f", and no match {number}" * (matches > 0)
        raise InputError(f"{path} holds {held} that can be read{besides}{missing}")
    return record, f"{matches:,}{besides}"


def as_line(record: Record) -> str:
    return json.dumps(record.to_dict(), separators=(",", ":")) + "\n"


def check_record_file(path: PathLike, characters: float = 0) -> Path:
    """The path of a file that can take this much text. Ask before the matches are played."""
    file = check_output("record", path)
    if file.is_fifo():
        raise InputError(f"records go into a plain file, and {path} is a pipe")
    size, width = 0, 1
    if file.is_file():
        with file.open("rb", buffering=0) as held:
            _lock(held)  # another process may be halfway through the first line
            first = next(parse_lines(file), None)
            size, width = file.stat().st_size, len(" ".encode(_encoding(file)))
        if first and first.fault:
            raise InputError(
                f"{path} exists, and is not a file of records (line {first.line}: {first.fault}); "
                "choose another name"
            )
    check_size(path, size + characters * width, "would go")
    return file


def append_records(path: PathLike, records: Iterable[Record]) -> None:
    """Add matches to the end of a file of records, which is made if there is none."""
    target = check_record_file(path)
    records = list(records)
    if not all(isinstance(record, Record) for record in records):
        raise InputError("append_records takes Records; Record.from_dict makes one of a dict")
    checked = [Record.from_dict(record.to_dict()) for record in records]
    for number, fault in enumerate(find_faults(checked), start=1):
        if fault:
            raise InputError(f"record {number} would not replay, so none was written: {fault}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("a+b", buffering=0) as file:
            if text := "".join(map(as_line, checked)):
                _lock(file)
                _write_at_end(file, _continuation(target, file, text))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None


def _lock(file: io.FileIO) -> None:
    """Wait for other writers, and hold them off until the file is closed."""
    with contextlib.suppress(OSError):  # some network disks have no locks
        if sys.platform == "win32":
            import msvcrt

            file.seek(MAX_FILE_BYTES * 3 // 2)  # a lock within the file would stop its readers
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)


def _encoding(path: Path) -> str:
    """The codec that goes on with the file's text, without a second byte-order mark."""
    with open_text(path) as text:
        if text.encoding in ("utf-16", "utf-32"):
            return text.encoding + ("-le" if text.buffer.read(1) == b"\xff" else "-be")
        return text.encoding.removesuffix("-sig")


def _continuation(path: Path, file: io.FileIO, text: str) -> bytes:
    size, encoding = os.fstat(file.fileno()).st_size, "utf-8"
    start = b""
    if size:
        encoding = _encoding(path)
        line_end = "\n".encode(encoding)
        file.seek(max(size - len(line_end), 0))
        if file.read() != line_end:  # a cut-off line, or character, must not spoil the next
            start = bytes(-size % len(line_end)) + line_end
    data = start + text.encode(encoding)
    check_size(path, size + len(data), "would go")
    return data


def _write_at_end(file: io.FileIO, data: bytes) -> None:
    size = os.fstat(file.fileno()).st_size
    try:
        while data:
            data = data[file.write(data) :]
        if os.path.isfile(file.name):  # a network disk may only now say that it is full
            os.fsync(file.fileno())
    except BaseException:
        with contextlib.suppress(OSError):
            file.truncate(size)
        raise
