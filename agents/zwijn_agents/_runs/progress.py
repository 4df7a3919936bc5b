"""How far a run is, where its time goes, and whether it has been asked to stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from zwijn_agents._training.settings import TrainSettings

_PATIENCE_SECONDS = 5.0  # after which a second Ctrl-C stops without saving


@dataclass
class Progress:
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    seconds_by_task: dict[str, float] = field(default_factory=dict)

    def share_done(self, settings: TrainSettings) -> float:
        """From 0 to 1, by whichever budget runs out first."""
        by_steps = self.steps / settings.steps if settings.steps else 0.0
        by_time = self.seconds / (60 * settings.minutes) if settings.minutes else 0.0
        return min(max(by_steps, by_time), 1.0)

    @contextlib.contextmanager
    def timing(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        spent = time.perf_counter() - started
        self.seconds_by_task[task] = self.seconds_by_task.get(task, 0.0) + spent

    def time_shares(self) -> str:
        total = max(self.seconds, sum(self.seconds_by_task.values()), 1e-9)
        tasks = sorted(self.seconds_by_task.items(), key=lambda task: -task[1])
        tasks.append(("the rest", total - sum(self.seconds_by_task.values())))
        return ", ".join(f"{task} {seconds / total:.0%}" for task, seconds in tasks)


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
