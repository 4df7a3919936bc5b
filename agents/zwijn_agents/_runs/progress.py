"""How far a run is, and where its time goes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from zwijn_agents.training._settings import TrainSettings

# A user's function that gets each update's metrics.
Callback: TypeAlias = Callable[[dict[str, float]], object]


@dataclass
class Progress:
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    seconds_by_task: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._steps_before = self.steps

    def add_update(self, steps: int, seconds_in_all: float) -> None:
        self._steps_before, self.steps = self.steps, self.steps + steps
        self.updates, self.seconds = self.updates + 1, seconds_in_all

    def has_just_passed(self, interval: int | None) -> bool:
        """Whether the latest update reached a multiple of that many steps."""
        return interval is not None and self.steps // interval > self._steps_before // interval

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
