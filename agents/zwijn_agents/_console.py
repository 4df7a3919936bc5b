"""Telling how far the work is, on standard error. A closed terminal or pipe never stops it."""

import contextlib
import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0
_QUIET = ContextVar("quiet", default=False)
_LINES = 10  # at most, for each bar, where the output is no terminal


def say(text: str, end: str = "\n") -> None:
    with contextlib.suppress(OSError, ValueError):
        if sys.stderr is not None:
            print(text, end=end, file=sys.stderr, flush=True)


def tell(text: str) -> None:
    """Say how the work is going, unless that is not wanted."""
    if not _QUIET.get():
        say(text)


@contextlib.contextmanager
def quiet(wanted: bool) -> Iterator[None]:
    """Within the block and in this thread, show no progress."""
    token = _QUIET.set(wanted)
    try:
        yield
    finally:
        _QUIET.reset(token)


class _Stream:
    """What tqdm writes to."""

    def write(self, text: str) -> None:
        say(text, end="")

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)

    def flush(self) -> None:
        pass


class ProgressBar:
    """A bar in a terminal. Elsewhere a plain line for each tenth, if the work takes long."""

    def __init__(self, label: str, total: float, show: bool, done: float = 0) -> None:
        show = show and not _QUIET.get()
        self._label, self._total, self._done, self._show = label, total, done, show
        self._line_time, self._line_part = time.monotonic(), -1
        self._bar = None
        if show and sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty():
            self._bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                file=_Stream(),
                dynamic_ncols=True,
                smoothing=0,
                miniters=0,
                mininterval=0.2,
                leave=False,
                bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            )

    def add(self, amount: float) -> None:
        self.set(min(self._done + amount, self._total))  # fractions may add up to a little more

    def set(self, done: float, status: str = "") -> None:
        self._done, now = done, time.monotonic()
        part = int(_LINES * done / self._total)
        if self._bar is not None:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(done - self._bar.n)
        elif (
            self._show
            and part > self._line_part
            and now - self._line_time >= _SECONDS_BETWEEN_LINES
        ):
            self._line_time, self._line_part = now, part
            say(f"{self._label} {done / self._total:.0%}" + (f", {status}" if status else ""))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
