"""The one way to read a path, to read text, and to write a file."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
import unicodedata
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from zwijn_env import InputError
from zwijn_env._internal import shown

# No position or record comes near this. Parsed, each takes thirty times the room of its text.
MAX_PARTS = 10_000

_UNDECODED = re.compile("[\ud800-\udfff]")
_TOO_COMPLEX = f"it has over {MAX_PARTS:,} lists, objects and keys, or is nested more than 32 deep"


class NotJsonError(InputError):
    def __init__(self, error: json.JSONDecodeError) -> None:
        self.line, self.is_at_end = error.lineno, error.pos >= len(error.doc)
        found = error.doc[error.pos : error.pos + 1]
        # A word processor's spaces and quotes look just like the right ones.
        cause = error.msg if found.isascii() else f"a {unicodedata.name(found, ascii(found))}"
        super().__init__(f"it is not JSON ({cause}, at column {error.colno})")


def parse_json(text: str) -> Any:
    """JSON data with its keys in lower case, from the text of `open_text`."""
    if sum(map(text.count, "[{:")) > MAX_PARTS:
        raise InputError(_TOO_COMPLEX)
    if not text.isascii() and (odd := _UNDECODED.search(text)):
        check_decoded("it", text[max(odd.start() - 8, 0) : odd.end() + 8])
    try:
        return json.loads(text, object_pairs_hook=_with_normal_keys)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise NotJsonError(error) from None
    except RecursionError:
        raise InputError(_TOO_COMPLEX) from None
    except ValueError:
        raise InputError("it holds a number with thousands of digits") from None


def lower_text(value: Any) -> Any:
    """Text in lower case, without outer spaces. Anything else stays as it is."""
    return value.strip().lower() if isinstance(value, str) else value


def _with_normal_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if lower_text(key) in values:
            raise InputError(f"the key {shown(key)} is given twice")
        values[lower_text(key)] = value
    return values


PathLike: TypeAlias = str | os.PathLike[str]
MEBIBYTE = 2**20
CHECKSUMS_FILE, CHECKSUMS_FORMAT = ".zwijn-outputs", 1  # beside the outputs that it lists
PARTIAL = ".partial"  # ends the name of a file that is being written

_LONGEST_PATH = 4096
_LONGEST_NAME = 255  # bytes


def read_path(name: str, value: object) -> Path:
    """A path from a flag, a file or a keyword, with `~` as in a shell. `name` is for messages."""
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not 0 < len(text) <= _LONGEST_PATH or "\0" in text:
        raise InputError(f"{name} must be a path, not {shown(value)}")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:  # a locale without accents: the name is on disk as UTF-8
        text = os.fsdecode(text.encode(errors="surrogatepass"))
    path = Path(os.path.expanduser(text))
    if any(len(os.fsencode(part)) > _LONGEST_NAME for part in path.parts):
        raise InputError(f"{name} has a name of over {_LONGEST_NAME} bytes: {shown(value)}")
    return path


@contextlib.contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """A file in UTF-8, UTF-16 or UTF-32, without its byte-order mark, and with plain line ends.

    A byte that is none of these is harmless in a comment. Elsewhere `check_decoded` refuses it.
    """
    try:
        with read_path("the file", path).open("rb") as file:
            encoding = json.detect_encoding(file.peek(4))
            with io.TextIOWrapper(file, encoding, "surrogateescape") as text:
                yield text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path} as {error.encoding}: {error.reason}") from None


def read_text(path: PathLike, limit: int = MEBIBYTE) -> str:
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        size = f"{limit // MEBIBYTE} MiB" if limit >= MEBIBYTE else f"{limit // 1024} KiB"
        raise InputError(f"{path} is larger than the limit of {size}")
    return text


def check_decoded(name: str, text: str) -> None:
    """Refuse text from `open_text` that held bytes of another encoding."""
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError(f"{name} is not in UTF-8: {shown(text)}; save the file as UTF-8")


def check_output(name: str, value: object, kind: str = "", *openings: bytes) -> Path:
    """The path of a file that can be written. Ask before the work, and again before writing.

    A file that is there must be empty or of this `kind`: it must start with one of the `openings`.
    """
    path = read_path(name, value)
    if path.is_dir() or str(value).endswith(("/", os.sep, "/.")):
        raise InputError(f"{name} takes a file, and {value} is a folder (a directory)")
    if path.exists() and not path.is_file():  # a pipe or a device, which holds nothing to lose
        return path
    target = Path(os.path.realpath(path))
    try:
        if target.exists():
            if not target.stat().st_mode & 0o222:  # root could, but was asked not to
                raise InputError(f"cannot write {path}: it is read-only")
            with target.open("r+b") as file:
                start = file.read(1024)
            if start and openings and not start.startswith(openings):
                raise InputError(f"{path} exists, and is not {kind}; choose another name")
        tempfile.TemporaryFile(dir=next(p for p in target.parents if p.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def write_atomically(path: Path, data: bytes) -> None:
    """After a kill, a power cut or a full disk, `path` is either the old file or the new one."""
    if path.exists() and not path.is_file():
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
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


class Output:
    """A file for a result. Make this before the work, since that checks the path.

    It replaces only what an output of the same `kind` wrote there, unless told to `overwrite`.
    """

    def __init__(self, kind: str, path: object, overwrite: bool = False) -> None:
        self._kind, self._overwrite = kind, overwrite
        self.path = check_output(kind, path)
        self._check_own()

    def write(self, data: bytes) -> None:
        self._check_own()  # the work may have taken hours
        write_atomically(self.path, data)
        if self.path.is_file():
            # Without its line, the file is only protected like anybody else's.
            with contextlib.suppress(OSError), self._checksums().open("a") as file:
                print(self._line(), file=file)

    def _check_own(self) -> None:
        if self._overwrite or not (self.path.is_file() and self.path.stat().st_size):
            return
        listed = self._checksums()
        if not (listed.is_file() and self._line() in read_text(listed, 1024 * MEBIBYTE)):
            raise InputError(
                f"{self.path} exists, and is not {self._kind} as zwijn wrote it; choose another "
                "name, or replace it with --overwrite (in Python, overwrite=True)"
            )

    def _checksums(self) -> Path:
        return self.path.resolve().with_name(CHECKSUMS_FILE)

    def _line(self) -> str:
        place = hashlib.sha256(self._kind.encode() + os.fsencode(self.path.resolve().name))
        with self.path.open("rb") as file:
            return f"{CHECKSUMS_FORMAT} {hashlib.file_digest(file, lambda: place).hexdigest()}"
