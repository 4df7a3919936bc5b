"""The processes that `torchrun` starts on one job. Without it, a team of one."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from zwijn_agents._runs.errors import TrainingError

_Value = TypeVar("_Value")
# A rank that dies closes its sockets, which the others notice at once. This is for a lost host.
_TIMEOUT = timedelta(minutes=5)


@contextlib.contextmanager
def _losing_a_rank() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(f"another rank has ended or cannot be reached: {error}") from None


class Team:
    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.size > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            with _losing_a_rank():
                dist.all_reduce(flat)
            parts = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def gather(self, value: _Value) -> list[_Value]:
        """Every rank's value, on every rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _losing_a_rank():
                dist.all_gather_object(values, value)
        return values

    def from_leader(self, value: _Value) -> _Value:
        return self.gather(value)[0]


def team_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


@contextlib.contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if team_size() == 1:
        yield Team()
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
    try:
        yield Team(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
