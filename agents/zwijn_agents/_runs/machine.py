"""Fitting a run to its hardware."""

import contextlib
import os
from collections.abc import Iterator

import torch

from zwijn_agents._runs.distributed import world_size
from zwijn_env import InputError

_MOST_DEFAULT_THREADS = 4  # the matrices are too small for more


def choose_device(name: str) -> torch.device:
    kind, _, number = name.lower().partition(":")
    if name.lower() == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (number and not number.isdecimal()):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise InputError(
            f"device {name} is not available: torch sees {torch.cuda.device_count()} CUDA GPUs; "
            "use cpu"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@contextlib.contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Set torch's threads for a run, and give the caller theirs back."""
    before = torch.get_num_threads()
    torch.set_num_threads(
        threads or (1 if world_size() > 1 else min(before, _MOST_DEFAULT_THREADS))
    )
    try:
        yield
    finally:
        torch.set_num_threads(before)
