"""A run's loop: update, check, save, and stop when its budget or somebody says so."""

import math
import threading
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zwijn_agents._common.errors import AgentError, TrainingError
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs.distributed import ProcessGroup
from zwijn_agents._runs.folder import TrainerState
from zwijn_agents._runs.monitor import Monitor
from zwijn_agents._runs.progress import Callback, Progress
from zwijn_agents._training.game_settings import omit_standard_rules
from zwijn_agents.training._algorithm import Algorithm
from zwijn_agents.training._settings import TrainSettings


@dataclass
class Run:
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
            try:
                share_done = progress.share_done(settings)
                steps, metrics = self.algorithm.update(progress.updates, share_done)
            except AgentError:  # an opponent failed before any learning, so the weights are sound
                if self.group.world_size == 1:  # other ranks would be waiting for a gradient
                    self._save()
                raise
            progress.add_update(steps, time.perf_counter() - started)
            self._check_finite(metrics)
            stopping = any(self.group.gather(stop.is_set()))
            keeping = progress.has_just_passed(settings.keep_steps)
            if self.monitor:
                try:
                    if keeping:
                        run_folder.keep(self.folder, self.algorithm.checkpoint(progress.steps))
                    row = self.monitor.record(metrics, self.algorithm.policy, stop)
                    stopping |= _says_stop(callback, row) or stop.is_set()
                except BaseException as error:  # the update is sound, so save it first
                    stopping, failure = True, error
            # The ranks share one clock and one decision to stop, or they would wait for each other.
            progress.seconds, stopping = self.group.broadcast((progress.seconds, stopping))
            last = stopping or progress.share_done(settings) >= 1
            if last or keeping or progress.seconds - saved_at >= settings.save_seconds:
                with progress.timing("saving"):
                    self._save(may_wait=not last)
                saved_at = progress.seconds
        if self.monitor:
            self.monitor.say_how_it_ended()
        if failure:
            raise failure

    def _save(self, may_wait: bool = False) -> None:
        algorithm = self.algorithm
        ranks = self.group.gather(algorithm.get_rank_state())
        if self.monitor:
            tensors = algorithm.get_tensors()
            settings = omit_standard_rules(self.settings.to_dict())
            state = TrainerState(self.progress, tensors, algorithm.optimised, settings, ranks)
            checkpoint = algorithm.checkpoint(self.progress.steps)
            try:
                run_folder.save_run(
                    self.folder, self.settings, checkpoint, state, algorithm.exports()
                )
            except PermissionError as error:  # Windows cannot replace a file that is open elsewhere
                if not (may_wait or error.filename.endswith(run_folder.SUMMARY_FILE)):
                    raise
                warnings.warn(
                    f"cannot replace {error.filename} now: {error.strerror}", stacklevel=1
                )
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
