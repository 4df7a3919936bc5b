"""torch in a forked process. Its threads do not survive a fork, and it would wait for them."""

import multiprocessing
import os
import sys

_IMPORTED_BY = os.getpid()


def survive_fork() -> None:
    """Call this before an agent is loaded or asked: in a forked process, torch gets one thread."""
    torch = sys.modules.get("torch")
    if torch is not None and _is_forked() and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def _is_forked() -> bool:
    if os.getpid() != _IMPORTED_BY:
        return True
    # A worker may be the first to import this package.
    is_worker = multiprocessing.parent_process() is not None
    return is_worker and multiprocessing.get_start_method(allow_none=True) in (None, "fork")
