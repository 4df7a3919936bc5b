"""Reading text however it was saved, and writing files whole or not at all."""

import codecs
import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
MEBIBYTE = 2**20
BYTE_ORDER_MARK = "\ufeff"


def text_encoding(first_bytes: bytes) -> str:
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    return marks.get(first_bytes[:2], "utf-8")


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """A text file in UTF-8 or UTF-16, without its byte-order mark, and with plain line ends."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            encoding = "utf-8-sig" if text_encoding(file.peek(2)) == "utf-8" else "utf-16"
            # A byte that is not UTF-8 is harmless in a comment, and is reported elsewhere.
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                yield text
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: PathLike, limit: int = MEBIBYTE) -> str:
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise ValueError(f"{path} is larger than the limit of {limit // MEBIBYTE} MiB")
    return text


def write_atomically(path: Path, data: bytes) -> None:
    """After a kill, a power cut or a full disk, `path` is either the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
