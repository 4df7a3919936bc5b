"""Running a few short jobs side by side. An executor's futures would take as long as the jobs."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any


@functools.cache
def _worker(process_id: int, number: int) -> SimpleQueue[Any]:
    """The queue of a thread of this process, since threads do not survive a fork."""
    jobs: SimpleQueue[Any] = SimpleQueue()

    def serve() -> None:
        while True:
            _run(*jobs.get())

    threading.Thread(target=serve, name=f"zwijn-{number}", daemon=True).start()
    return jobs


def _run(job: Callable[[], None], outcomes: SimpleQueue[Exception | None]) -> None:
    try:
        job()
        outcomes.put(None)
    except Exception as error:
        outcomes.put(error)


def run_together(jobs: Sequence[Callable[[], None]]) -> None:
    """The first runs in this thread. Return when all have ended."""
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    for number, job in enumerate(jobs[1:]):
        _worker(os.getpid(), number).put((job, outcomes))
    try:
        jobs[0]()
    finally:
        errors = [outcomes.get() for _ in jobs[1:]]
    for error in filter(None, errors):
        raise error
