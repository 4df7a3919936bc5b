"""Holding back a signal until the work is saved."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

_PATIENCE_SECONDS = 5.0  # after which a second Ctrl-C stops without saving


@contextlib.contextmanager
def deferred_stop() -> Iterator[threading.Event]:
    """Hold back Ctrl-C and SIGTERM until the block ends. The event says that one has come."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only it can take signals
        yield requested
        return
    first_time, first_signal = 0.0, 0

    def request(number: int, _: object) -> None:
        # torchrun passes Ctrl-C on to ranks that have it already, so a quick repeat is no new one.
        nonlocal first_time, first_signal
        if not requested.is_set():
            first_time, first_signal = time.monotonic(), number
            requested.set()
        elif number == signal.SIGINT and time.monotonic() - first_time > _PATIENCE_SECONDS:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if requested.is_set():  # so that no caller takes a run that was cut short for a whole one
        raise KeyboardInterrupt if first_signal == signal.SIGINT else SystemExit(128 + first_signal)
