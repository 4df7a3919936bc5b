"""The training loop."""

import contextlib
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs.distributed import Team, join_team
from zwijn_agents._runs.errors import TrainingError
from zwijn_agents._runs.folder import TrainerState
from zwijn_agents._runs.machine import choose_device, torch_threads
from zwijn_agents._runs.monitor import Monitor
from zwijn_agents._runs.progress import Progress, deferred_stop
from zwijn_agents._training.algorithm import Algorithm
from zwijn_agents._training.ppo import SelfPlay
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents._weights import find_checkpoint
from zwijn_agents.networks._built_in import MoveScorer
from zwijn_agents.networks._loading import Checkpoint, load_policy


def run(settings: TrainSettings, folder: Path, resuming: bool, show: bool) -> None:
    device = choose_device(settings.device)
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch_threads(settings.threads))
        team = stack.enter_context(join_team(device))
        stop = stack.enter_context(deferred_stop())

        # Everything that can refuse comes before the folder is touched.
        if team.leads and not resuming:
            run_folder.check_unused(folder)
        saved = run_folder.load_trainer_state(folder) if resuming and team.leads else None
        saved = team.from_leader(saved)
        progress = saved.progress if saved else Progress()
        settings, algorithm = _make_algorithm(settings, device, team, progress, fresh=not saved)
        if saved:
            _restore(algorithm, saved, team, folder)

        monitor = None
        if team.leads:
            stack.enter_context(run_folder.claim(folder, settings, resuming))
            monitor = stack.enter_context(
                contextlib.closing(Monitor(folder, settings, progress, show))
            )

        def save() -> None:
            ranks = team.gather(algorithm.get_rank_state())
            if monitor:
                state = TrainerState(progress, algorithm.get_tensors(), ranks)
                networks = Checkpoint(algorithm.policy, algorithm.critic, settings.tables)
                run_folder.save_run(folder, settings, networks, state)
                algorithm.export(folder)
                monitor.draw_curve()

        save()
        started, saved_at = time.perf_counter() - progress.seconds, progress.seconds
        last = progress.share_done(settings) >= 1
        while not last:
            measures = algorithm.update()
            _check_finite(measures, algorithm.get_tensors(), progress, folder)
            # The ranks share one clock and one decision to stop, or they would wait for each other.
            reports = team.gather((time.perf_counter() - started, stop.is_set()))
            progress.seconds = reports[0][0]
            last = progress.share_done(settings) >= 1 or any(asked for _, asked in reports)
            if monitor:
                monitor.record(measures, algorithm.policy, last)
            if last or progress.seconds - saved_at >= settings.save_seconds:
                with progress.timing("saving"):
                    save()
                saved_at = progress.seconds
        if monitor:
            monitor.say_how_it_ended()


def _make_algorithm(
    settings: TrainSettings, device: torch.device, team: Team, progress: Progress, fresh: bool
) -> tuple[TrainSettings, Algorithm]:
    """The algorithm, and the settings with the layer widths of `init`, if there is one."""
    if settings.algo == "sb3":
        from zwijn_agents._training.sb3_algorithm import Sb3SelfPlay  # slow to import

        if team.size > 1:
            raise ValueError("algo sb3 runs in one process; use algo ppo under torchrun")
        return settings, Sb3SelfPlay(settings, device, progress)
    if settings.init is None or not fresh:
        return settings, SelfPlay(settings, device, team, progress)
    start = load_policy(find_checkpoint(settings.init))
    if not isinstance(start.policy, MoveScorer):
        raise ValueError(
            f"init {settings.init} is a {start.policy.architecture}, not a move-scorer"
        )
    widths: dict[str, Any] = dict(start.policy.sizes)
    if start.critic:
        widths["critic_layers"] = start.critic.sizes["layers"]
    for name, width in widths.items():
        if getattr(settings, name) not in (tuple(width), getattr(TrainSettings, name)):
            raise ValueError(f"init {settings.init} has {name} {width}; leave that setting out")
    settings = replace(settings, **widths)
    algorithm = SelfPlay(settings, device, team, progress)
    algorithm.learner.start_from(start)
    return settings, algorithm


def _restore(algorithm: Algorithm, saved: TrainerState, team: Team, folder: Path) -> None:
    try:
        algorithm.set_tensors(dict(saved.tensors))
        if team.rank < len(saved.ranks):  # a rank that is new keeps its fresh games
            algorithm.set_rank_state(saved.ranks[team.rank])
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"the checkpoint in {folder} does not fit its settings: {cause}") from None


def _check_finite(
    measures: dict[str, float], tensors: dict[str, Tensor], progress: Progress, folder: Path
) -> None:
    finite_weights = all(tensor.isfinite().all() for tensor in tensors.values())
    if not (finite_weights and all(map(math.isfinite, measures.values()))):
        raise TrainingError(
            f"the loss or the weights were not finite in update {progress.updates}, so training "
            f"stopped; {folder} keeps its last good checkpoint. Try a new run with "
            f"--init {folder} and a lower learning_rate"
        )
