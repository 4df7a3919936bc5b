"""Standard output and error, for a command whose reader may go away."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

# A closed pipe, the same on Windows, and a closed terminal.
_READER_IS_GONE = (errno.EPIPE, errno.EINVAL, errno.EIO)


class _Forgiving:
    """Once nobody reads the stream, the rest is dropped, and the command finishes its files."""

    def __init__(self, stream: TextIO, forgives_all: bool) -> None:
        self._stream, self._forgives_all, self._is_gone = stream, forgives_all, False
        if isinstance(stream, io.TextIOWrapper):  # a name may hold what a terminal cannot show
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try("write", text)
        return len(text)

    def flush(self) -> None:
        self._try("flush")

    def _try(self, method: str, *arguments: str) -> None:
        try:
            if not self._is_gone:
                getattr(self._stream, method)(*arguments)
        except OSError as error:
            self._is_gone = True
            # Or Python would fail on what is still buffered when it exits.
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not (self._forgives_all or error.errno in _READER_IS_GONE):
                raise OSError(error.errno, error.strerror, "standard output") from None


@contextlib.contextmanager
def forgiving_streams() -> Iterator[None]:
    """A result that is lost on a full disk is still an error. A lost message is none."""
    out: Any = _Forgiving(sys.stdout or io.StringIO(), forgives_all=False)
    err: Any = _Forgiving(sys.stderr or io.StringIO(), forgives_all=True)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
