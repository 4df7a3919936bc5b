"""A run's folder, and a folder of seeds. docs/reference/formats.md describes both."""

import contextlib
import csv
import errno
import hashlib
import io
import itertools
import json
import os
import shutil
import time
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from zwijn_agents._common.numbers import as_list, read_range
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
from zwijn_env import ENV_VERSION, InputError
from zwijn_env._internal import MAX_SEED, Array, shown

SETTINGS_FILE = "settings.toml"
TRAINER_FILE = "trainer.safetensors"
SUMMARY_FILE = "run.json"
METRICS_FILE = "metrics.csv"
MODEL_FILE = "model.zip"
BOARD_FOLDER = "tensorboard"
KEPT_FOLDER = "checkpoints"
COPIES_FOLDER = "copies"
UNNAMED_RUNS = Path("runs")
SEEDS_FORMAT = 1
MOST_SEEDS = 1000
WIN_RATE_COLUMNS = ("win_rate", "win_rate_low", "win_rate_high")
COLUMNS = ("steps", "seconds", "policy_loss", "value_loss", "entropy", "kl", *WIN_RATE_COLUMNS)
RUN_COLUMNS = ("steps", "seconds", "seed", *WIN_RATE_COLUMNS)  # no algorithm may log these

_LOCK_FILE = ".lock"
_TRAINER_KIND = "trainer's state"
_BEFORE_TRAINING = (SETTINGS_FILE, SEEDS_FILE, METRICS_FILE, BOARD_FOLDER, COPIES_FOLDER, "seed-*")


@dataclass
class Progress:
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    seconds_by_task: dict[str, float] = field(default_factory=dict)

    def share_of(self, steps: int | None, minutes: float | None) -> float:
        """From 0 to 1, by whichever budget runs out first."""
        by_steps = self.steps / steps if steps else 0.0
        by_time = self.seconds / (60 * minutes) if minutes else 0.0
        return min(max(by_steps, by_time), 1.0)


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


@contextlib.contextmanager
def new_folder(out: PathLike | None) -> Iterator[Path]:
    """Make a folder and lock it. If the block fails before any training, that is undone."""
    had_runs = UNNAMED_RUNS.exists()
    path = _make_unnamed() if out is None else read_path("out", out)
    check_unused(path)
    folder = path.absolute()  # the program may change its own meanwhile
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    made += [] if out else [folder] if had_runs else [folder, folder.parent]
    folder.mkdir(parents=True, exist_ok=True)
    with lock(path):
        check_unused(path)
        try:
            yield path
        except BaseException:
            if not has_trained(folder):  # so that the same command can be given again
                with contextlib.suppress(OSError):
                    _remove_start(folder, made)
            raise


def _make_unnamed() -> Path:
    """Making it is what claims a name, so runs that start in the same second get one each."""
    stem, number = time.strftime("%Y%m%d-%H%M%S"), 1
    while True:
        path = UNNAMED_RUNS / (stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True)
            return path
        except FileExistsError:
            number += 1


def _remove_start(folder: Path, made: Sequence[Path]) -> None:
    for pattern in (*_BEFORE_TRAINING, _LOCK_FILE):
        for path in list(folder.glob(pattern)):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)
    for path in made:
        path.rmdir()


def check_unused(path: Path) -> None:
    def is_leftover(name: str) -> bool:
        return name == _LOCK_FILE or (name.startswith(".") and name.endswith(PARTIAL))

    if path.exists() and not (path.is_dir() and all(map(is_leftover, os.listdir(path)))):
        resumes = (path / SETTINGS_FILE).exists() or has_seeds(path)
        advice = f", or go on with --resume {path}" if resumes else ""
        raise InputError(f"{path} already exists, and is never overwritten; choose another{advice}")


def has_trained(folder: Path) -> bool:
    return (folder / TRAINER_FILE).exists() or any(folder.glob(f"seed-*/{TRAINER_FILE}"))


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
            f"{path} is in use by another process; if none is running, delete {file}"
        ) from None
    with held:
        for leftover in path.glob(f".*{PARTIAL}"):  # of a kill
            leftover.unlink()
        yield


def copy_folder(run: Path, name: str) -> Path:
    """Where a run keeps the files of an agent that its settings name."""
    key = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:12]
    return run / COPIES_FOLDER / key


def set_aside(file: Path, reason: str) -> None:
    """Keep a copy of a file that is about to be replaced."""
    copies = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(1))
    copy = next(copy for copy in copies if not copy.exists())
    shutil.copyfile(file, copy)
    warnings.warn(f"{file} {reason}, so it is kept as {copy.name}", stacklevel=1)


def save_run(
    folder: Path,
    state: TrainerState,
    checkpoint: Checkpoint,
    exports: Mapping[str, bytes],
    finished: bool,
) -> None:
    """Each file is whole by itself, so a kill between two of them spoils neither."""
    progress, tensors = asdict(state.progress), dict(state.tensors)
    ranks = [dict(rank) for rank in state.ranks]
    for index, rank in enumerate(ranks):
        for name in [name for name, value in rank.items() if isinstance(value, np.ndarray)]:
            tensors[f"ranks.{index}.{name}"] = rank.pop(name)
    tensors["ranks"] = np.frombuffer(zlib.compress(json.dumps(ranks).encode(), level=1), np.uint8)
    facts = {"progress": progress, "optimised": state.optimised, "settings": state.settings}
    write_tensors(folder / TRAINER_FILE, _TRAINER_KIND, tensors, **facts)
    write_checkpoint(folder / POLICY_FILE, checkpoint)
    for name, data in exports.items():
        write_atomically(folder / name, data)
    summary = {
        "format": CHECKPOINT_FORMAT,
        "env_version": ENV_VERSION,
        "game_options": [config.to_dict() for config in checkpoint.configs],
        "finished": finished,
        **progress,
    }
    write_atomically(folder / SUMMARY_FILE, json.dumps(summary, indent=2).encode() + b"\n")


def unsave_run(folder: Path) -> None:
    """Make it a run that has not started."""
    for name in (SUMMARY_FILE, POLICY_FILE, TRAINER_FILE, MODEL_FILE):
        (folder / name).unlink(missing_ok=True)


def load_trainer_state(folder: Path) -> TrainerState | None:
    """None if the run has not started."""
    file, has_policy = folder / TRAINER_FILE, (folder / POLICY_FILE).exists()
    advice = "start a new run" + f" from its policy with --init {folder}" * has_policy
    if not file.exists():
        if has_policy or (folder / SUMMARY_FILE).exists():
            raise InputError(f"{file} is missing, so the run cannot go on; {advice}")
        return None
    tensors, header = read_tensors(file, _TRAINER_KIND, advice)
    try:
        ranks = json.loads(zlib.decompress(tensors.pop("ranks").tobytes()))
        for key in [key for key in tensors if key.startswith("ranks.")]:
            _, index, name = key.split(".")
            ranks[int(index)][name] = tensors.pop(key)
        progress = Progress(**header["progress"])
    except (LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{file} is damaged ({error}); {advice}") from None
    return TrainerState(progress, tensors, header.get("optimised"), header.get("settings"), ranks)


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """A run's rows in the order of their steps, without the cells that hold no number."""
    return [as_numbers(row) for row in read_metric_cells(folder / METRICS_FILE)[1]]


def read_metric_cells(path: Path) -> tuple[list[str], list[dict[str, str]]]:
    """The header and the rows, also after a spreadsheet has sorted them or added a column."""
    text = read_text(path, limit=1024 * MEBIBYTE)
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    with contextlib.suppress(KeyError, ValueError, csv.Error):
        reader = csv.DictReader(io.StringIO(text), delimiter=delimiter)
        rows, header = [row for row in reader if any(row.values())], list(reader.fieldnames or ())
        if rows and not text.endswith("\n") and None in rows[-1].values():
            rows.pop()  # a kill has cut it off
        by_steps = {as_numbers(row)["steps"]: row for row in rows}
        is_whole = set(COLUMNS) <= set(header) and len(set(header)) == len(header)
        if is_whole and len(by_steps) == len(rows) and all(map(_is_sound, rows)):
            return header, [by_steps[steps] for steps in sorted(by_steps)]
    raise InputError(f"{path} is not as training wrote it")


def as_numbers(row: Mapping[str, str]) -> dict[str, float]:
    numbers = {}
    for name, cell in row.items():
        with contextlib.suppress(ValueError, AttributeError):
            numbers[name] = float(cell.replace(",", "."))  # as many languages write decimals
    return numbers


def _is_sound(row: Mapping[Any, str]) -> bool:
    """A spreadsheet in another language may have read 0.812 as 812."""
    if None in row:  # it has more cells than the header
        return False
    if not any(row[name] for name in WIN_RATE_COLUMNS):
        return True
    rate, low, high = (as_numbers(row)[name] for name in WIN_RATE_COLUMNS)
    return 0 <= low <= rate <= high <= 1


def read_seeds(value: object) -> list[int]:
    """From a list or a range, or from text such as "0-4" or "0,3,7"."""
    if not hasattr(value, "__iter__"):
        raise InputError(f"seeds must list the seeds, as range(5) or '0-4', not {shown(value)}")
    ranges = (read_range("seed", part, 0, MAX_SEED) for part in as_list(value))
    seeds = list(itertools.islice(itertools.chain.from_iterable(ranges), MOST_SEEDS + 1))
    if len(seeds) > MOST_SEEDS:
        raise InputError(f"a folder holds at most {MOST_SEEDS} seeds")
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds must list one or more seeds, each once, not {shown(value)}")
    return sorted(seeds)


def has_seeds(folder: Path) -> bool:
    return (folder / SEEDS_FILE).is_file()


def runs_in(folder: Path) -> dict[int, Path]:
    """The run's folder of each seed that is listed."""
    file = folder / SEEDS_FILE
    text = read_text(file)
    try:
        stored = json.loads(text)
        if (version := stored["format"]) == SEEDS_FORMAT:
            return {seed: seed_folder(folder, seed) for seed in read_seeds(stored["seeds"])}
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error})") from None
    raise InputError(f"{file} has format {shown(version)}, and this release reads {SEEDS_FORMAT}")


def seed_folder(folder: Path, seed: int) -> Path:
    return folder / f"seed-{seed}"


def write_seeds(folder: Path, seeds: Sequence[int]) -> None:
    listed = json.dumps({"format": SEEDS_FORMAT, "seeds": list(seeds)})
    write_atomically(folder / SEEDS_FILE, f"{listed}\n".encode())
