"""Worker processes, for several runs or for one. They have the user's code as this one has it."""

import contextlib
import importlib
import os
import pickle
import re
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, wait
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import loky

from zwijn_agents._common.errors import IMPORT_FLAGS, TrainingError
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.signals import deferred_stop, ignore_ending_signals, signals_blocked
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._storage.runs import Progress, read_metrics
from zwijn_agents.training._settings import CLASSES, TrainSettings
from zwijn_agents.training._setup import own_copy
from zwijn_env import InputError

_POLL_SECONDS = 0.5

# In a worker:
_stop, _busy = threading.Event(), threading.Lock()


def train_side_by_side(
    waiting: Mapping[Path, TrainSettings], resume: Callable[..., None], progress: bool
) -> bool:
    """Return False, having done nothing, if the runs had better stay in this process.

    A run that fails does not stop the others, unless a mistake would fail them all.
    """
    if len(waiting) < 2:
        return False
    settings, cores = next(iter(waiting.values())), loky.cpu_count()
    workers = min(len(waiting), cores // (settings.threads or 1))
    if workers < 2 or (code := _pack_code(settings)) is None:
        return False
    # A worker stops its run when the first pipe closes, and exits when the second does. So both
    # also happen when this process is killed.
    (stopped, stopper), (ended, ender) = Pipe(duplex=False), Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(stopped, ended),
        env={"OMP_NUM_THREADS": str(cores // workers)},
    )
    bar = ProgressBar("training", len(waiting), progress)
    with deferred_stop() as stop, ender, executor, stopper, bar:
        jobs = {executor.submit(_work, resume, run.absolute(), code): run for run in waiting}
        while (pending := wait(jobs, _POLL_SECONDS).not_done) and not stop.is_set():
            done = jobs.keys() - pending
            if any(isinstance(job.exception(), InputError) for job in done):
                break
            shares = (_share_done(jobs[job], settings) for job in pending if job.running())
            bar.set(len(done) + sum(shares), f"{len(done)} of {len(jobs)} runs ended")
    _report(jobs)
    return True


@contextlib.contextmanager
def helpers(
    count: int, settings: TrainSettings, work: Callable[..., None]
) -> Iterator[list[Connection]]:
    """Pipes to that many processes, or to none if the user's code cannot be sent.

    Each calls `work(its number from 1, its pipe, classes)`, and sends any error down that pipe.
    """
    code = _pack_code(settings) if count else None
    with contextlib.ExitStack() as stack:
        pipes = []
        for number in range(1, count + 1) if code else ():
            own, theirs = Pipe()
            process = loky.backend.get_context("loky").Process(
                target=_help, args=(work, number, theirs, code), env={"OMP_NUM_THREADS": "1"}
            )
            with theirs, signals_blocked():  # Ctrl-C is for this process to deal with
                process.start()
            stack.callback(_kill, process)  # it has nothing to save
            pipes.append(stack.enter_context(own))
        yield pipes


def _kill(process: Any) -> None:
    with contextlib.suppress(OSError):  # on Windows, if it has ended
        os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    process.join()


def _help(
    work: Callable[..., None], number: int, pipe: Connection, code: tuple[list[str], bytes]
) -> None:
    ignore_ending_signals()
    warnings.simplefilter("ignore")  # the first process gives the same ones
    try:
        work(number, pipe, _unpack_code(*code))
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        with contextlib.suppress(Exception):  # the first process may be gone
            pipe.send(error if isinstance(error, Exception) else None)


def _share_done(run: Path, settings: TrainSettings) -> float:
    with contextlib.suppress(InputError, LookupError):  # it has not written a row yet
        row = read_metrics(run)[-1]
        progress = Progress(int(row["steps"]), seconds=row["seconds"])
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


def classes_of(settings: TrainSettings) -> dict[str, type]:
    """The settings that were given as a class, which its name may not tell from others."""
    return {part: kind for part in CLASSES if isinstance(kind := getattr(settings, part), type)}


def _pack_code(settings: TrainSettings) -> tuple[list[str], bytes] | None:
    """The modules that a worker imports, and the classes and factories that the run names.

    Those go by value, so they need no file, and an edit does not reach the worker. So does what
    they use from their own package, or from the user's other modules.
    """
    named = dict(_named_code(settings))
    packages = {re.split("[.:]", name)[0] for name in (*named, *_users_modules())}
    homes = {sys.modules.get(name) for name in packages - {"zwijn_agents"}} - {None}
    with contextlib.ExitStack() as stack:
        for module in homes:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return _users_modules(), cloudpickle.dumps((named, classes_of(settings)))
        except (pickle.PicklingError, TypeError, RuntimeError):  # it holds a lock, say
            return None


def _named_code(settings: TrainSettings) -> Iterable[tuple[str, object]]:
    networks = sys.modules.get("zwijn_agents.networks._base")  # or no class is defined
    classes = {kind._architecture: kind for kind in networks.DEFINED} if networks else {}
    names = [str(settings.to_dict()[part]) for part in CLASSES]
    for agent in settings._agents:
        names.append(agent)
        with contextlib.suppress(InputError):
            names.append(read_checkpoint(Path(own_copy(settings, agent))).architecture)
    for name in names:
        module, colon, attribute = name.partition(":")
        found = classes.get(name) or getattr(sys.modules.get(module), attribute, None)
        if colon and found:
            yield name, found


def _users_modules() -> list[str]:
    """Those that were named, and those beside the program. Importing one may patch another."""
    folders = Path.cwd(), Path(sys.path[0]).absolute()
    beside = [
        name
        for name, module in list(sys.modules.items())
        if (spec := getattr(module, "__spec__", None))
        and spec.origin in [str(folder / f"{name}.py") for folder in folders]
        and not getattr(spec, "_initializing", False)  # or it would start this training again
    ]
    return [*IMPORT_FLAGS, *beside]


def _start_worker(stopped: Connection, ended: Connection) -> None:
    def follow_the_parent() -> None:
        with contextlib.suppress(EOFError):
            stopped.recv()
        _stop.set()
        with contextlib.suppress(EOFError):
            ended.recv()
        with _busy:
            os._exit(0)

    ignore_ending_signals()
    threading.Thread(target=follow_the_parent, daemon=True).start()


def _work(resume: Callable[..., None], run: Path, code: tuple[list[str], bytes]) -> list[str]:
    """Finish a run, and return its warnings."""
    with _busy, warnings.catch_warnings(record=True) as caught:
        if not _stop.is_set():
            resume(run, _unpack_code(*code), lambda _: not _stop.is_set())
    return [str(warning.message) for warning in caught]


def _unpack_code(modules: list[str], pickled: bytes) -> Any:
    """Put each class and factory where its name says, and return `classes_of` the settings."""
    for module in modules:
        importlib.import_module(module)
    named, classes = pickle.loads(pickled)
    for name, value in named.items():
        module, _, attribute = name.partition(":")
        setattr(sys.modules.setdefault(module, ModuleType(module)), attribute, value)
    return classes
