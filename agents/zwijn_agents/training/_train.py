"""Starting and resuming a run, or one for each of several seeds. torch is imported only then."""

import contextlib
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from zwijn_agents._common.errors import TrainingError, require
from zwijn_agents._common.progress import ProgressBar, showing_messages
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._common.text import quoted
from zwijn_agents._players import workers
from zwijn_agents._storage import runs
from zwijn_agents._storage.files import PathLike, read_path
from zwijn_agents.training._settings import TrainSettings
from zwijn_agents.training._setup import code_of, read_run, settle, write_run
from zwijn_env import InputError
from zwijn_env._internal import shown

_log = logging.getLogger(__name__)

# A user's function that gets each update's metrics.
Callback: TypeAlias = Callable[[dict[str, float]], object]

_POLL_SECONDS = 0.5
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
    executor: Executor | None = None,
) -> Path:
    """Train one run for each seed, and return the folder that holds `seed-0` and so on.

    Each has one core, unless `threads` is set. They go to the `executor`, whose workers must see
    that folder, or else side by side on this machine. With a `callback` they run in this process,
    one after another, and its metrics also hold the `seed`.
    """
    with _training(progress, callback):
        settings, chosen = settle(_checked(settings)), runs.read_seeds(seeds)
        every = max(settings.steps // _CHECKS, 1) if settings.steps else _CHECK_STEPS
        settings = settings.replace(
            check_steps=settings.check_steps or every, threads=settings.threads or 1
        )
        _check_alone(callback, executor)
        with runs.new_folder(settings.out) as folder:
            waiting = _add_seeds(folder, chosen, settings)
            _finish_seeds(folder, waiting, progress, callback, executor)
    return folder


def resume(
    folder: PathLike,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    executor: Executor | None = None,
    **changes: Any,
) -> Path:
    """Go on with a run from its last checkpoint. A new `minutes` or `steps` is the run's total.

    In a folder of seeds, this goes on with all of them, on any `executor`, and `seeds` adds more.
    """
    path = read_path("the run's folder", folder)
    with _training(progress, callback):
        if runs.has_seeds(path):
            _check_alone(callback, executor)
            with runs.lock(path):
                _finish_seeds(path, _unfinished_seeds(path, changes), progress, callback, executor)
        elif "seeds" in changes or executor:
            raise InputError(f"{path} is no folder of seeds, so it takes no seeds or executor")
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


def _check_alone(callback: object, executor: object) -> None:
    if callback and executor:
        raise InputError(
            "give a callback or an executor, not both: a callback runs in this process"
        )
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
    folder: Path,
    waiting: Mapping[Path, TrainSettings],
    progress: bool,
    callback: Callback | None,
    executor: Executor | None,
) -> None:
    advice, flags = "Go on with: zwijn train --resume", []
    try:
        if callback or not _side_by_side(waiting, progress, executor):
            for run, settings in waiting.items():
                told = callback and partial(_with_seed, callback, settings.seed)
                _resume_here(run, settings._classes, told, progress)
        first = next(iter(runs.runs_in(folder).values())) / runs.SETTINGS_FILE
        module = str(TrainSettings.from_toml(first).policy).rpartition(":")[0]
        advice = "Evaluate them with: zwijn compare"
        flags = [] if module in ("", "__main__") else [f"--import={module}"]
    finally:
        if progress and runs.has_trained(folder):
            arguments = " ".join(map(quoted, [str(folder), *flags]))
            _log.info(f"The runs are saved. {advice} {arguments}")


def _side_by_side(
    waiting: Mapping[Path, TrainSettings], progress: bool, executor: Executor | None
) -> bool:
    """Return False, having done nothing, if the runs had better stay in this process.

    A run that fails does not stop the others, unless a mistake would fail them all.
    """
    if not waiting:
        return False
    settings = next(iter(waiting.values()))
    count = min(len(waiting), workers.loky.cpu_count() // (settings.threads or 1))
    if (count < 2 and not executor) or not (code := code_of(settings)):
        return False
    pool = contextlib.nullcontext(executor) if executor else workers.pool(count, finish=True)
    with (
        deferred_stop() as stop,
        pool as chosen,
        ProgressBar("training", len(waiting), progress) as bar,
    ):
        jobs = {chosen.submit(_work, run.absolute(), code, not executor): run for run in waiting}
        while (pending := wait(jobs, _POLL_SECONDS).not_done) and not stop.is_set():
            done = jobs.keys() - pending
            if any(isinstance(job.exception(), InputError) for job in done):
                break
            shares = (_share_done(jobs[job], settings) for job in pending)
            bar.set(len(done) + sum(shares), f"{len(done)} of {len(jobs)} runs ended")
        for job in pending if executor else ():
            job.cancel()
    _report({job: run for job, run in jobs.items() if not job.cancelled()})
    return True


def _work(run: Path, code: workers.Code, is_our_worker: bool) -> list[str]:
    """Finish a run, and return its warnings."""
    if not is_our_worker:
        _resume_here(run, code.unpack(), None)
        return []
    with workers.BUSY, warnings.catch_warnings(record=True) as caught:
        if not workers.STOP.is_set():
            _resume_here(run, code.unpack(), lambda _: not workers.STOP.is_set())
    return [str(warning.message) for warning in caught]


def _share_done(run: Path, settings: TrainSettings) -> float:
    with contextlib.suppress(InputError, LookupError):  # it has not written a row yet
        row = runs.read_metrics(run)[-1]
        progress = runs.Progress(int(row["steps"]), seconds=row["seconds"])
        return progress.share_of(settings.steps, settings.minutes)
    return 0


def _report(jobs: Mapping[Future[list[str]], Path]) -> None:
    """Pass the workers' warnings on, each once, and raise the first failure."""
    failures = {jobs[job]: error for job in jobs if (error := job.exception())}
    messages = [message for job in jobs if not job.exception() for message in job.result()]
    first = next(iter(failures.values()), None)
    messages += [f"{run} failed: {e}" for run, e in failures.items() if str(e) != str(first)]
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=1)
    if isinstance(first, BrokenExecutor):
        raise TrainingError("a worker process died, perhaps for lack of memory") from first
    if first:
        raise first


def _with_seed(callback: Callback, seed: int, metrics: dict[str, float]) -> object:
    return callback(metrics | {"seed": seed})


def _resume_here(
    run: Path, classes: Mapping[str, type], callback: Callback | None, progress: bool = False
) -> None:
    _import_run().resume(run, classes, progress, callback)
