"""Progress and messages on standard error. A closed terminal or pipe never stops the work."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from typing import Self

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0
_LINES = 10  # at most, for each bar, where the output is no terminal


class _Stderr:
    """Whatever `sys.stderr` is at the moment."""

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            if sys.stderr is not None:
                print(text, end="", file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass

    def __getattr__(self, name: str) -> object:
        return getattr(sys.stderr, name)


@contextlib.contextmanager
def showing_messages(level: int = logging.INFO) -> Iterator[None]:
    """Within the block, the package's log goes to standard error, unless it has a handler."""
    log = logging.getLogger("zwijn_agents")
    with contextlib.ExitStack() as stack:
        if not log.handlers:
            log.addHandler(handler := logging.StreamHandler(_Stderr()))
            stack.callback(log.removeHandler, handler)
            stack.callback(log.setLevel, log.level)
            stack.callback(setattr, log, "propagate", log.propagate)
            log.setLevel(level)
            log.propagate = False  # or a program's own handler would repeat each line
        yield


class ProgressBar:
    """A bar in a terminal. Elsewhere a plain line for each tenth, if the work takes long."""

    def __init__(self, label: str, total: float, show: bool, done: float = 0) -> None:
        self._label, self._total, self._done, self._show = label, total, done, show
        self._line_time, self._line_part = time.monotonic(), -1
        self._bar = None
        if show and sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty():
            self._bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                file=_Stderr(),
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
            line = ", ".join(filter(None, [f"{self._label} {done / self._total:.0%}", status]))
            _Stderr().write(f"{line}\n")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
