"""Starting and resuming runs. torch is imported only then."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from zwijn_agents._files import PathLike, read_path
from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs.memory import check_run_fits
from zwijn_agents._runs.progress import Callback
from zwijn_agents._signals import deferred_stop
from zwijn_agents._training.settings import TrainSettings
from zwijn_env import InputError
from zwijn_env._internal import shown


def train(
    settings: TrainSettings, *, progress: bool = False, callback: Callback | None = None
) -> Path:
    """Train a policy, and return the run's folder.

    `callback(metrics)` is called after each update. If it returns False, the run is saved and ends.
    A signal saves it too. Then Ctrl-C raises KeyboardInterrupt, and the others SystemExit.
    """
    if not isinstance(settings, TrainSettings):
        raise InputError(f"train takes a TrainSettings, not {shown(settings)}")
    _check_callback(callback)
    check_run_fits(settings)
    # A resume must meet the same agents.
    opponent = settings.opponent and lasting_name(settings.opponent)
    checker = lasting_name(settings.check_against)
    settings = replace(settings, opponent=opponent, check_against=checker)
    with deferred_stop():  # torch does not survive a signal while it is imported
        from zwijn_agents._runs import life_cycle
    return life_cycle.start(settings, progress, callback)


def resume(
    folder: PathLike, *, progress: bool = False, callback: Callback | None = None, **changes: Any
) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total."""
    path = read_path("the run's folder", folder)
    _check_callback(callback)
    with deferred_stop():
        from zwijn_agents._runs import life_cycle
    return life_cycle.resume(path, changes, progress, callback)


def _check_callback(callback: object) -> None:
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of the metrics, not {shown(callback)}")
