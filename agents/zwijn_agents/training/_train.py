"""Starting and resuming a run, or one for each of several seeds. torch is imported only then."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from zwijn_agents._common.errors import require
from zwijn_agents._common.progress import showing_messages
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._common.text import quoted
from zwijn_agents._storage import runs
from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents.training._settings import TrainSettings
from zwijn_agents.training._setup import read_run, settle, write_run
from zwijn_agents.training._workers import classes_of, train_side_by_side
from zwijn_env import InputError
from zwijn_env._internal import shown

_log = logging.getLogger(__name__)

# A user's function that gets each update's metrics.
Callback: TypeAlias = Callable[[dict[str, float]], object]

# Runs that will be compared are checked at the same steps.
_CHECKS = 20  # in a run of a given number of steps
_CHECK_STEPS = 250_000  # in a run by the clock


def train(
    settings: TrainSettings, *, progress: bool = False, callback: Callback | None = None
) -> Path:
    """Train a policy, and return the run's folder.

    `callback(metrics)` is called after each update. If it returns False, the run is saved and ends.
    A signal saves it too. Ctrl-C then raises KeyboardInterrupt, and other signals SystemExit.
    With `progress`, it shows a progress bar and a summary, as the command does.
    """
    with _training(progress, callback):
        folder: Path = _import_run().start(_checked(settings), progress, callback)
    return folder


def train_seeds(
    settings: TrainSettings,
    seeds: Iterable[int] | str,
    *,
    progress: bool = False,
    callback: Callback | None = None,
) -> Path:
    """Train one run for each seed, and return the folder that holds `seed-0` and so on.

    The runs go side by side, as far as the cores allow. With a `callback` they run in this
    process, one after another, and its metrics also hold the `seed`.
    """
    with _training(progress, callback):
        settings, chosen = settle(_checked(settings)), runs.read_seeds(seeds)
        every = max(settings.steps // _CHECKS, 1) if settings.steps else _CHECK_STEPS
        settings = settings.replace(check_steps=settings.check_steps or every)
        _check_alone()
        with runs.new_folder(settings.out) as folder:
            waiting = _add_seeds(folder, chosen, settings)
            _finish_seeds(folder, waiting, progress, callback)
    return folder


def resume(
    folder: PathLike, *, progress: bool = False, callback: Callback | None = None, **changes: Any
) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total.

    In a folder of seeds, this goes on with all of them, and `seeds` adds more.
    """
    path = read_path("the run's folder", folder)
    with _training(progress, callback):
        if runs.has_seeds(path):
            _check_alone()
            with runs.lock(path):
                _finish_seeds(path, _unfinished_seeds(path, changes), progress, callback)
        elif "seeds" in changes:
            raise InputError(f"{path} is no folder of seeds, so it takes no more")
        else:
            _import_run().resume(path, changes, progress, callback)
    return path


@contextlib.contextmanager
def _training(progress: bool, callback: object) -> Iterator[None]:
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of the metrics, not {shown(callback)}")
    require("training", "torch", "tensorboard", "sb3_contrib")
    with showing_messages() if progress else contextlib.nullcontext():
        yield


def _import_run() -> Any:
    with deferred_stop():  # torch does not survive a signal while it is imported
        from zwijn_agents.training import _run
    return _run


def _checked(settings: object) -> TrainSettings:
    if not isinstance(settings, TrainSettings):
        raise InputError(f"train takes a TrainSettings, not {shown(settings)}")
    return settings


def _check_alone() -> None:
    if "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1":
        raise InputError("several seeds start their own processes, so run them without torchrun")


def _add_seeds(
    folder: Path, seeds: Sequence[int], settings: TrainSettings
) -> dict[Path, TrainSettings]:
    """Write the runs that the folder lacks, so that any can start later. Return those."""
    added = {}
    for seed in seeds:
        if not ((run := runs.seed_folder(folder, seed)) / runs.SETTINGS_FILE).exists():
            runs.check_unused(run)
            write_run(run, settings := settings.replace(seed=seed))
            # The next takes its copies from this one, so all meet the same weights.
            settings = added[run] = settings._in(run)
    runs.write_seeds(folder, seeds)
    return added


def _unfinished_seeds(folder: Path, changes: Mapping[str, Any]) -> dict[Path, TrainSettings]:
    """The runs that have work left, once all have the `changes`. Those may add `seeds`."""
    changes, listed = dict(changes), runs.runs_in(folder)
    more = runs.read_seeds(changes.pop("seeds")) if "seeds" in changes else []
    present, waiting = {}, {}
    for run in listed.values():  # all are checked before any is changed
        if (run / runs.SETTINGS_FILE).exists():
            with runs.lock(run):
                settings, saved = read_run(run, changes)
            present[run] = settings
            if not saved or saved.progress.share_of(settings.steps, settings.minutes) < 1:
                waiting[run] = settings
    if not present:
        raise InputError(f"{folder} has lost all of its runs")
    for run, settings in present.items():
        write_run(run, settings)
    return waiting | _add_seeds(folder, sorted({*listed, *more}), settings)


def _finish_seeds(
    folder: Path, waiting: Mapping[Path, TrainSettings], progress: bool, callback: Callback | None
) -> None:
    advice, flags = "Go on with: zwijn train --resume", []
    try:
        if callback or not train_side_by_side(waiting, _resume_here, progress):
            for run, settings in waiting.items():
                told = callback and partial(_with_seed, callback, settings.seed)
                _resume_here(run, classes_of(settings), told, progress)
        first = next(iter(runs.runs_in(folder).values())) / runs.SETTINGS_FILE
        module = str(TrainSettings.from_toml(first).policy).rpartition(":")[0]
        advice = "Evaluate them with: zwijn compare"
        flags = [] if module in ("", "__main__") else [f"--import={module}"]
    finally:
        if progress and runs.has_trained(folder):
            arguments = " ".join(map(quoted, [str(folder), *flags]))
            _log.info(f"The runs are saved. {advice} {arguments}")


def _with_seed(callback: Callback, seed: int, metrics: dict[str, float]) -> object:
    return callback(metrics | {"seed": seed})


def _resume_here(
    run: Path, classes: Mapping[str, type], callback: Callback | None, progress: bool = False
) -> None:
    _import_run().resume(run, classes, progress, callback)
