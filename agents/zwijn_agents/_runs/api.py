"""Starting and resuming runs. torch is imported only then."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._common.imports import require
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._common.text import quoted
from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs import seeds as seeds_folder
from zwijn_agents._runs import side_by_side
from zwijn_agents._runs.memory import check_run_fits
from zwijn_agents._runs.progress import Callback
from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError
from zwijn_env._internal import shown

_log = logging.getLogger(__name__)

_LIBRARIES = ("torch", "tensorboard", "sb3_contrib")


def train(
    settings: TrainSettings, *, progress: bool = False, callback: Callback | None = None
) -> Path:
    """Train a policy, and return the run's folder.

    `callback(metrics)` is called after each update. If it returns False, the run is saved and ends.
    A signal saves it too. Ctrl-C then raises KeyboardInterrupt, and other signals SystemExit.
    With `progress`, it shows a progress bar and a summary, as the command does.
    """
    settings = _checked(settings, callback)
    with deferred_stop():  # torch does not survive a signal while it is imported
        from zwijn_agents._runs import life_cycle
    return life_cycle.start(settings, progress, callback)


def train_seeds(
    settings: TrainSettings,
    seeds: Iterable[int] | str,
    *,
    progress: bool = False,
    callback: Callback | None = None,
) -> Path:
    """Train one run for each seed, and return the folder that holds `seed-0` and so on.

    The runs go side by side, as far as the cores allow. With a `callback`, or with a network that
    only this process has defined, they run here, one after another.
    """
    settings, chosen = _checked(settings, callback), seeds_folder.read_seeds(seeds)
    _check_alone()
    run_folder.check_unused(settings.out)
    with run_folder.new(settings.out) as folder:
        try:
            _finish(folder, seeds_folder.prepare(folder, chosen, settings), progress, callback)
        except Exception:
            seeds_folder.remove_if_untrained(folder)
            raise
    return folder


def resume(
    folder: PathLike, *, progress: bool = False, callback: Callback | None = None, **changes: Any
) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total.

    In a folder of seeds, this goes on with all of them, and `seeds` adds more.
    """
    path = read_path("the run's folder", folder)
    _check_callback(callback)
    require("training", *_LIBRARIES)
    if seeds_folder.has_seeds(path):
        _check_alone()
        with run_folder.lock(path):
            _finish(path, seeds_folder.unfinished(path, changes), progress, callback)
        return path
    if "seeds" in changes:
        raise InputError(f"{path} is no folder of seeds, so it takes no more; start one with --out")
    with deferred_stop():
        from zwijn_agents._runs import life_cycle
    return life_cycle.resume(path, changes, progress, callback)


def _finish(folder: Path, runs: list[Path], progress: bool, callback: Callback | None) -> None:
    advice, flags = "Go on with: zwijn train --resume", []
    try:
        if runs and callback is None and side_by_side.can_leave_this_process(runs[0]):
            side_by_side.resume_all(runs, progress)
        else:
            for run in runs:
                resume(run, progress=progress, callback=callback)
        advice = "Evaluate them with: zwijn compare"
        flags = _import_flags(folder) if progress else []
    finally:
        if progress and seeds_folder.has_trained(folder):
            _log.info(
                f"The runs are saved. {advice} {' '.join(map(quoted, [str(folder), *flags]))}"
            )


def _import_flags(folder: Path) -> list[str]:
    """What another command needs to find the network of a folder of seeds."""
    run = next(iter(seeds_folder.runs_in(folder).values()))
    settings = TrainSettings.from_toml(run / run_folder.SETTINGS_FILE)
    module = str(settings.to_dict()["policy"]).rpartition(":")[0]
    return [] if module in ("", "__main__") else [f"--import={module}"]


def _checked(settings: TrainSettings, callback: Callback | None) -> TrainSettings:
    if not isinstance(settings, TrainSettings):
        raise InputError(f"train takes a TrainSettings, not {shown(settings)}")
    _check_callback(callback)
    require("training", *_LIBRARIES)
    check_run_fits(settings)
    # A resume must meet the same agents.
    opponent = settings.opponent and lasting_name(settings.opponent)
    return replace(settings, opponent=opponent, check_against=lasting_name(settings.check_against))


def _check_alone() -> None:
    if "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1":
        raise InputError("several seeds start their own processes, so run them without torchrun")


def _check_callback(callback: object) -> None:
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of the metrics, not {shown(callback)}")
