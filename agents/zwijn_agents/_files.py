"""The one way to read a path, to read text, and to write a file."""

import contextlib
import io
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, TypeAlias

from zwijn_env import InputError
from zwijn_env._internal import shown

PathLike: TypeAlias = str | os.PathLike[str]
MEBIBYTE = 2**20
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
