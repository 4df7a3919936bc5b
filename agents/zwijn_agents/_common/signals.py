"""Signals that would end the process, turned into exceptions so that the work is saved first."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

_PATIENCE_SECONDS = 5.0  # after which a second Ctrl-C stops without saving
# Schedulers and terminals send these too. A program that handles or ignores one keeps it.
_OTHERS = ("SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM", "SIGBREAK")


class Signalled(SystemExit):
    """Unlike any other SystemExit, this is no fault of the code that it is raised in."""


def _ending_signals() -> Iterator[int]:
    yield from (signal.SIGINT, signal.SIGTERM)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        yield signal.SIGHUP
    for number in filter(None, (getattr(signal, name, None) for name in _OTHERS)):
        if signal.getsignal(number) in (signal.SIG_DFL, _raise):
            yield number


def _raise(number: int, _: object = None) -> None:
    raise KeyboardInterrupt if number == signal.SIGINT else Signalled(128 + number)


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    can_handle = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, handler) for n in _ending_signals() if can_handle}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier or signal.SIG_DFL)


def ignore_ending_signals() -> None:
    """For a worker between its tasks. Its parent gets them too, and ends it in good order."""
    for number in list(_ending_signals()):
        signal.signal(number, lambda *_: None)


@contextlib.contextmanager
def signals_blocked() -> Iterator[None]:
    """A process that is started within the block never gets the ending signals."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _ending_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def raising_on_signals() -> contextlib.AbstractContextManager[None]:
    """Within the block, Ctrl-C raises KeyboardInterrupt, and the other signals SystemExit."""
    return _handled_by(_raise)


@contextlib.contextmanager
def deferred_stop() -> Iterator[threading.Event]:
    """Hold those exceptions back until the block ends. The event says that a signal has come."""
    requested = threading.Event()
    first_time, first_signal = 0.0, 0

    def request(number: int, _: object) -> None:
        # torchrun passes Ctrl-C on to ranks that have it already, so a quick repeat is no new one.
        nonlocal first_time, first_signal
        if not first_signal:
            first_time, first_signal = time.monotonic(), number
            requested.set()
        elif number == signal.SIGINT and time.monotonic() - first_time > _PATIENCE_SECONDS:
            raise KeyboardInterrupt

    with _handled_by(request):
        yield requested
    if first_signal:  # so that no caller takes a run that was cut short for a whole one
        _raise(first_signal)
