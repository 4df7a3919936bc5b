"""The one life of a run: lock, read, learn, save. Only rank 0 touches the folder."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from zwijn_agents._common.errors import one_line
from zwijn_agents._common.signals import deferred_stop
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs import resuming
from zwijn_agents._runs.checks import Checks
from zwijn_agents._runs.distributed import ProcessGroup, join_group, restarts
from zwijn_agents._runs.folder import TrainerState
from zwijn_agents._runs.loop import Run
from zwijn_agents._runs.machine import choose_device, torch_for_training
from zwijn_agents._runs.memory import check_run_fits
from zwijn_agents._runs.monitor import Monitor
from zwijn_agents._runs.progress import Callback, Progress
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._training import warm_start
from zwijn_agents._weights import find_checkpoint
from zwijn_agents.training._algorithm import Algorithm
from zwijn_agents.training._self_play import SelfPlay
from zwijn_agents.training._settings import DEFAULT_POLICY, TrainSettings
from zwijn_env import InputError


def start(settings: TrainSettings, show: bool, callback: Callback | None) -> Path:
    with join_group() as group:
        if restarts() and (folder := group.ask_rank_0(lambda: resuming.earlier_attempt(settings))):
            return _resume(folder, {}, group, show, callback)
        group.ask_rank_0(lambda: run_folder.check_unused(settings.out))
        return _live(settings, None, None, group, show, callback)


def resume(folder: Path, changes: Mapping[str, Any], show: bool, callback: Callback | None) -> Path:
    with join_group() as group:
        return _resume(folder, changes, group, show, callback)


def _resume(
    folder: Path,
    changes: Mapping[str, Any],
    group: ProcessGroup,
    show: bool,
    callback: Callback | None,
) -> Path:
    with contextlib.ExitStack() as stack:

        def lock_and_read() -> tuple[TrainSettings, TrainerState | None]:
            run_folder.check_is_run(folder)
            stack.enter_context(run_folder.lock(folder))
            return resuming.read_run(folder, changes)

        settings, saved = group.ask_rank_0(lock_and_read)
        if isinstance(changes.get("policy"), type):
            settings = replace(settings, policy=changes["policy"])
        check_run_fits(settings)
        return _live(settings, folder, saved, group, show, callback)


def _live(
    settings: TrainSettings,
    folder: Path | None,
    saved: TrainerState | None,
    group: ProcessGroup,
    show: bool,
    callback: Callback | None,
) -> Path:
    """`folder` is locked already, or None for a new run, which gets one when all is ready."""
    device = choose_device(settings.device)
    with torch_for_training(settings.threads, device), contextlib.ExitStack() as stack:
        group.use(device)
        progress = saved.progress if saved else Progress()
        settings, algorithm = _make_algorithm(settings, device, group, progress, fresh=not saved)
        if saved:
            _restore(algorithm, saved, group.rank, folder)
        checks = Checks(settings, progress) if group.rank == 0 else None

        stop = stack.enter_context(deferred_stop())
        path = folder or group.ask_rank_0(lambda: stack.enter_context(run_folder.new(settings.out)))
        fixed, monitor = path.absolute(), None  # the program may change its folder meanwhile
        if checks:
            run_folder.write_settings(fixed, settings)
            monitor = Monitor(path, settings, progress, checks, show)
            stack.callback(monitor.close)
        Run(settings, fixed, algorithm, progress, group, monitor).learn(stop, callback)
    return path


def _make_algorithm(
    settings: TrainSettings,
    device: torch.device,
    group: ProcessGroup,
    progress: Progress,
    fresh: bool,
) -> tuple[TrainSettings, Algorithm]:
    """The algorithm, and the settings with what they take over from `init`."""
    if settings.algo == "sb3":
        from zwijn_agents.training._sb3 import Sb3SelfPlay  # slow to import

        if group.world_size > 1:
            raise InputError("algo sb3 runs in one process; use algo ppo under torchrun")
        return settings, Sb3SelfPlay(settings, device, progress.timing)
    if settings.init is None or not fresh:
        settings = replace(settings, policy=settings.policy or DEFAULT_POLICY)
        return settings, SelfPlay(settings, device, group, progress.timing, progress.updates)
    start = read_checkpoint(find_checkpoint(warm_start.resolve_init(settings)))
    settings = warm_start.fit_settings(settings, start)
    check_run_fits(settings)
    algorithm = SelfPlay(settings, device, group, progress.timing)
    algorithm.start_from(start, settings.init)
    return settings, algorithm


def _restore(algorithm: Algorithm, saved: TrainerState, rank: int, folder: Path | None) -> None:
    try:
        algorithm.set_tensors(saved.tensors, saved.optimised)
        if rank < len(saved.ranks):  # a rank that is new keeps its fresh games
            algorithm.set_rank_state(saved.ranks[rank])
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        name, cause = algorithm.policy._architecture, one_line(error)[:400]
        raise InputError(
            f"the checkpoint in {folder} does not fit its settings, or {name} is not "
            f"defined as it was in training: {cause}"
        ) from None
