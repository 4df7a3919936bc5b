"""The processes that `torchrun` starts on one job. Without it, a group of one."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.rendezvous import rendezvous

from zwijn_agents._common.errors import TrainingError, one_line
from zwijn_env import InputError

_Value = TypeVar("_Value")
# A rank that dies closes its sockets, which the others notice at once. This is for a lost host.
_TIMEOUT = timedelta(minutes=5)
_WAIT_FOR_RANK_0 = timedelta(days=7)  # its checks and the user's callback may take any time


@contextlib.contextmanager
def _losing_a_rank() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "CUDA" in str(error):  # this rank's own GPU has failed
            raise TrainingError(one_line(error)) from None
        raise TrainingError(f"another rank has ended or cannot be reached: {error}") from None


class ProcessGroup:
    def __init__(self, rank: int = 0, world_size: int = 1) -> None:
        self.rank, self.world_size = rank, world_size
        self._for_tensors: Any = None
        self._for_objects: Any = None
        if world_size > 1:
            self._for_objects = dist.new_group(timeout=_WAIT_FOR_RANK_0)

    def use(self, device: torch.device) -> None:
        """Get ready to exchange that device's tensors."""
        if self.world_size > 1 and device.type == "cuda":
            with _losing_a_rank():
                self._for_tensors = dist.new_group(backend="nccl", timeout=_TIMEOUT)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.world_size > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            with _losing_a_rank():
                dist.all_reduce(flat, group=self._for_tensors)
            parts = flat.div_(self.world_size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def copy_from_rank_0(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors if self.world_size > 1 else ():
            received = tensor.clone(memory_format=torch.contiguous_format)
            with _losing_a_rank():
                dist.broadcast(received, 0, self._for_tensors)
            if not torch.equal(received, tensor):
                tensor.copy_(received)

    def gather(self, value: _Value) -> list[_Value]:
        """Every rank's value on rank 0, and nothing on the others."""
        values: list[Any] = [value] * self.world_size if self.rank == 0 else []
        if self.world_size > 1:
            with _losing_a_rank():
                dist.gather_object(value, values or None, 0, self._for_objects)
        return values

    def broadcast(self, value: _Value) -> _Value:
        """Rank 0's value, on every rank."""
        values = [value]
        if self.world_size > 1:
            with _losing_a_rank():
                dist.broadcast_object_list(values, 0, self._for_objects)
        return values[0]

    def ask_rank_0(self, work: Callable[[], _Value]) -> _Value:
        """What `work` returns there. If it refuses, every rank gives the same reason."""
        answer: Any = None
        if self.rank == 0:
            try:
                answer = work()
            except (InputError, OSError) as error:
                answer = error
        if isinstance(answer := self.broadcast(answer), Exception):
            raise answer
        return cast(_Value, answer)


@contextlib.contextmanager
def join_group() -> Iterator[ProcessGroup]:
    if world_size() == 1:
        yield ProcessGroup()
        return
    with _losing_a_rank():
        store, rank, size = next(rendezvous("env://", timeout=_TIMEOUT))
        # After a restart, torchrun's store still holds the addresses of the ranks that ended.
        store = dist.PrefixStore(f"attempt-{restarts()}", store)  # type: ignore[attr-defined]
        dist.init_process_group("gloo", timeout=_TIMEOUT, store=store, rank=rank, world_size=size)
    try:
        yield ProcessGroup(rank, size)
    finally:
        dist.destroy_process_group()


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def restarts() -> int:
    """How often torchrun has started this job again, under --max-restarts."""
    return int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
