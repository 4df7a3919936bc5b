"""Going on with several runs at once, each in a process of its own."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path

from zwijn_agents._common.errors import TrainingError
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._runs.folder import SETTINGS_FILE
from zwijn_agents._runs.progress import Progress
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._storage.runs import read_metrics
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_MISTAKE = 2  # the command's exit status
_ERROR, _WARNING = "zwijn: error: ", "zwijn: warning: "


def _code_named_by(settings: TrainSettings) -> list[str]:
    """The classes and factories that a run needs, as "module:name"."""
    names = [str(settings.to_dict()["policy"])]
    for agent in map(str, filter(None, (settings.opponent, settings.check_against, settings.init))):
        with contextlib.suppress(InputError):  # the run says what is wrong with it
            names.append(
                read_checkpoint(Path(agent)).architecture if os.path.exists(agent) else agent
            )
    return [name for name in names if ":" in name]


def can_leave_this_process(run: Path) -> bool:
    """No other process can import what a notebook, a script or a function defines."""
    names = _code_named_by(TrainSettings.from_toml(run / SETTINGS_FILE))
    return not any(name.startswith("__main__:") or "<locals>" in name for name in names)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Job:
    """`zwijn train --resume` for one run."""

    def __init__(self, run: Path, settings: TrainSettings, threads: int) -> None:
        self.run, self._settings = run, settings
        modules = {name.partition(":")[0] for name in _code_named_by(settings)}
        imports = [f"--import={module}" for module in sorted(modules & sys.modules.keys())]
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        arguments = "train", f"--resume={run}", "--quiet", *imports
        self.process = subprocess.Popen(
            [sys.executable, "-Pm", "zwijn_agents", *arguments],
            env=os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": str(threads)},
            stdin=subprocess.DEVNULL,
            stderr=self._output,
        )

    def share_done(self) -> float:
        with contextlib.suppress(InputError, LookupError):  # it has not written a row yet
            row = read_metrics(self.run)[-1]
            return Progress(int(row["steps"]), seconds=row["seconds"]).share_done(self._settings)
        return 0

    def end(self) -> tuple[int, list[str]]:
        """Wait for it. Return its exit status, and what it said."""
        with self._output:
            status = self.process.wait()
            self._output.seek(0)
            return status, self._output.read().splitlines()


def resume_all(runs: Sequence[Path], progress: bool) -> None:
    """A run that fails does not stop the others, unless a mistake would fail them all."""
    with deferred_stop() as stop, ProgressBar("training", len(runs) or 1, progress) as bar:
        failures = _run_jobs(list(runs), stop, bar)
    for failure in failures[1:]:
        if not isinstance(failure, InputError):
            warnings.warn(str(failure), stacklevel=1)
    if failures:
        raise failures[0]


def _run_jobs(waiting: list[Path], stop: threading.Event, bar: ProgressBar) -> list[Exception]:
    jobs: list[_Job] = []
    failures: list[Exception] = []
    told, ended, total = set[str](), 0, len(waiting)
    try:
        while (waiting or jobs) and not stop.is_set():
            while waiting:
                settings = TrainSettings.from_toml(waiting[0] / SETTINGS_FILE)
                if jobs and (len(jobs) + 1) * (settings.threads or 1) > _cores():
                    break
                # A second thread changes no weight. By the clock, every run must get the same.
                runs = total if settings.minutes else total - ended
                jobs.append(_Job(waiting.pop(0), settings, 2 if 2 * runs <= _cores() else 1))
            stop.wait(_POLL_SECONDS)
            for job in [job for job in jobs if job.process.poll() is not None]:
                jobs.remove(job)
                ended, failures = ended + 1, failures + _report(job, told)
            if any(isinstance(failure, InputError) for failure in failures):
                waiting.clear()
            bar.set(ended + sum(job.share_done() for job in jobs), f"{ended} of {total} runs ended")
    finally:
        for job in jobs:  # each saves before it ends
            job.process.send_signal(signal.SIGTERM)
        for job in jobs:
            job.end()
    return failures


def _report(job: _Job, told: set[str]) -> list[Exception]:
    """Pass on what a job said, but not what another has said already. Return its failure."""
    status, lines = job.end()
    cause = "\n".join(line.removeprefix(_ERROR) for line in lines if not line.startswith(_WARNING))
    for line in lines:
        if line.startswith(_WARNING) and line not in told:
            warnings.warn(line.removeprefix(_WARNING), stacklevel=1)
        elif not status and line not in told:
            _log.warning(line)
        told.add(line)
    if status == _MISTAKE:
        return [InputError(cause)]
    return [TrainingError(f"{job.run} ended with status {status}: {cause}")] if status else []
