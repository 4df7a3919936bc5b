"""Refusing work that cannot fit in memory, before the system has to end the process for it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from zwijn_env._checks import InputError

_ALWAYS_FITS = 2**26  # bytes
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(what: str, needed: int) -> None:
    """`what` names the setting and its value, and `needed` is in bytes."""
    if needed > _ALWAYS_FITS and needed > (room := min(_limits(), default=needed)):
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and there is room for "
            f"{max(room, 0) / 1e9:.1f} GB; choose a smaller number"
        )


def _limits() -> Iterator[int]:
    """What the machine, a container and `ulimit` each leave to this process."""
    if sys.platform == "win32":  # which promises no memory that it lacks, so allocating fails
        return
    import resource

    page, mapped, resident, data = os.sysconf("SC_PAGE_SIZE"), 0, 0, 0
    with contextlib.suppress(OSError):
        mapped, resident, _, _, _, data, _ = map(int, Path("/proc/self/statm").read_text().split())
    yield (os.sysconf("SC_PHYS_PAGES") - resident) * page
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            yield int(Path(path).read_text()) - resident * page
    for kind, used in (resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - used * page
