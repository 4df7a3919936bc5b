"""One run for each of several seeds, in one folder. docs/reference/formats.md describes it."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs import resuming
from zwijn_agents._runs.folder import SETTINGS_FILE, TRAINER_FILE
from zwijn_agents._storage.checkpoints import SEEDS_FILE, read_checkpoint
from zwijn_agents._storage.files import write_atomically
from zwijn_agents._storage.runs import SEEDS_FORMAT, _folders, has_seeds, read_seeds, runs_in
from zwijn_agents._weights import find_checkpoint
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError

_CHECKS = 20  # in a run of a given number of steps
_CHECK_STEPS = 250_000  # in a run by the clock


def _write(folder: Path, seeds: Sequence[int], settings: TrainSettings) -> None:
    """A folder with only its settings is a run that resumes from nothing."""
    for seed, run in _folders(folder, seeds).items():
        if not (run / SETTINGS_FILE).exists():
            run_folder.check_unused(run)
            run_folder.write_settings(run, replace(settings, seed=seed))
    listed = json.dumps({"format": SEEDS_FORMAT, "seeds": list(seeds)})
    write_atomically(folder / SEEDS_FILE, f"{listed}\n".encode())


def prepare(folder: Path, seeds: Sequence[int], settings: TrainSettings) -> list[Path]:
    """Write all runs' settings into a new folder, so that any of them can start later."""
    if settings.init is not None:
        from zwijn_agents._training import warm_start  # imports torch

        init = warm_start.resolve_init(settings)
        settings = warm_start.fit_settings(settings, read_checkpoint(find_checkpoint(init)))
        settings = replace(settings, init=lasting_name(init))
    every = max(settings.steps // _CHECKS, 1) if settings.steps else _CHECK_STEPS
    _write(folder, seeds, replace(settings, check_steps=settings.check_steps or every))
    return list(_folders(folder, seeds).values())


def has_trained(folder: Path) -> bool:
    return any(folder.glob(f"seed-*/{TRAINER_FILE}"))


def remove_if_untrained(folder: Path) -> None:
    """Undo `prepare`, so that a command with a mistake in it can be given again."""
    if has_seeds(folder) and not has_trained(folder):
        for run in runs_in(folder).values():
            shutil.rmtree(run)
        (folder / SEEDS_FILE).unlink()


def unfinished(folder: Path, changes: Mapping[str, Any]) -> list[Path]:
    """The runs that have work left, once all have the `changes`. Those may add `seeds`."""
    changes, runs = dict(changes), runs_in(folder)
    added = read_seeds(changes.pop("seeds")) if "seeds" in changes else []
    present = [run for run in runs.values() if (run / SETTINGS_FILE).exists()]
    if not present:
        raise InputError(f"{folder} has lost all of its runs")
    changed, finished = {}, set()
    for run in present:  # all are checked before any is changed
        with run_folder.lock(run):
            changed[run], saved = resuming.read_run(run, changes)
        if saved and saved.progress.share_done(changed[run]) >= 1:
            finished.add(run)
    for run, settings in changed.items():
        run_folder.write_settings(run, settings)
    _write(folder, sorted({*runs, *added}), changed[present[0]])
    return [run for run in runs_in(folder).values() if run not in finished]
