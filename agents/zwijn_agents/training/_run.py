"""A run's life: lock its folder, build the learner, and then update, evaluate and save.

Every process of a run, or rank, lives through this, and only rank 0 touches the folder.
"""

import contextlib
import copy
import functools
import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch

from zwijn_agents._common.errors import TrainingError, one_line
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._common.text import printable, quoted
from zwijn_agents._evaluation.evaluate import deal_seeds, run_table
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.neural import network_agent
from zwijn_agents._players.runner import Player, Runner
from zwijn_agents._players.workers import helpers
from zwijn_agents._storage import runs
from zwijn_agents._storage.checkpoints import write_checkpoint
from zwijn_agents._storage.files import read_path
from zwijn_agents.networks import Policy
from zwijn_agents.networks._base import TorchNetwork
from zwijn_agents.training import _machine
from zwijn_agents.training._algorithm import Algorithm
from zwijn_agents.training._machine import ProcessGroup
from zwijn_agents.training._metrics import MetricsLog
from zwijn_agents.training._self_play import SelfPlay
from zwijn_agents.training._settings import CLASSES, TrainSettings
from zwijn_agents.training._setup import code_of, own_copy, read_init, read_run, settle, write_run
from zwijn_env import InputError
from zwijn_env._internal import as_scalar

_log = logging.getLogger(__name__)

_FIRST_EVALUATION_SECONDS = 2.0
_TICK_SECONDS, _PAUSE_SECONDS = 0.1, 0.5
_LAST_SAVE_SECONDS = 60  # that it waits for a reader to close a file, on Windows


def start(settings: TrainSettings, show: bool, callback: Callable[..., object] | None) -> Path:
    settings = settle(settings)
    with _machine.join_group() as group, contextlib.ExitStack() as stack:
        if _machine.restarts() and (folder := group.ask_rank_0(lambda: _earlier_attempt(settings))):
            return _resume(folder, {}, group, show, callback)
        folder = group.ask_rank_0(lambda: stack.enter_context(runs.new_folder(settings.out)))
        _live(folder, settings, None, group, show, callback)
    return folder


def resume(
    folder: Path, changes: Mapping[str, Any], show: bool, callback: Callable[..., object] | None
) -> Path:
    with _machine.join_group() as group:
        return _resume(folder, changes, group, show, callback)


def _earlier_attempt(settings: TrainSettings) -> Path | None:
    """The folder that this job had before torchrun restarted it: one with the same settings."""
    latest = max(runs.UNNAMED_RUNS.glob("[0-9]*"), default=runs.UNNAMED_RUNS)
    file = (read_path("out", settings.out) if settings.out else latest) / runs.SETTINGS_FILE
    is_same = file.is_file() and TrainSettings.from_toml(file).to_dict() == settings.to_dict()
    return file.parent if is_same else None


def _resume(
    folder: Path,
    changes: Mapping[str, Any],
    group: ProcessGroup,
    show: bool,
    callback: Callable[..., object] | None,
) -> Path:
    def lock_and_read() -> tuple[TrainSettings, runs.TrainerState | None]:
        if not (folder / runs.SETTINGS_FILE).is_file():
            raise InputError(f"{folder} is not a run's folder: it has no {runs.SETTINGS_FILE}")
        stack.enter_context(runs.lock(folder))
        return read_run(folder, changes)

    with contextlib.ExitStack() as stack:
        _live(folder, *group.ask_rank_0(lock_and_read), group, show, callback)
    return folder


def _live(
    folder: Path,
    settings: TrainSettings,
    saved: runs.TrainerState | None,
    group: ProcessGroup,
    show: bool,
    callback: Callable[..., object] | None,
) -> None:
    device = _machine.choose_device(settings.device)
    count, threads = _machine.divide_cores(settings, saved, device)
    with _machine.torch_for_training(threads, device), contextlib.ExitStack() as stack:
        group.use(device)
        write = functools.partial(group.ask_rank_0, lambda: write_run(folder, settings))
        if not saved:  # now, so that it starts from its own copies
            write()
        own = settings._in(folder)
        if count > 1 and (code := code_of(own)):
            group = _machine.LocalGroup(
                0, count, stack.enter_context(helpers(count - 1, code, _help))
            )
            names = {part: settings.to_dict()[part] for part in CLASSES}  # the classes went ahead
            group.broadcast((count, threads, folder, own.model_copy(update=names), saved))
        run = Run(folder, own, saved, device, group)
        if saved:  # only now, so that a resume that is refused changes nothing
            write()
        run.learn(show, callback)


def _help(rank: int, pipe: Connection, classes: Mapping[str, type]) -> None:
    """The life of a further process on this machine."""
    count, threads, folder, settings, saved = pipe.recv()
    settings = settings.model_copy(update=classes)
    with _machine.torch_for_training(threads, device := torch.device("cpu")):
        Run(folder, settings, saved, device, _machine.LocalGroup(rank, count, [pipe])).learn(
            False, None
        )


class Clock:
    """Counts a run's seconds, but not those in which it was suspended, by Ctrl-Z or a lid."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._latest: tuple[float, float] | None = None

    def read(self) -> float:
        with self._lock:
            now = time.perf_counter(), time.process_time()
            passed, worked = (a - b for a, b in zip(now, self._latest or now, strict=True))
            self._seconds += passed if passed < _PAUSE_SECONDS else min(passed, worked)
            self._latest = now
            return self._seconds

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """A thread reads it often, so that only a pause leaves a long gap between two readings."""

        def tick() -> None:
            while not ended.wait(_TICK_SECONDS):
                self.read()

        ended = threading.Event()
        self.read()
        threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


class Run:
    def __init__(
        self,
        folder: Path,
        settings: TrainSettings,
        saved: runs.TrainerState | None,
        device: torch.device,
        group: ProcessGroup,
    ) -> None:
        self._name, self._folder = folder, folder.absolute()  # the program may change its own
        self._settings, self._group = settings, group
        self._progress = saved.progress if saved else runs.Progress()
        self._clock = Clock(self._progress.seconds)
        self._algorithm = self._make_algorithm(device, is_new=not saved)
        if saved:
            self._restore(saved)
        if group.rank == 0:
            self._evaluation = PeriodicEvaluation(settings, self._progress.seconds)
        self._standing = ""

    def _make_algorithm(self, device: torch.device, is_new: bool) -> Algorithm:
        settings, updates = self._settings, self._progress.updates
        start = read_init(settings) if is_new and settings.init else None
        copies = settings._renaming(functools.partial(own_copy, settings))
        sharing = self._group.world_size if isinstance(self._group, _machine.LocalGroup) else 1
        settings = settings._with(opponent=copies.opponent, games=settings.games // sharing)
        if settings.algo != "sb3":
            return SelfPlay(settings, device, self._group, self._timed, updates, start)
        if self._group.world_size > 1:
            raise InputError("algo sb3 runs in one process; use algo ppo under torchrun")
        from zwijn_agents.training._sb3 import Sb3SelfPlay  # slow to import

        return Sb3SelfPlay(settings, device, self._timed)

    def _restore(self, saved: runs.TrainerState) -> None:
        algorithm, rank = self._algorithm, self._group.rank
        try:
            algorithm.set_tensors(saved.tensors, saved.optimised)
            if rank < len(saved.ranks):  # a rank that is new or was lost keeps its fresh games
                algorithm.set_rank_state(saved.ranks[rank])
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"the checkpoint in {self._name} does not fit its settings, or "
                f"{algorithm.policy._architecture} is not defined as it was in training: "
                f"{one_line(error)[:400]}"
            ) from None

    def learn(self, show: bool, callback: Callable[..., object] | None) -> None:
        """Until the budget is used up, or a signal or the callback says stop."""
        progress, settings, group = self._progress, self._settings, self._group
        with deferred_stop() as stop, contextlib.ExitStack() as stack:
            if group.rank == 0:
                self._metrics = MetricsLog(self._folder, progress.steps)
                stack.callback(self._metrics.close)
                self._bar = stack.enter_context(ProgressBar("training", 1, show, self._share_done))
            self._save()  # which also waits for the other ranks
            stack.enter_context(self._clock.running())
            last, failure = self._share_done >= 1, None
            while not last:
                metrics = self._update()
                stopping, keeping = any(group.gather(stop.is_set())), self._passed("keep_steps")
                if group.rank == 0:
                    try:
                        row = self._record(metrics, keeping, stop)
                        stopping |= _says_stop(callback and callback(row)) or stop.is_set()
                    except BaseException as error:  # the update is sound, so save it first
                        stopping, failure = True, error
                # With a clock or a decision of its own, a rank would keep the others waiting.
                progress.seconds, stopping = group.broadcast((progress.seconds, stopping))
                last = stopping or self._share_done >= 1
                if (
                    last
                    or keeping
                    or progress.seconds - self._saved.seconds >= settings.save_seconds
                ):
                    with self._timed("saving"):
                        self._save(patience=_LAST_SAVE_SECONDS if last else 0)
            stack.close()
            if show and group.rank == 0:
                self._say_how_it_ended()
            if failure:
                raise failure

    @property
    def _share_done(self) -> float:
        return self._progress.share_of(self._settings.steps, self._settings.minutes)

    def _passed(self, setting: str) -> bool:
        """Whether the latest update reached a multiple of that setting's steps."""
        every = getattr(self._settings, setting)
        return bool(every and self._progress.steps // every > self._steps_before // every)

    @contextlib.contextmanager
    def _timed(self, task: str) -> Iterator[None]:
        started, totals = self._clock.read(), self._progress.seconds_by_task
        yield
        totals[task] = totals.get(task, 0.0) + self._clock.read() - started

    def _update(self) -> dict[str, float]:
        algorithm, progress = self._algorithm, self._progress
        try:
            steps, metrics = algorithm.update(progress.updates, self._share_done)
            if not algorithm.is_finite():
                raise FloatingPointError
            if not progress.updates:
                algorithm.get_tensors()  # a state that cannot be saved shows now
        except Exception as error:
            if self._group.rank == 0:
                self._keep_what_is_sound()
            if type(error) is not FloatingPointError or error.args:
                raise
            advice = f"{self._name} keeps its last good checkpoint. Try a new run with --init "
            advice = f"{advice}{self._name} and" if progress.updates else "try"
            raise TrainingError(
                f"the loss or the weights were not finite in update {progress.updates + 1}, so "
                f"training stopped; {advice} a lower learning_rate"
            ) from None
        self._steps_before, progress.steps = progress.steps, progress.steps + steps
        progress.updates, progress.seconds = progress.updates + 1, self._clock.read()
        return metrics

    def _keep_what_is_sound(self) -> None:
        """After an update has failed. The other ranks' games are lost, so a resume is not exact."""
        if not self._progress.updates:  # so that the same command can be given again
            runs.unsave_run(self._folder)
        elif self._progress.updates > self._saved.updates and self._algorithm.is_finite():
            self._save(alone=True)

    def _record(
        self, metrics: Mapping[str, float], keeping: bool, stop: threading.Event
    ) -> dict[str, float]:
        """Log an update, with an evaluation if one is due, and return its row."""
        progress, settings = self._progress, self._settings
        if keeping:
            file = self._folder / runs.KEPT_FOLDER / f"{progress.steps}.safetensors"
            write_checkpoint(file, self._algorithm.checkpoint(progress.steps))
        row = {"steps": progress.steps, "seconds": progress.seconds, **metrics}
        by_time = not settings.check_steps and self._evaluation.is_due(progress.seconds)
        is_due = by_time or self._passed("check_steps") or self._share_done >= 1
        if settings.check_matches and is_due:
            with self._timed("checks"):
                row |= self._evaluation.play(self._algorithm.policy, stop)
        self._metrics.add(row)
        if "win_rate" in row:
            self._standing = f", wins {row['win_rate']:.0%} against {self._evaluation.name}"
        speed = (
            f"{progress.steps / 1e6:.2f}M steps, {progress.steps / progress.seconds / 1e3:.0f}k/s"
        )
        self._bar.set(self._share_done, speed + self._standing)
        return row

    def _save(self, patience: float = 0, alone: bool = False) -> None:
        """Windows cannot replace a file that is open elsewhere, so a later save may have to."""
        algorithm, progress = self._algorithm, self._progress
        state, self._saved = algorithm.get_rank_state(), copy.copy(progress)
        ranks = [state] if alone else self._group.gather(state)
        if self._group.rank != 0:
            return
        if not (self._folder / runs.SETTINGS_FILE).exists():  # the folder was renamed or removed
            write_run(self._folder, self._settings)
        tensors, settings = algorithm.get_tensors(), self._settings.to_dict()
        whole = runs.TrainerState(progress, tensors, algorithm.optimised, settings, ranks)
        files = whole, algorithm.checkpoint(progress.steps), algorithm.exports()
        deadline = time.monotonic() + patience
        while True:
            try:
                runs.save_run(self._folder, *files, finished=self._share_done >= 1)
                break
            except PermissionError as error:
                if not progress.updates or (patience and time.monotonic() > deadline):
                    raise
                warnings.warn(f"cannot replace {error.filename}: {error.strerror}", stacklevel=1)
                if not patience:
                    break
                time.sleep(1)
        self._metrics.draw_curve(self._settings.players[0], self._evaluation.name)

    def _say_how_it_ended(self) -> None:
        progress = self._progress
        tasks = dict(sorted(progress.seconds_by_task.items(), key=lambda task: -task[1]))
        tasks["the rest"] = max(progress.seconds - sum(tasks.values()), 1e-9)
        shares = (f"{task} {spent / sum(tasks.values()):.0%}" for task, spent in tasks.items())
        ending = "The run is finished."
        if self._share_done < 1:
            ending = f"Go on with: zwijn train --resume {quoted(str(self._name))}"
        _log.info(f"training {self._share_done:.0%}{self._standing}")
        _log.info(f"Time went to: {', '.join(shares)}.")
        _log.info(
            f"{progress.steps:,} steps in {progress.seconds:.0f} s are saved in {self._name}. "
            + ending
        )


def _says_stop(answer: Any) -> bool:
    """A comparison of arrays or tensors gives their own kind of False."""
    return as_scalar(answer.squeeze() if hasattr(answer, "squeeze") else answer) is False


class _Stopped(Exception):
    """A signal has come, and saving goes first."""


class _Until(NamedTuple):
    """A callback of the arena that breaks an evaluation off."""

    stop: threading.Event

    def before(self, *_: object) -> None:
        if self.stop.is_set():
            raise _Stopped

    def after(self, *_: object) -> None:
        pass


class PeriodicEvaluation:
    """The manual's checks. They draw on no generator of the run's, so they change no weight."""

    def __init__(self, settings: TrainSettings, seconds: float) -> None:
        self.name = printable(settings.check_against)
        self._config, self._seed = settings.tables[0], settings.seed
        self._matches, self._interval = settings.check_matches, settings.check_seconds
        self._next_time = seconds + min(_FIRST_EVALUATION_SECONDS, self._interval)
        self._opponents_seed = derive_seed(settings.seed, Purpose.AGENTS, 1)
        opponent = own_copy(settings, settings.check_against)
        self._opponent = load_player(opponent, self._opponents_seed, self._config, settings.sample)

    def is_due(self, seconds: float) -> bool:
        """They come sooner early in a run, when the policy changes fastest."""
        if is_due := seconds >= self._next_time:
            self._next_time = seconds + min(seconds, self._interval)
        return is_due

    def play(self, policy: Policy, stop: threading.Event) -> dict[str, float]:
        """The win rate with its interval, or nothing if a signal came."""
        self._opponent.reseed(self._opponents_seed)
        own = Player("the run's policy", network_agent(TorchNetwork(policy)), "the run's policy")
        runners = [Runner(own), Runner(self._opponent)]
        deals = deal_seeds(self._seed, self._matches, self._config, Purpose.PROGRESS_CHECKS)
        weights = copy.deepcopy(policy.state_dict())  # a module may keep statistics as it plays
        try:
            table = run_table(runners, self._config, deals, self._seed, callbacks=[_Until(stop)])
        except _Stopped:
            return {}
        finally:
            policy.load_state_dict(weights)
        figures = table.agents[0].win_rate, *table.agents[0].win_rate_ci
        return dict(zip(runs.WIN_RATE_COLUMNS, figures, strict=True))
