"""A match as its seed and its moves: playing it again, and reading and adding to a file of them."""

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
from itertools import chain, islice
from typing import Any, NamedTuple, Self, TextIO

import numpy as np

from zwijn_agents._storage.files import (
    MEBIBYTE,
    NotJsonError,
    PathLike,
    check_output,
    open_text,
    parse_json,
)
from zwijn_env import (
    ENV_VERSION,
    BatchEnv,
    GameConfig,
    IllegalActionError,
    InputError,
    Step,
    View,
    zwijn_v0,
)
from zwijn_env._internal import (
    Array,
    check_boolean,
    check_integer,
    check_keys,
    check_seed,
    illegal_action_message,
    make_config,
    shown,
)
from zwijn_env.actions import NUM_ACTIONS

RECORD_FORMAT = 1
MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_LINE = 16 * MEBIBYTE  # characters; the longest match that any options allow takes half of this
MAX_DAMAGED_LINES = 20  # in a row
MATCHES_AT_ONCE = 1024

_KEYS = ("format", "env_version", "game_options", "players", "seed", "over", "scores", "actions")
_ACTIONS = frozenset(range(NUM_ACTIONS))
_SHORT = 512  # moves
_NO_TEXT = re.compile("[^{]{0,8}[\0-\10\N{REPLACEMENT CHARACTER}]")
_BOOLEAN = re.compile(r'"(?<=\w")\s*:\s*(?i:true|false)')  # after a key; json reads no TRUE
_AS_WRITTEN = '{"format":1,"env_version":0,"game_options":{"num_players":'  # how our lines begin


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
            if check_integer(key, data.get(key, known), 0) != known:
                raise InputError(f"its {key} is {shown(data[key])}, and this release reads {known}")
        check_keys("key", data, _KEYS)
        if missing := [key for key in _KEYS if key not in data]:
            raise InputError(f"it lacks the key {missing[0]!r}")

        if not isinstance(data["game_options"], Mapping):
            raise InputError(f"game_options must be an object, not {shown(data['game_options'])}")
        options = {
            name: value.strip().lower() if isinstance(value, str) else value
            for name, value in data["game_options"].items()
        }
        config, seed = make_config(None, options), data["seed"]
        for key, word, kind in (("players", "name", str), ("scores", "integer", int)):
            if not _is_list_of(kind, data[key]) or len(data[key]) != config.num_players:
                raise InputError(
                    f"{key} must list one {word} for each seat, not {shown(data[key])}"
                )
        if not _is_list_of(int, data["actions"]) or not _ACTIONS.issuperset(data["actions"]):
            raise InputError(f"actions must be a list of integers from 0 to {NUM_ACTIONS - 1}")
        with contextlib.suppress(ValueError):
            seed = int(seed) if isinstance(seed, str) else seed
        return cls(
            config,
            tuple(data["players"]),
            check_seed(seed),
            tuple(data["actions"]),
            tuple(data["scores"]),
            check_boolean("over", data["over"]),
        )


def _is_list_of(kind: type, values: object) -> bool:
    return isinstance(values, list) and set(map(type, values)) <= {kind}


class Replay:
    """Records of one game, the longest first, played side by side in one `batch`."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self.batch = BatchEnv(len(records), copy=False, autoreset=False, config=records[0].config)
        self.faults: dict[int, str] = {}
        """By game, why it did not come to the end that its record states."""

    def __iter__(self) -> Iterator[tuple[Step, Array]]:
        """At the start and after each move: the step, which the next one overwrites, and the
        actions that follow it. Those are of the first games, since the others have run out.
        """
        lengths = np.array([len(record.actions) for record in self._records])
        starts = lengths.cumsum() - lengths
        every_move = chain.from_iterable(record.actions for record in self._records)
        moves = np.fromiter(every_move, np.int64, lengths.sum())
        step = self.batch.reset(seeds=[record.seed for record in self._records])
        actions, sound = np.zeros_like(lengths), np.ones(len(lengths), bool)
        for made in range(lengths[0]):
            count = np.count_nonzero(moving := made < lengths)
            actions[:count] = moves[starts[:count] + made]
            yield step, actions[:count]
            for game in np.flatnonzero(step.done[:count] & sound[:count]).tolist():
                self.faults[game], sound[game] = f"move {made + 1}: the match is over", False
            try:
                step = self.batch.step(actions, moving & sound)
            except IllegalActionError:  # which has changed nothing
                legal = step.action_mask & (np.arange(NUM_ACTIONS) == actions[:, None])
                for game in np.flatnonzero(moving & sound & ~legal.any(axis=1)).tolist():
                    view = View.of(step.observation[game], step.action_mask[game])
                    cause = illegal_action_message(actions[game], view, self.batch.config)
                    self.faults[game], sound[game] = f"move {made + 1}: {cause}", False
                step = self.batch.step(actions, moving & sound)
        self._check_endings(step)
        yield step, actions[:0]

    def _check_endings(self, step: Step) -> None:
        for game, record in enumerate(self._records):
            scores, stated = step.scores[game].tolist(), list(record.scores)
            if record.over != step.done[game]:
                ending = "stop before the end" if record.over else "finish the match"
                self.faults.setdefault(game, f"its moves {ending}, but 'over' says otherwise")
            elif stated != scores:
                self.faults.setdefault(game, f"its moves score {scores}, not {shown(stated)}")


def replays(
    records: Sequence[Record], by_length: bool = False
) -> Iterator[tuple[list[int], Replay]]:
    """Replays that between them hold all these records, each with the places of its own.

    A batch takes as many steps as its longest match. `by_length` keeps very long ones apart.
    """
    groups = defaultdict(list)
    for place, record in sorted(enumerate(records), key=lambda pair: -len(pair[1].actions)):
        size = (len(record.actions) // _SHORT).bit_length() if by_length else 0
        groups[record.config, size].append(place)
    for group in groups.values():
        for first in range(0, len(group), MATCHES_AT_ONCE):
            places = group[first : first + MATCHES_AT_ONCE]
            yield places, Replay([records[place] for place in places])


def find_faults(records: Sequence[Record]) -> list[str | None]:
    """For each record, why it does not replay to the end that it states, or None if it does."""
    faults: dict[int, str] = {}
    for places, replay in replays(records, by_length=True):
        for _ in replay:
            pass
        faults |= {places[game]: fault for game, fault in replay.faults.items()}
    return [faults.get(place) for place in range(len(records))]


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
    """Each with the number that `--match` takes. A damaged line keeps its number."""
    with open_text(path) as file:
        _check_size(path, os.fstat(file.fileno()).st_size)
        entries = read_entries(file)
        if not (first := list(islice(entries, MAX_DAMAGED_LINES))):
            raise InputError(f"{path} holds no match")
        if not any(entry.record for entry in first):
            raise InputError(f"{path}, line {first[0].line}: {first[0].fault}")
        for number, (line, record, fault) in enumerate(chain(first, entries), start=1):
            if record:
                yield number, record
            else:
                warnings.warn(f"{path}, line {line}: {fault}; that line is left out", stacklevel=3)


def find_match(path: PathLike, number: int) -> tuple[Record, str]:
    """That match, and the last one's number as text. A large file is not read to its end."""
    wanted, count = None, 0
    for last, record in numbered_records(path):
        wanted, count = record if last == number else wanted, count + 1
        if wanted and last >= number + MATCHES_AT_ONCE:
            return wanted, f"{last:,} or more"
    if wanted is None:
        held = f"{count:,} match{'es' * (count > 1)}"
        raise InputError(f"{path} holds {held} that can be read, and no match {number}")
    return wanted, f"{last:,}"


def read_entries(file: TextIO) -> Iterator[Entry]:
    """Past a limit, the last entry says so, and the rest of the file is not read."""
    parsed, damaged = _parse_lines(file), 0
    while entries := list(islice(parsed, MATCHES_AT_ONCE)):
        faults = iter(find_faults([entry.record for entry in entries if entry.record]))
        for line, record, fault in entries:
            fault = next(faults) if record else fault
            damaged = damaged + 1 if fault else 0
            if damaged == MAX_DAMAGED_LINES:
                ending = f"That makes {damaged} damaged lines in a row, so reading stops here"
                yield Entry(line, None, f"{fault}. {ending}")
                return
            yield Entry(line, None if fault else record, fault)


def _parse_lines(file: TextIO) -> Iterator[Entry]:
    """The entries with their form checked, and not their moves."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            limit = MAX_LINE // MEBIBYTE
            yield Entry(number, None, f"it is longer than {limit} MiB, so reading stops here")
            return
        if text := line.lstrip("\ufeff").strip():  # files that were joined each bring a mark
            try:
                yield Entry(number, _parse_line(text))
            except InputError as error:
                yield Entry(number, None, str(error))


def _parse_line(text: str) -> Record:
    if _NO_TEXT.match(text):
        raise InputError("it is not text, but a picture, say, or a compressed file to unpack first")
    try:
        return Record.from_dict(parse_json(_BOOLEAN.sub(lambda found: found[0].lower(), text)))
    except NotJsonError as error:
        if text in ("{", "[", "[{"):
            raise InputError(
                "it is no whole match: this is other JSON, or its pretty-printing must be undone"
            ) from None
        if text.startswith("{") and (error.is_at_end or not text.rstrip(",").endswith("}")):
            raise InputError("it is cut off; each match must be whole, on one line") from None
        raise


def _check_size(path: PathLike, size: int, verb: str = "goes") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} {verb} past the limit of {MAX_FILE_BYTES // MEBIBYTE:,} MiB for a file of "
            "records; divide the matches over several files"
        )


def append_records(path: PathLike, records: Iterable[Record]) -> None:
    """Add matches to the end of a file of records, which is made if there is none."""
    file, records = RecordFile(path), list(records)
    if not all(isinstance(record, Record) for record in records):
        raise InputError("append_records takes Records; Record.from_dict makes one of a dict")
    checked = [Record.from_dict(record.to_dict()) for record in records]
    for number, fault in enumerate(find_faults(checked), start=1):
        if fault:
            raise InputError(f"record {number} would not replay, so none was written: {fault}")
    file.append(checked)


class RecordFile:
    """A file to add matches to. Make this before they are played, since that checks the file."""

    def __init__(self, path: PathLike) -> None:
        self.path = check_output("record", path)
        self._held: set[int] = set()  # the hashes of the lines in its first `_bytes_read`
        self._bytes_read = 0
        if self.path.is_fifo():
            raise InputError(f"records go into a plain file, and {path} is a pipe")
        if not self.path.is_file():
            return
        _check_size(path, self.path.stat().st_size)
        # Another process may be halfway through the first line.
        with self._locked("rb"), open_text(path) as text:
            first = next(_parse_lines(text), None)
        if first and first.fault:
            raise InputError(
                f"{path} exists, and is not a file of records (line {first.line}: {first.fault}); "
                "choose another name"
            )

    def append(self, records: Sequence[Record]) -> None:
        """All of them or none."""
        with self._locked("a+b") as file:
            self._write(file, list(map(_as_line, records)))

    def append_missing(self, records: Sequence[Record]) -> int:
        """Add those that the file lacks, and return how many. No part of it is read twice."""
        lines = dict.fromkeys(map(_as_line, records))
        with self._locked("a+b") as file:
            if file.seek(0, os.SEEK_END) > self._bytes_read:
                with self.path.open(encoding=self._encoding(), errors="replace") as text:
                    text.seek(self._bytes_read)
                    self._held.update(hash(_as_we_write(line)) for line in text)
            missing = [line for line in lines if hash(line) not in self._held]
            self._write(file, missing)
            self._held.update(map(hash, missing))
            self._bytes_read = file.seek(0, os.SEEK_END)
        return len(missing)

    @contextlib.contextmanager
    def _locked(self, mode: str) -> Iterator[io.FileIO]:
        """The file, which other writers wait for. filelock would leave a second one beside it."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with io.FileIO(self.path, mode) as file:
                with contextlib.suppress(OSError):  # some network disks have no locks
                    if sys.platform == "win32":
                        import msvcrt

                        file.seek(MAX_FILE_BYTES * 3 // 2)  # within the file, it would stop readers
                        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    else:
                        import fcntl

                        fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def _encoding(self) -> str:
        """The codec that goes on with the file's text, without a second byte-order mark."""
        with open_text(self.path) as text:
            if text.encoding in ("utf-16", "utf-32"):
                return text.encoding + ("-le" if text.buffer.read(1) == b"\xff" else "-be")
            return text.encoding.removesuffix("-sig")

    def _write(self, file: io.FileIO, lines: Sequence[str]) -> None:
        size = file.seek(0, os.SEEK_END)
        encoding = self._encoding() if size else "utf-8"
        data = "".join(f"{line}\n" for line in lines).encode(encoding)
        line_end = "\n".encode(encoding)
        file.seek(max(size - len(line_end), 0))
        if (
            size and file.read() != line_end
        ):  # a cut-off line, or character, must not spoil the next
            data = bytes(-size % len(line_end)) + line_end + data
        _check_size(self.path, size + len(data), "would go")
        try:
            while data:
                data = data[file.write(data) :]
            if self.path.is_file():  # a network disk may only now say that it is full
                os.fsync(file.fileno())
        except BaseException:
            with contextlib.suppress(OSError):
                file.truncate(size)
            raise


def _as_line(record: Record) -> str:
    return json.dumps(record.to_dict(), separators=(",", ":"))


def _as_we_write(line: str) -> str:
    """Another program may have saved the file. Only such lines are parsed, since that is slow."""
    text = line.lstrip("\ufeff").strip()
    if not (text.startswith(_AS_WRITTEN) and text.isascii()):
        with contextlib.suppress(InputError):
            return _as_line(_parse_line(text))
    return text
