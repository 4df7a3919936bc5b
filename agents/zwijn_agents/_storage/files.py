"""The one way to read a path, to read text and JSON, and to write a file."""

import contextlib
import hashlib
import io
import json
import os
import shutil
import tempfile
import time
import unicodedata
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from zwijn_env import InputError
from zwijn_env._internal import shown

PathLike: TypeAlias = str | os.PathLike[str]
MEBIBYTE = 2**20
CHECKSUMS_FILE, CHECKSUMS_FORMAT = ".zwijn-outputs", 1  # beside the outputs that it lists
PARTIAL = ".partial"  # ends the name of a file that is being written

_LONGEST_NAME = 255  # bytes
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3)  # seconds between tries to replace a file


def read_path(name: str, value: object) -> Path:
    """A path from a flag, a file or a keyword, with `~` as in a shell. `name` is for messages."""
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{name} must be a path, not {shown(value)}")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:  # a locale without accents: the name is on disk as UTF-8
        text = os.fsdecode(text.encode(errors="surrogatepass"))
    path = Path(os.path.expanduser(text))
    if any(len(os.fsencode(part)) > _LONGEST_NAME for part in path.parts):
        raise InputError(f"{name} has a name of over {_LONGEST_NAME} bytes: {shown(value)}")
    return path


def decode(file: io.BufferedReader) -> TextIO:
    """UTF-8, UTF-16 or UTF-32, without its byte-order mark, and with plain line ends.

    A byte that is none of these is harmless in a comment. Elsewhere `check_decoded` refuses it.
    """
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")


def check_decoded(name: str, text: str) -> None:
    if (at := text.find("\N{REPLACEMENT CHARACTER}")) >= 0:
        near = text[max(at - 20, 0) : at + 20]
        raise InputError(f"{name} is not in UTF-8: {shown(near)}; save the file as UTF-8")


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    try:
        with decode(read_path("the file", path).open("rb")) as text:
            yield text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: PathLike, limit: int = MEBIBYTE) -> str:
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / MEBIBYTE:g} MiB")
    return text


class NotJsonError(InputError):
    def __init__(self, error: json.JSONDecodeError) -> None:
        self.line, self.is_at_end = error.lineno, error.pos >= len(error.doc)
        found = error.doc[error.pos : error.pos + 1]
        # A word processor's spaces and quotes look just like the right ones.
        cause = error.msg if found.isascii() else f"a {unicodedata.name(found, ascii(found))}"
        super().__init__(f"it is not JSON ({cause}, at column {error.colno})")


def parse_json(text: str) -> Any:
    """JSON data, with its keys in lower case."""
    check_decoded("it", text)
    try:
        return json.loads(text, object_pairs_hook=_with_lower_keys)
    except json.JSONDecodeError as error:
        raise NotJsonError(error) from None
    except (RecursionError, ValueError) as error:
        raise InputError(str(error)) from None


def _with_lower_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if (name := key.strip().lower()) in values:
            raise ValueError(f"the key {shown(key)} is given twice")
        values[name] = value
    return values


def check_output(name: str, value: object) -> Path:
    """The path of a file that can be written. `name` is for messages."""
    path = read_path(name, value)
    if path.is_dir() or str(value).endswith(("/", os.sep, "/.")):
        raise InputError(f"cannot write {value}: it is a folder (a directory), and not a file")
    if _is_stream(path):
        return path
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError(f"cannot write {path}: it is read-only")  # for root too, who could
    try:
        tempfile.TemporaryFile(dir=next(p for p in target.parents if p.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which holds nothing to lose."""
    return path.exists() and not path.is_file()


def write_atomically(path: Path, data: bytes) -> None:
    """After a kill, a power cut or a full disk, `path` is either the old file or the new one."""
    if _is_stream(path):
        path.write_bytes(data)
        return
    target = Path(os.path.realpath(path))  # a link stays one
    partial = target.with_name(f".{target.name[:50]}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, partial)
        _replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace(new: Path, old: Path) -> Path:
    """Windows refuses this while a reader has the old file open."""
    for seconds in _PAUSES:
        with contextlib.suppress(PermissionError):
            return new.replace(old)
        time.sleep(seconds)
    return new.replace(old)


class Output:
    """A file for a result. Make this before the work, since that checks the path.

    It replaces only what an output of the same `kind` wrote there, unless told to `overwrite`.
    The `kind`, such as "a GIF", is part of the stored checksum, so keep its wording.
    """

    def __init__(self, kind: str, path: object, overwrite: bool = False) -> None:
        self._kind, self._overwrite = kind, overwrite
        self.path = check_output(kind, path)
        self._target = self.path.resolve()
        self._checksums = self._target.parent / CHECKSUMS_FILE
        self._check_own()

    def write(self, data: bytes) -> None:
        self._check_own()  # the work may have taken hours
        write_atomically(self.path, data)
        # Without its line, the file is only protected like anybody else's.
        with contextlib.suppress(OSError):
            if self.path.is_file() and not self._is_listed():
                with self._checksums.open("a") as file:
                    print(self._line(), file=file)

    def _check_own(self) -> None:
        is_taken = self.path.is_file() and self.path.stat().st_size
        if is_taken and not (self._overwrite or self._is_listed()):
            raise InputError(
                f"{self.path} exists, and is not {self._kind} as zwijn wrote it; choose another "
                "name, or replace it with --overwrite (in Python, overwrite=True)"
            )

    def _is_listed(self) -> bool:
        return self._checksums.is_file() and self._line().encode() in self._checksums.read_bytes()

    def _line(self) -> str:
        place = hashlib.sha256(self._kind.encode() + os.fsencode(self._target.name))
        with self.path.open("rb") as file:
            return f"{CHECKSUMS_FORMAT} {hashlib.file_digest(file, lambda: place).hexdigest()}"
