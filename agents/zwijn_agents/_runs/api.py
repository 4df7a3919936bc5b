"""Starting and resuming runs. torch is imported only then."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._files import PathLike
from zwijn_agents._players.loading import is_built_in, versioned
from zwijn_agents._training.settings import TrainSettings

# These change how long and where a run goes on, and not what it is.
_FREE_ON_RESUME = (
    *("minutes", "steps", "device", "threads", "precision"),
    *("save_seconds", "check_seconds", "check_matches"),
)


def train(settings: TrainSettings, *, progress: bool = False) -> Path:
    """Train a policy, and return the run's folder.

    Ctrl-C and SIGTERM save first, and then raise KeyboardInterrupt and SystemExit.
    """
    from zwijn_agents._runs import folder as run_folder
    from zwijn_agents._runs import loop

    folder = run_folder.new_run_path(settings.out)
    if opponent := settings.opponent:  # a resume must meet the same one
        is_file = os.path.exists(opponent) and not is_built_in(opponent)
        lasting = os.path.abspath(opponent) if is_file else versioned(opponent)
        settings = replace(settings, opponent=lasting)
    loop.run(settings, folder, resuming=False, show=progress)
    return folder


def resume(folder: PathLike, *, progress: bool = False, **changes: Any) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total."""
    from zwijn_agents._runs import folder as run_folder
    from zwijn_agents._runs import loop

    folder = Path(folder).expanduser()
    file = folder / run_folder.SETTINGS_FILE
    if not file.is_file():
        raise ValueError(f"{folder} is not a run's folder: it has no {run_folder.SETTINGS_FILE}")
    before, settings = TrainSettings.from_toml(file), TrainSettings.from_toml(file, **changes)
    for name in changes:
        if name not in _FREE_ON_RESUME and getattr(settings, name) != getattr(before, name):
            raise ValueError(
                f"a resumed run keeps its {name}; only {', '.join(_FREE_ON_RESUME)} may change. "
                f"For other settings, start a new run with --init {folder}"
            )
    if (settings.minutes, settings.steps) != (before.minutes, before.steps):
        saved = run_folder.load_trainer_state(folder)
        if saved and saved.progress.share_done(settings) >= 1:
            raise ValueError(
                f"minutes and steps are a run's total, and {folder} has already had "
                f"{saved.progress.seconds / 60:.3g} minutes and {saved.progress.steps:,} steps; "
                "give more than that"
            )
    loop.run(settings, folder, resuming=True, show=progress)
    return folder
