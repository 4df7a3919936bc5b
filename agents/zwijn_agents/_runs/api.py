"""Starting and resuming runs. torch is imported only then."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._files import PathLike
from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs.progress import Callback
from zwijn_agents._training.settings import TrainSettings
from zwijn_env import InputError

# These change how long and where a run goes on, and not what it is.
_FREE_ON_RESUME = (
    *("minutes", "steps", "device", "threads", "precision"),
    *("save_seconds", "check_seconds", "check_steps", "check_matches", "keep_steps"),
)


def train(
    settings: TrainSettings, *, progress: bool = False, callback: Callback | None = None
) -> Path:
    """Train a policy, and return the run's folder.

    `callback(metrics)` is called after each update. If it returns False, the run is saved and ends.
    Ctrl-C and SIGTERM save first, and then raise KeyboardInterrupt and SystemExit.
    """
    from zwijn_agents._runs import folder as run_folder
    from zwijn_agents._runs import loop

    folder = run_folder.new_run_path(settings.out)
    # A resume must meet the same agents.
    opponent = settings.opponent and lasting_name(settings.opponent)
    settings = replace(
        settings, opponent=opponent, check_against=lasting_name(settings.check_against)
    )
    loop.run(settings, folder, resuming=False, show=progress, callback=callback)
    return folder


def resume(
    folder: PathLike, *, progress: bool = False, callback: Callback | None = None, **changes: Any
) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total."""
    from zwijn_agents._runs import folder as run_folder
    from zwijn_agents._runs import loop

    folder = Path(folder).expanduser()
    file = folder / run_folder.SETTINGS_FILE
    if not file.is_file():
        raise InputError(f"{folder} is not a run's folder: it has no {run_folder.SETTINGS_FILE}")
    before, settings = TrainSettings.from_toml(file), TrainSettings.from_toml(file, **changes)
    for name in changes:
        if name not in _FREE_ON_RESUME and getattr(settings, name) != getattr(before, name):
            raise InputError(
                f"a resumed run keeps its {name}; only {', '.join(_FREE_ON_RESUME)} may change. "
                f"For other settings, start a new run with --init {folder}"
            )
    if (settings.minutes, settings.steps) != (before.minutes, before.steps):
        saved = run_folder.load_trainer_state(folder)
        if saved and saved.progress.share_done(settings) >= 1:
            raise InputError(
                f"minutes and steps are a run's total, and {folder} has already had "
                f"{saved.progress.seconds / 60:.3g} minutes and {saved.progress.steps:,} steps; "
                "give more than that"
            )
    loop.run(settings, folder, resuming=True, show=progress, callback=callback)
    return folder
