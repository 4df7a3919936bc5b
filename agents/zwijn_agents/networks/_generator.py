"""Borrowing torch's global generator, on which initialisers and dropout draw."""

import contextlib
import threading
from collections.abc import Iterator

import torch

_IN_USE = threading.RLock()  # runs in several threads take turns


@contextlib.contextmanager
def seeded_torch(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the processor's generator and the device's, and then give the caller theirs back."""
    gpus = [device.index] if device is not None and device.type == "cuda" else []
    with _IN_USE, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield
