"""The errors, and checks of users' values. A message names the cause and what would be right."""

import contextlib
import difflib
import os
import reprlib
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

MAX_SEED = 2**64 - 1
_ALWAYS_FITS = 2**26  # bytes
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class InputError(ValueError):
    """A mistake in what was given: an option, a flag, a file or a move. The message says which."""


class IllegalActionError(InputError):
    """An action that is masked, out of range or not an integer. Nothing was changed."""


class OrderError(RuntimeError, AssertionError, ResetNeeded):
    """A call out of order. It is also what PettingZoo's and Gymnasium's own checks raise."""


def as_scalar(value: Any) -> Any:
    """Python's own number for a scalar of NumPy's or torch's. Anything else stays as it is."""
    return value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value


def from_torch(value: Any) -> Any:
    """An array for a tensor on any device. Anything else stays as it is."""
    return value.numpy(force=True) if hasattr(value, "requires_grad") else value


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def as_integers(actions: Any) -> NDArray[np.int64]:
    """Actions as an array, with -1 for any that is no integer. NumPy would make 1 of True."""
    if isinstance(actions, np.ndarray) and actions.dtype.kind in "iu":
        return actions.astype(np.int64)
    items = map(as_scalar, actions)
    return np.array([a if is_integer(a) and abs(a) < 2**31 else -1 for a in items], np.int64)


def shown(value: object) -> str:
    """A value as a message quotes it: cut short if it is long."""
    return reprlib.repr(as_scalar(value))


def check_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    value = as_scalar(value)
    if is_integer(value) and low <= value and (high is None or value <= high):
        return int(value)
    limits = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise InputError(f"{name} must be an integer {limits}, not {shown(value)}")


def check_seed(seed: object) -> int:
    return check_integer("seed", seed, 0, MAX_SEED)


def check_boolean(name: str, value: object) -> bool:
    if not isinstance(as_scalar(value), bool):
        raise InputError(f"{name} must be true or false, not {shown(value)}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {shown(value)}")


def suggest(word: object, known: Collection[str]) -> str:
    """The nearest known word, or else all of them."""
    nearest = difflib.get_close_matches(str(word)[:100].lower(), known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def check_keys(kind: str, keys: Iterable[object], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise InputError(f"unknown {kind} {shown(key)}; {suggest(key, known)}")


def check_memory(what: str, needed: int) -> None:
    """Refuse work before the system has to end the process for it. `needed` is in bytes."""
    if needed > _ALWAYS_FITS and needed > (room := min(_memory_limits(), default=needed)):
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and there is room for "
            f"{max(room, 0) / 1e9:.1f} GB; choose a smaller number"
        )


def _memory_limits() -> Iterator[int]:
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
