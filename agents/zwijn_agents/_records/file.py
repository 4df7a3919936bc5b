"""Reading files of records: JSON Lines, with one match on each line."""

import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from zwijn_agents._files import MEBIBYTE, PathLike, open_text
from zwijn_agents._json import NotJsonError, parse_json
from zwijn_agents._records.record import Record, find_faults
from zwijn_env import InputError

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
            first_fault = first_fault or tell_fault(path, entry)
            warnings.warn(f"{tell_fault(path, entry)}; that line is left out", stacklevel=3)
        else:
            found = True
            yield number, entry.record
    if not found:
        raise InputError(first_fault or f"{path} holds no match")


def tell_fault(path: PathLike, entry: Entry) -> str:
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
            raise InputError(tell_fault(path, entry))
        if entry.record is None:
            damaged += 1
            warnings.warn(tell_fault(path, entry), stacklevel=1)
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
