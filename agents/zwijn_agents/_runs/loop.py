"""A run from start to end: update, check, save, and stop when its budget or somebody says so."""

import contextlib
import math
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from zwijn_agents._checkpoints import read_checkpoint
from zwijn_agents._errors import TrainingError
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs.checks import Checks
from zwijn_agents._runs.distributed import ProcessGroup, join_group
from zwijn_agents._runs.folder import TrainerState
from zwijn_agents._runs.machine import choose_device, torch_threads
from zwijn_agents._runs.monitor import Monitor
from zwijn_agents._runs.progress import Callback, Progress
from zwijn_agents._runs.signals import deferred_stop
from zwijn_agents._training import warm_start
from zwijn_agents._training.algorithm import Algorithm
from zwijn_agents._training.self_play import SelfPlay
from zwijn_agents._training.settings import DEFAULT_POLICY, TrainSettings
from zwijn_agents._weights import find_checkpoint
from zwijn_env import InputError


def run(
    settings: TrainSettings, folder: Path, resuming: bool, show: bool, callback: Callback | None
) -> None:
    device = choose_device(settings.device)
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch_threads(settings.threads))
        group = stack.enter_context(join_group(device))
        stop = stack.enter_context(deferred_stop())

        # Everything that can refuse comes before the folder is touched.
        if group.rank == 0 and not resuming:
            run_folder.check_unused(folder)
        saved = run_folder.load_trainer_state(folder) if resuming and group.rank == 0 else None
        saved = group.broadcast(saved)
        progress = saved.progress if saved else Progress()
        settings, algorithm = _make_algorithm(settings, device, group, progress, fresh=not saved)
        if saved:
            _restore(algorithm, saved, group.rank, folder)

        monitor = None
        if group.rank == 0:
            checks = Checks(settings, progress, stop)
            stack.enter_context(run_folder.claim(folder, settings, resuming))
            monitor = Monitor(folder, settings, progress, checks, show)
            stack.callback(monitor.close)
        _Run(settings, folder, algorithm, progress, group, monitor).learn(stop, callback)


@dataclass
class _Run:
    settings: TrainSettings
    folder: Path
    algorithm: Algorithm
    progress: Progress
    group: ProcessGroup
    monitor: Monitor | None
    """Only rank 0 has one, and only rank 0 writes."""

    def learn(self, stop: threading.Event, callback: Callback | None) -> None:
        settings, progress = self.settings, self.progress
        self._save()
        started, saved_at = time.perf_counter() - progress.seconds, progress.seconds
        last, failure = progress.share_done(settings) >= 1, None
        while not last:
            steps, metrics = self.algorithm.update(progress.updates, progress.share_done(settings))
            progress.add_update(steps, time.perf_counter() - started)
            self._check_finite(metrics)
            stopping = any(self.group.gather(stop.is_set()))
            keeping = progress.has_just_passed(settings.keep_steps)
            if self.monitor:
                if keeping:
                    run_folder.keep(self.folder, self.algorithm.checkpoint(progress.steps))
                try:
                    row = self.monitor.record(metrics, self.algorithm.policy)
                    stopping |= _says_stop(callback, row) or stop.is_set()
                except BaseException as error:  # the update is sound, so save it first
                    stopping, failure = True, error
            # The ranks share one clock and one decision to stop, or they would wait for each other.
            progress.seconds, stopping = self.group.broadcast((progress.seconds, stopping))
            last = stopping or progress.share_done(settings) >= 1
            if last or keeping or progress.seconds - saved_at >= settings.save_seconds:
                with progress.timing("saving"):
                    self._save()
                saved_at = progress.seconds
        if self.monitor:
            self.monitor.say_how_it_ended()
        if failure:
            raise failure

    def _save(self) -> None:
        algorithm = self.algorithm
        ranks = self.group.gather(algorithm.get_rank_state())
        if self.monitor:
            state = TrainerState(self.progress, algorithm.get_tensors(), algorithm.optimised, ranks)
            checkpoint = algorithm.checkpoint(self.progress.steps)
            run_folder.save_run(self.folder, self.settings, checkpoint, state, algorithm.exports())
            self.monitor.draw_curve()

    def _check_finite(self, metrics: dict[str, float]) -> None:
        if not (self.algorithm.is_finite() and all(map(math.isfinite, metrics.values()))):
            raise TrainingError(
                f"the loss or the weights were not finite in update {self.progress.updates}, so "
                f"training stopped; {self.folder} keeps its last good checkpoint. Try a new run "
                f"with --init {self.folder} and a lower learning_rate"
            )


def _says_stop(callback: Callback | None, row: dict[str, float]) -> bool:
    answer = callback(row) if callback else None
    return isinstance(answer, bool | np.bool_) and not answer


def _make_algorithm(
    settings: TrainSettings,
    device: torch.device,
    group: ProcessGroup,
    progress: Progress,
    fresh: bool,
) -> tuple[TrainSettings, Algorithm]:
    """The algorithm, and the settings with what they take over from `init`."""
    if settings.algo == "sb3":
        from zwijn_agents._training.sb3_self_play import Sb3SelfPlay  # slow to import

        if group.world_size > 1:
            raise InputError("algo sb3 runs in one process; use algo ppo under torchrun")
        return settings, Sb3SelfPlay(settings, device, progress.timing)
    if settings.init is None or not fresh:
        settings = replace(settings, policy=settings.policy or DEFAULT_POLICY)
        return settings, SelfPlay(settings, device, group, progress.timing, progress.updates)
    start = read_checkpoint(find_checkpoint(settings.init))
    settings = warm_start.fit_settings(settings, start)
    algorithm = SelfPlay(settings, device, group, progress.timing)
    warm_start.copy_weights(algorithm.learner, start, settings.init)
    return settings, algorithm


def _restore(algorithm: Algorithm, saved: TrainerState, rank: int, folder: Path) -> None:
    try:
        algorithm.set_tensors(saved.tensors, saved.optimised)
        if rank < len(saved.ranks):  # a rank that is new keeps its fresh games
            algorithm.set_rank_state(saved.ranks[rank])
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        name, cause = algorithm.policy._architecture, " ".join(str(error).split())[:400]
        raise InputError(
            f"the checkpoint in {folder} does not fit its settings, or {name} is not "
            f"defined as it was in training: {cause}"
        ) from None
