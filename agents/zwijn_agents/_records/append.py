"""Adding matches to a file of records: all of them or none, and never to another kind of file."""

import contextlib
import io
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from zwijn_agents._files import PathLike, check_output, open_text
from zwijn_agents._records.file import MAX_FILE_BYTES, check_size, parse_lines
from zwijn_agents._records.record import Record, find_faults
from zwijn_env import InputError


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
