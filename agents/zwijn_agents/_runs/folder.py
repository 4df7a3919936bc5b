"""A run's folder: its settings, its checkpoints and a summary. docs/training.md has the format."""

import contextlib
import json
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from zwijn_agents._checkpoints import (
    CHECKPOINT_FORMAT,
    POLICY_FILE,
    Checkpoint,
    read_tensors,
    write_checkpoint,
    write_tensors,
)
from zwijn_agents._files import PARTIAL, PathLike, write_atomically
from zwijn_agents._runs.progress import Progress
from zwijn_agents._training.settings import TrainSettings
from zwijn_env import ENV_VERSION, InputError
from zwijn_env._internal import Array

SETTINGS_FILE = "settings.toml"
TRAINER_FILE = "trainer.safetensors"
SUMMARY_FILE = "run.json"
KEPT_FOLDER = "checkpoints"
_LOCK_FILE = ".lock"
_TRAINER_KIND = "trainer's state"


class TrainerState(NamedTuple):
    """All that a run needs to go on exactly."""

    progress: Progress
    tensors: Mapping[str, Array]
    optimised: list[str] | None
    """The weights' names in the optimiser's order. The first release stored none."""
    ranks: list[dict[str, Any]]
    """Each process's games and generator. Each value is JSON data or an array."""


def new_run_path(out: PathLike | None) -> Path:
    if out is not None:
        return Path(out).expanduser()
    path = stem = Path("runs", time.strftime("%Y%m%d-%H%M%S"))
    number = 1
    while path.exists():
        number += 1
        path = stem.with_name(f"{stem.name}-{number}")
    return path


def _is_leftover(name: str) -> bool:
    """Of a kill before anything was saved."""
    return name == _LOCK_FILE or (name.startswith(f".{SETTINGS_FILE}") and name.endswith(PARTIAL))


def check_unused(path: Path) -> None:
    if path.exists() and (
        not path.is_dir() or any(not _is_leftover(p.name) for p in path.iterdir())
    ):
        advice = f", or go on with --resume {path}" if (path / SETTINGS_FILE).exists() else ""
        raise InputError(f"{path} already exists, and is never overwritten; choose another{advice}")


@contextlib.contextmanager
def claim(path: Path, settings: TrainSettings, resuming: bool) -> Iterator[None]:
    """Make the folder this process's own, and write the settings."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path} is in use by another training process") from None
    with lock:
        if not resuming:
            check_unused(path)
        write_atomically(path / SETTINGS_FILE, settings.to_toml().encode())
        yield


def keep(path: Path, checkpoint: Checkpoint) -> None:
    (path / KEPT_FOLDER).mkdir(exist_ok=True)
    write_checkpoint(path / KEPT_FOLDER / f"{checkpoint.steps}.safetensors", checkpoint)


def save_run(
    path: Path,
    settings: TrainSettings,
    checkpoint: Checkpoint,
    state: TrainerState,
    exports: Mapping[str, bytes],
) -> None:
    """Each file is whole by itself, so a kill between two of them spoils neither."""
    progress, tensors = state.progress, dict(state.tensors)
    ranks = [dict(rank) for rank in state.ranks]
    for index, rank in enumerate(ranks):
        for name in [name for name, value in rank.items() if isinstance(value, np.ndarray)]:
            tensors[f"ranks.{index}.{name}"] = rank.pop(name)
    tensors["ranks"] = np.frombuffer(zlib.compress(json.dumps(ranks).encode(), level=1), np.uint8)
    facts = {"progress": asdict(progress), "optimised": state.optimised}
    write_tensors(path / TRAINER_FILE, _TRAINER_KIND, tensors, **facts)
    write_checkpoint(path / POLICY_FILE, checkpoint)
    summary = {
        "format": CHECKPOINT_FORMAT,
        "env_version": ENV_VERSION,
        "game_options": [table.to_dict() for table in settings.tables],
        "finished": progress.share_done(settings) >= 1,
        **asdict(progress),
    }
    write_atomically(path / SUMMARY_FILE, json.dumps(summary, indent=2).encode() + b"\n")
    for name, data in exports.items():
        write_atomically(path / name, data)


def load_trainer_state(path: Path) -> TrainerState | None:
    """None if the run was ended before its first checkpoint."""
    file = path / TRAINER_FILE
    if not file.exists():
        if (path / POLICY_FILE).exists():
            raise InputError(
                f"{file} is missing; start a new run from its policy with --init {path}"
            )
        return None
    tensors, header = read_tensors(file, _TRAINER_KIND)
    try:
        ranks = json.loads(zlib.decompress(tensors.pop("ranks").tobytes()))
        for key in [key for key in tensors if key.startswith("ranks.")]:
            _, index, name = key.split(".")
            ranks[int(index)][name] = tensors.pop(key)
        return TrainerState(Progress(**header["progress"]), tensors, header.get("optimised"), ranks)
    except (LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{file} is damaged ({error})") from None
