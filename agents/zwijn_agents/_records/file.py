"""Files of records: JSON Lines, with one match on each line."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from zwijn_agents._files import MEBIBYTE, PathLike, open_text
from zwijn_agents._json import parse_json
from zwijn_agents._records.record import Record, find_faults
from zwijn_env import InputError

MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_LINE_LENGTH = 16 * MEBIBYTE  # the longest match that any options allow takes half of this
MAX_DAMAGED_LINES = 20
LINES_AT_ONCE = 1024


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
    faults, found = [], False
    for entry in read_entries(path):
        if entry.record is None:
            faults.append(tell_fault(path, entry))
            warnings.warn(f"{faults[-1]}; that line is left out", stacklevel=2)
        else:
            found = True
            yield entry.record
    if not found:
        raise InputError(faults[0] if faults else f"{path} holds no match")


def tell_fault(path: PathLike, entry: Entry) -> str:
    return f"{path}, line {entry.line}: {entry.fault}"


def read_entries(path: PathLike) -> Iterator[Entry]:
    """Past a limit, the last entry says so, and the rest of the file is not read."""
    lines, damaged = _parse_lines(path), 0
    while entries := list(islice(lines, LINES_AT_ONCE)):
        for entry in _replayed(entries):
            damaged = 0 if entry.record else damaged + 1
            if damaged == MAX_DAMAGED_LINES:
                ending = f"That makes {damaged} damaged lines in a row, so reading stops here"
                yield entry._replace(fault=f"{entry.fault}. {ending}")
                return
            yield entry


def _replayed(entries: list[Entry]) -> Iterator[Entry]:
    faults = iter(find_faults([entry.record for entry in entries if entry.record]))
    for entry in entries:
        fault = next(faults) if entry.record else None
        yield Entry(entry.line, None, fault) if fault else entry


def _parse_lines(path: PathLike) -> Iterator[Entry]:
    number = 0
    with open_text(path) as file:
        _check_size(path, os.fstat(file.fileno()).st_size)
        while line := file.readline(MAX_LINE_LENGTH + 1):
            number += 1
            if len(line) > MAX_LINE_LENGTH:
                limit = f"{MAX_LINE_LENGTH // MEBIBYTE} MiB"
                yield Entry(number, None, f"it is longer than {limit}, so reading stops here")
                return
            # Files that were joined may each have brought their own mark.
            if text := line.replace("\ufeff", "").strip():
                yield _parse_line(number, text)


def _parse_line(number: int, text: str) -> Entry:
    try:
        return Entry(number, Record.from_dict(parse_json(text)))
    except json.JSONDecodeError as error:
        if text in ("{", "["):
            return Entry(number, None, "it must hold a whole match; undo any pretty-printing")
        if text.startswith("{") and (error.pos >= len(text) or not text.endswith("}")):
            return Entry(number, None, "it is cut off; each match must be whole, on one line")
        return Entry(number, None, f"it is not JSON ({error.msg}, at column {error.colno})")
    except ValueError as error:
        return Entry(number, None, str(error))


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} goes past the limit of {MAX_FILE_BYTES // MEBIBYTE:,} MiB for a file of "
            "records; divide the matches over several files"
        )


def append_records(path: PathLike, records: Iterable[Record]) -> None:
    """Add matches to the end of a file of records, which is made if there is none."""
    path = Path(path).expanduser()
    lines = [record.to_dict() for record in records]
    for number, fault in enumerate(find_faults([Record.from_dict(line) for line in lines]), 1):
        if fault:
            raise InputError(f"record {number} would not replay, so none was written: {fault}")
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    if path.is_file():
        _check_holds_records(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            size = file.tell()
            file.seek(0)
            encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(
                file.read(2), "utf-8"
            )
            line_end = "\n".encode(encoding)
            file.seek(max(size - len(line_end), 0))
            if text and size and file.read() != line_end:  # a cut-off line must not spoil the next
                text = "\n" + text
            data = text.encode(encoding)
            _check_size(path, size + len(data))
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror or "it must be a plain file", str(path)) from None


def _check_holds_records(path: Path) -> None:
    """A slip in the name must not spoil another kind of file."""
    with open_text(path) as file:
        start = "".join(file.read(MEBIBYTE).lower().split())
    opening = '{"format":1,"env_version"'
    is_cut_off = opening.startswith(start[: len(opening)])
    if not (is_cut_off or ('"env_version"' in start and '"actions":[' in start)):
        raise InputError(f"{path} exists, and is not a file of records; choose another name")
