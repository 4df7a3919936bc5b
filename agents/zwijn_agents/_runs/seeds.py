"""One run for each of several seeds, in one folder. docs/reference/formats.md describes it."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._checkpoints import SEEDS_FILE, read_checkpoint
from zwijn_agents._files import read_text, write_atomically
from zwijn_agents._numbers import read_seed
from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs import resuming
from zwijn_agents._runs.folder import SETTINGS_FILE, TRAINER_FILE
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents._weights import find_checkpoint
from zwijn_env import InputError
from zwijn_env._internal import shown

SEEDS_FORMAT = 1
MOST_SEEDS = 1000

_CHECKS = 20  # in a run of a given number of steps
_CHECK_STEPS = 250_000  # in a run by the clock


def read_seeds(value: object) -> list[int]:
    """From a list or a range, or from text such as "0-4" or "0,3,7"."""
    parts = value.split(",") if isinstance(value, str) else value
    if not hasattr(parts, "__iter__"):
        raise InputError(f"seeds must list the seeds, as range(5) or '0-4', not {shown(value)}")
    seeds: list[int] = []
    for part in parts:
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(part))
        low, high = map(read_seed, span.groups() if span else (part, part))
        if low > high:
            raise InputError(f"a range of seeds starts with the lower, as 0-4, not {shown(part)}")
        if len(seeds) + high - low >= MOST_SEEDS:
            raise InputError(f"a folder holds at most {MOST_SEEDS} seeds")
        seeds += range(low, high + 1)
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds must list one or more seeds, each once, not {shown(value)}")
    return sorted(seeds)


def has_seeds(folder: Path) -> bool:
    return (folder / SEEDS_FILE).is_file()


def runs_in(folder: Path) -> dict[int, Path]:
    """Each seed's run folder."""
    file = folder / SEEDS_FILE
    text = read_text(file)
    try:
        stored = json.loads(text)
        version, seeds = stored["format"], stored["seeds"]
        if version == SEEDS_FORMAT:
            return _folders(folder, read_seeds(seeds))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged ({error})") from None
    raise InputError(f"{file} has format {shown(version)}, and this release reads {SEEDS_FORMAT}")


def _folders(folder: Path, seeds: Sequence[int]) -> dict[int, Path]:
    return {seed: folder / f"seed-{seed}" for seed in seeds}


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
