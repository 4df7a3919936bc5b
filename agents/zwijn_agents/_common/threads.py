"""The threads of the libraries that we compute with: NumPy's BLAS, and torch."""

import contextlib
import functools
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

_IMPORTED_BY = os.getpid()
_NEVER_SHARED = 2**18  # multiplications, up to which OpenBLAS keeps a product on one thread

# The limit is the process's, so threads take turns: otherwise one would restore another's limit.
_BLAS_IN_USE = threading.RLock()
if sys.platform != "win32":  # a child must inherit neither the limit nor the lock
    os.register_at_fork(
        before=_BLAS_IN_USE.acquire,
        after_in_parent=_BLAS_IN_USE.release,
        after_in_child=_BLAS_IN_USE.release,
    )


@contextlib.contextmanager
def one_blas_thread(multiplications: float = float("inf")) -> Iterator[None]:
    """For our own products. They are so small that more threads mostly spin, waiting for work.

    Give the size of the largest product where it is often tiny, to save the cost of the limit.
    """
    if multiplications <= _NEVER_SHARED:
        yield
        return
    with _BLAS_IN_USE, _blas().limit(limits=1):
        yield


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController  # a single move seldom gets here

    return ThreadpoolController().select(user_api="blas")


def survive_fork() -> None:
    """Call this before an agent is loaded or asked: in a forked process, torch gets one thread.

    Its threads do not survive a fork, and it would wait for them.
    """
    torch = sys.modules.get("torch")
    if torch is not None and _is_forked() and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def _is_forked() -> bool:
    if os.getpid() != _IMPORTED_BY:
        return True
    # A worker may be the first to import this package.
    is_worker = multiprocessing.parent_process() is not None
    return is_worker and multiprocessing.get_start_method(allow_none=True) in (None, "fork")
