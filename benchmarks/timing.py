"""Interleaved repeats, so that a machine's slow moments fall on every contender alike."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

# Plays a short while, and returns the steps that it made and the seconds that they took.
Burst: TypeAlias = Callable[[], tuple[int, float]]


def timed(play: Callable[[], int]) -> Burst:
    """A burst of which all counts. `play` returns its steps."""

    def burst() -> tuple[int, float]:
        started = time.perf_counter()
        return play(), time.perf_counter() - started

    return burst


def measure(bursts: Mapping[str, Burst], repeats: int, seconds: float) -> dict[str, list[float]]:
    """Each contender's steps a second, in each repeat."""
    for burst in bursts.values():  # compiles, and warms up
        burst()
    speeds: dict[str, list[float]] = {name: [] for name in bursts}
    for _ in range(repeats):
        for name, burst in bursts.items():
            steps, spent = 0, 0.0
            while spent < seconds:
                more_steps, more_time = burst()
                steps, spent = steps + more_steps, spent + more_time
            speeds[name].append(steps / spent)
    return speeds


def spread(values: list[float], digits: int = 0) -> str:
    """Two cells of a table: the median, and the lowest and highest."""
    median, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{median} | {low} to {high}"


def ratios(ours: list[float], theirs: list[float]) -> list[float]:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def machine() -> str:
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
