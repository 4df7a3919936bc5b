"""Fitting torch to a run and its hardware."""

import contextlib
import os
from collections.abc import Iterator

import torch

from zwijn_agents._common.errors import TrainingError, one_line
from zwijn_agents._common.threads import survive_fork
from zwijn_agents._runs.distributed import world_size
from zwijn_env import InputError

_MOST_DEFAULT_THREADS = 4  # the matrices are too small for more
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


@contextlib.contextmanager
def torch_for_training(threads: int | None, device: torch.device) -> Iterator[None]:
    """Set aside the caller's threads, default type and device, autocast and `no_grad`."""
    with contextlib.ExitStack() as stack:
        own = torch.get_num_threads()
        _CALLERS_THREADS.append(before := next(iter(_CALLERS_THREADS), own))
        stack.callback(_CALLERS_THREADS.pop)
        stack.callback(torch.set_num_threads, before)
        default = 1 if world_size() > 1 else min(before, _MOST_DEFAULT_THREADS)
        torch.set_num_threads(threads or default)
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
