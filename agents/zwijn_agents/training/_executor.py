"""Where the critic's work is done: on a second thread, or at once."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import torch


class AtOnce(Executor):
    def submit(self, work: Callable[..., Any], /, *given: Any, **keywords: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(work(*given, **keywords))
        return done


@contextlib.contextmanager
def critics_executor(device: torch.device) -> Iterator[Executor]:
    """On a processor, a second thread gets half of torch's threads, and this one keeps the rest.

    Each matrix is too small for torch to divide well, but two networks can run side by side.
    """
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        yield AtOnce()
        return

    def take(count: int) -> None:
        torch.get_num_threads()  # a thread's first call sets its number to that of the process
        torch.set_num_threads(count)

    try:
        with ThreadPoolExecutor(1, "critic", take, (threads // 2,)) as executor:
            take(threads - threads // 2)
            yield executor
    finally:
        take(threads)
