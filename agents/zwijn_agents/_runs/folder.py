"""A run's folder: settings, checkpoints and a summary. docs/reference/formats.md describes it."""

import contextlib
import errno
import itertools
import json
import os
import shutil
import time
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from zwijn_agents._runs.progress import Progress
from zwijn_agents._storage.checkpoints import (
    CHECKPOINT_FORMAT,
    POLICY_FILE,
    SEEDS_FILE,
    Checkpoint,
    read_tensors,
    write_checkpoint,
    write_tensors,
)
from zwijn_agents._storage.files import (
    MEBIBYTE,
    PARTIAL,
    PathLike,
    read_path,
    read_text,
    write_atomically,
)
from zwijn_agents._storage.runs import METRICS_FILE, SETTINGS_FILE, SUMMARY_FILE, TRAINER_FILE
from zwijn_agents._training import settings_file
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import ENV_VERSION, InputError
from zwijn_env._internal import Array

UNNAMED_RUNS = Path("runs")
KEPT_FOLDER = "checkpoints"
_LOCK_FILE = ".lock"
_TRAINER_KIND = "trainer's state"


class TrainerState(NamedTuple):
    """All that a run needs to go on exactly."""

    progress: Progress
    tensors: Mapping[str, Array]
    optimised: list[str] | None
    """The weights' names in the optimiser's order. The first release stored none."""
    settings: dict[str, Any] | None
    """As the run trained with them. The first release stored none."""
    ranks: list[dict[str, Any]]
    """Each process's games and generator. Each value is JSON data or an array."""


def _is_leftover(name: str) -> bool:
    """Of a kill before anything was saved."""
    return name == _LOCK_FILE or (name.startswith(f".{SETTINGS_FILE}") and name.endswith(PARTIAL))


def check_unused(out: PathLike | None) -> None:
    path = None if out is None else read_path("out", out)
    if path and path.exists() and not (path.is_dir() and all(map(_is_leftover, os.listdir(path)))):
        resumes = (path / SETTINGS_FILE).exists() or (path / SEEDS_FILE).exists()
        advice = f", or go on with --resume {path}" if resumes else ""
        raise InputError(f"{path} already exists, and is never overwritten; choose another{advice}")


def check_is_run(path: Path) -> None:
    if not (path / SETTINGS_FILE).is_file():
        raise InputError(f"{path} is not a run's folder: it has no {SETTINGS_FILE}")


@contextlib.contextmanager
def new(out: PathLike | None) -> Iterator[Path]:
    """Make a run's folder, and lock it."""
    path = _make_unnamed() if out is None else read_path("out", out)
    path.mkdir(parents=True, exist_ok=True)
    with lock(path):
        check_unused(path)
        yield path


def _make_unnamed() -> Path:
    """Making it is what claims a name, so runs that start in the same second get one each."""
    UNNAMED_RUNS.mkdir(exist_ok=True)
    stem, number = time.strftime("%Y%m%d-%H%M%S"), 1
    while True:
        path = UNNAMED_RUNS / (stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir()
            return path
        except FileExistsError:
            number += 1


@contextlib.contextmanager
def lock(path: Path) -> Iterator[None]:
    """Make the folder this process's own."""
    file = path.absolute() / _LOCK_FILE
    try:
        try:
            held = filelock.FileLock(file).acquire(blocking=False)
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            held = filelock.SoftFileLock(file).acquire(blocking=False)  # the disk cannot lock
    except filelock.Timeout:
        raise InputError(
            f"{path} is in use by another training process; if none is running, delete {file}"
        ) from None
    with held:
        yield


def write_settings(path: Path, settings: TrainSettings) -> None:
    """A file that holds them already is left alone. One with the user's comments is set aside."""
    for leftover in path.glob(f".*{PARTIAL}"):
        leftover.unlink()
    file = path / SETTINGS_FILE
    if file.exists():
        if TrainSettings.from_toml(file).to_dict() == settings.to_dict():
            return
        if not settings_file.is_as_written(file):
            set_aside(file, "has changes of yours, and must now hold other settings")
    write_atomically(file, settings.to_toml().encode(errors="surrogateescape"))


def set_aside(file: Path, reason: str) -> None:
    """Keep a copy of a file that is about to be replaced."""
    copies = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(1))
    copy = next(copy for copy in copies if not copy.exists())
    shutil.copyfile(file, copy)
    warnings.warn(f"{file} {reason}, so it is kept as {copy.name}", stacklevel=1)


def keep(path: Path, checkpoint: Checkpoint) -> None:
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
    facts = {"progress": asdict(progress), "optimised": state.optimised, "settings": state.settings}
    write_tensors(path / TRAINER_FILE, _TRAINER_KIND, tensors, **facts)
    write_checkpoint(path / POLICY_FILE, checkpoint)
    for name, data in exports.items():
        write_atomically(path / name, data)
    summary = {
        "format": CHECKPOINT_FORMAT,
        "env_version": ENV_VERSION,
        "game_options": [table.to_dict() for table in settings.tables],
        "finished": progress.share_done(settings) >= 1,
        **asdict(progress),
    }
    write_atomically(path / SUMMARY_FILE, json.dumps(summary, indent=2).encode() + b"\n")


def load_trainer_state(path: Path) -> TrainerState | None:
    """None if the run was ended before its first checkpoint."""
    file = path / TRAINER_FILE
    has_policy = (path / POLICY_FILE).exists()
    advice = (
        f"start a new run from its policy with --init {path}" if has_policy else "start a new run"
    )
    if not file.exists():
        metrics = path / METRICS_FILE
        has_rows = metrics.exists() and len(read_text(metrics, 1024 * MEBIBYTE).split()) > 1
        if has_policy or has_rows or (path / SUMMARY_FILE).exists():
            raise InputError(f"{file} is missing, so the run cannot go on; {advice}")
        return None
    tensors, header = read_tensors(file, _TRAINER_KIND, advice)
    try:
        ranks = json.loads(zlib.decompress(tensors.pop("ranks").tobytes()))
        for key in [key for key in tensors if key.startswith("ranks.")]:
            _, index, name = key.split(".")
            ranks[int(index)][name] = tensors.pop(key)
        return TrainerState(
            Progress(**header["progress"]),
            tensors,
            header.get("optimised"),
            header.get("settings"),
            ranks,
        )
    except (LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{file} is damaged ({error}); {advice}") from None
