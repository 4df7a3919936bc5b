"""Where a run learns: its device, torch's threads, and the processes that learn together."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

import loky
import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.rendezvous import rendezvous

from zwijn_agents._common.errors import TrainingError, one_line
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._storage.runs import Progress, TrainerState
from zwijn_agents.networks._loading import as_array
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError

_Value = TypeVar("_Value")
# A rank that dies closes its sockets, which the others notice at once. This is for a lost host.
_TIMEOUT = timedelta(minutes=5)
_WAIT_FOR_RANK_0 = timedelta(days=7)  # its checks and the user's callback may take any time
_MOST_TORCH_THREADS = 4  # the matrices are too small for more
_LEAST_GAMES = 256  # for each process: with fewer, it would mostly wait for the others
_SHORT_STEPS, _SHORT_SECONDS = 250_000, 4  # such a run ends before a second process pays
# One for each run under way. A thread that starts meanwhile inherits that run's number from torch.
_CALLERS_THREADS: list[int] = []


def choose_device(name: str) -> torch.device:
    kind, _, number = name.lower().partition(":")
    if name.lower() == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or (number and not (number.isdecimal() and len(number) < 4)):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    if number and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > 1:
        raise InputError(
            f"device {name} would put all ranks of torchrun on one GPU; give cuda, so that each "
            "takes its own, and choose the GPUs with CUDA_VISIBLE_DEVICES"
        )
    index, count = int(number or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    try:
        if index < count:
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
        cause = f"GPU number {index} is wanted, and torch sees {count}"
        if not count and not torch.backends.cuda.is_built():
            cause = f"torch {torch.__version__} was built without CUDA; install a CUDA build"
        elif not count:
            torch.cuda.init()  # this raises the real cause, such as an old driver
    except (RuntimeError, AssertionError) as error:
        cause = one_line(error)
    raise InputError(f"device {name} is not available: {cause}")


def divide_cores(
    settings: TrainSettings, saved: TrainerState | None, device: torch.device
) -> tuple[int, int]:
    """The processes that share this rank's games, and torch's threads in each.

    The matrices are small, so a core gives much more as a process than as a thread.
    """
    is_short = (
        Progress(_SHORT_STEPS, seconds=_SHORT_SECONDS).share_of(settings.steps, settings.minutes)
        >= 1
    )
    found = min(_callers_threads(), loky.cpu_count())
    cores = settings.threads or (1 if is_short or world_size() > 1 else found)
    games = settings.games
    counts = [n for n in range(1, min(cores, games // _LEAST_GAMES) + 1) if games % n == 0]
    count = 1 if is_short else max(counts, default=1)
    if saved and all(
        (saved.settings or {}).get(name, value) == value
        for name, value in settings.to_dict().items()
        if name in ("threads", "steps", "minutes", "device")
    ):  # so that it goes on exactly
        count = max(games // sum(map(len, saved.ranks[0]["positions"])), 1)
    is_alone = settings.algo == "sb3" or device.type != "cpu" or world_size() > 1
    count = 1 if is_alone or multiprocessing.current_process().daemon else count
    threads = max(cores // count, 1)
    return count, threads if settings.threads else min(threads, _MOST_TORCH_THREADS)


def _callers_threads() -> int:
    return next(iter(_CALLERS_THREADS), torch.get_num_threads())


@contextlib.contextmanager
def torch_for_training(threads: int, device: torch.device) -> Iterator[None]:
    """Set aside the caller's threads, default type and device, autocast and `no_grad`."""
    with contextlib.ExitStack() as stack:
        _CALLERS_THREADS.append(before := _callers_threads())
        stack.callback(_CALLERS_THREADS.pop)
        stack.callback(torch.set_num_threads, before)
        torch.set_num_threads(threads)
        survive_fork()
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        # An autocast inside this one never empties its cache, so it would keep the first weights.
        stack.enter_context(torch.autocast(device.type, enabled=False, cache_enabled=False))
        try:
            yield
        except RuntimeError as error:
            # Only some of torch's failures to allocate have a class of their own.
            if not any(words in str(error) for words in ("out of memory", "can't allocate")):
                raise
            cause = one_line(error)[:300]
            raise TrainingError(
                f"{device} is out of memory; lower games or the widths: {cause}"
            ) from None


@contextlib.contextmanager
def _losing_a_rank() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "CUDA" in str(error):  # this rank's own GPU has failed
            raise TrainingError(one_line(error)) from None
        raise TrainingError(f"another rank has ended or cannot be reached: {error}") from None


class ProcessGroup:
    """The processes that learn together. Without torchrun, it is a group of one."""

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
            _copy_into(tensors, flat.div_(self.world_size))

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
        """What `work` returns there. If it fails, every rank raises the same error."""
        answer: Any = None
        if self.rank == 0:
            try:
                answer = work()
            except Exception as error:
                answer = error
        if isinstance(answer := self.broadcast(answer), Exception):
            raise answer
        return cast(_Value, answer)


class LocalGroup(ProcessGroup):
    """Processes of one machine. Rank 0 has a pipe to each of the others."""

    def __init__(self, rank: int, world_size: int, pipes: Sequence[Connection]) -> None:
        self.rank, self.world_size, self._pipes = rank, world_size, pipes

    def average(self, tensors: Sequence[Tensor]) -> None:
        flats = self.gather(as_array(torch.cat([tensor.reshape(-1) for tensor in tensors])))
        _copy_into(
            tensors, torch.from_numpy(self.broadcast(np.sum(flats, axis=0) / self.world_size))
        )

    def copy_from_rank_0(self, tensors: Sequence[Tensor]) -> None:
        arrays = self.broadcast(list(map(as_array, tensors))) if tensors else []
        for tensor, array in zip(tensors, arrays if self.rank else (), strict=False):
            tensor.copy_(torch.from_numpy(array))

    def gather(self, value: _Value) -> list[_Value]:
        if self.rank == 0:
            return [value, *map(self._receive, self._pipes)]
        self._pipes[0].send(value)
        return []

    def broadcast(self, value: _Value) -> _Value:
        if self.rank:
            return cast(_Value, self._pipes[0].recv())
        for pipe in self._pipes:
            with contextlib.suppress(OSError):  # the next `gather` finds out why
                pipe.send(value)
        return value

    def _receive(self, pipe: Connection) -> Any:
        try:
            value = pipe.recv()
        except (EOFError, OSError):
            raise TrainingError("a worker process died, perhaps for lack of memory") from None
        if isinstance(value, Exception):
            raise value
        return value


def _copy_into(tensors: Sequence[Tensor], flat: Tensor) -> None:
    for tensor, part in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
        tensor.copy_(part.view_as(tensor))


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
