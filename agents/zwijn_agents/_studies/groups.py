"""What is compared: a folder of seeds, one run or one agent, with what their folders tell."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zwijn_agents._players.loading import AgentLike, is_built_in
from zwijn_agents._storage.checkpoints import POLICY_FILE, Checkpoint, read_checkpoint
from zwijn_agents._storage.files import read_path, read_text
from zwijn_agents._storage.runs import SETTINGS_FILE, SUMMARY_FILE, has_seeds, read_metrics, runs_in
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError
from zwijn_env._internal import Array

GroupLike: TypeAlias = AgentLike | Sequence[AgentLike]

# These change no weight.
_IGNORED = (
    *("seed", "threads", "save_seconds", "keep_steps"),
    *("check_seconds", "check_steps", "check_matches", "check_against"),
)


class Training(NamedTuple):
    """How an agent was trained."""

    settings: TrainSettings
    steps: int
    finished: bool
    checks: Array
    """[2, checks]: the steps, and the win rate."""


class Members(NamedTuple):
    """A group before it plays. `trainings` is empty unless all of its agents are runs."""

    name: str
    agents: list[AgentLike]
    trainings: list[Training]
    unstarted: int
    checkpoints: list[Checkpoint]
    """Without their weights. It is empty unless all of its agents are runs or checkpoints."""

    @property
    def steps(self) -> int | None:
        """The mean of its runs."""
        steps = [checkpoint.steps for checkpoint in self.checkpoints]
        return sum(steps) // len(steps) if steps else None


def find_members(name: str | None, group: GroupLike) -> Members:
    is_list = isinstance(group, Sequence) and not isinstance(group, str)
    given: list[Any] = list(group) if is_list else [group]  # type: ignore[arg-type]
    if not given:
        raise InputError("a group needs at least one run or agent")
    name, agents, unstarted = _name(given[0]) if name is None else name, [], 0
    for agent in given:
        if (folder := _as_folder(agent)) and has_seeds(folder):
            runs = runs_in(folder).values()
            agents += (started := [run for run in runs if (run / POLICY_FILE).exists()])
            unstarted += len(runs) - len(started)
        else:
            agents.append(agent)
    if not agents:
        raise InputError(f"no run in {name} has started; go on with zwijn train --resume {name}")
    folders = [f for f in map(_as_folder, agents) if f and (f / SETTINGS_FILE).is_file()]
    trainings = list(map(_read_training, folders)) if len(folders) == len(agents) else []
    paths = [path for path in map(_as_path, agents) if path and path.exists()]
    stored = [read_checkpoint(path)._replace(weights={}) for path in paths if path.suffix != ".zip"]
    return Members(name, list(agents), trainings, unstarted, stored * (len(stored) == len(agents)))


def _name(agent: AgentLike) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return str(getattr(agent, "name", type(agent).__name__))


def _as_path(agent: AgentLike) -> Path | None:
    if not isinstance(agent, str | os.PathLike) or is_built_in(agent):
        return None
    return read_path("a group", agent)


def _as_folder(agent: AgentLike) -> Path | None:
    return path if (path := _as_path(agent)) and path.is_dir() else None


def _read_training(run: Path) -> Training:
    settings, steps = TrainSettings.from_toml(run / SETTINGS_FILE), read_checkpoint(run).steps
    try:
        finished = json.loads(read_text(run / SUMMARY_FILE))["finished"] is True
    except (ValueError, LookupError, TypeError):
        finished = False
    rows = [row for row in read_metrics(run) if "win_rate" in row and row["steps"] <= steps]
    checks = np.array([[row[column] for row in rows] for column in ("steps", "win_rate")])
    if settings.steps and not settings.minutes:  # the budget may have grown since the last save
        finished = steps >= settings.steps
    return Training(settings, steps, finished, checks)


def differing_settings(trainings: Sequence[Training]) -> dict[str, list[Any]]:
    """Each setting that is not the same in all, with its values."""
    data = [training.settings.to_dict() for training in trainings]
    values = {name: [each[name] for each in data] for name in (data[0] if data else ())}
    return {
        name: found
        for name, found in values.items()
        if name not in _IGNORED and any(value != found[0] for value in found)
    }


def find_caveats(groups: Sequence[Members]) -> Iterator[str]:
    """What a reader of the comparison must be told."""
    for name, agents, trainings, unstarted, checkpoints in groups:
        if len(agents) == len(checkpoints) == 1:
            yield (
                f"{name} is one seed, so its intervals leave out the luck of training. "
                "Train several with --seeds 0-4."
            )
        if unstarted:
            yield f"{unstarted} of the seeds in {name} have not started, and are left out."
        if unfinished := sum(not training.finished for training in trainings):
            yield f"{unfinished} of the {len(trainings)} runs in {name} did not finish."
        if mixed := differing_settings(trainings):
            yield f"The runs in {name} differ in more than their seed: {', '.join(mixed)}."
        if len({training.settings.seed for training in trainings}) < len(trainings) and not mixed:
            yield f"Some runs in {name} share a seed, so its intervals are too narrow."
    steps = {group.name: group.steps for group in groups if group.steps is not None}
    runs = [training for group in groups for training in group.trainings]
    # Runs that had the same minutes had the same budget, whatever steps they made of it.
    is_one_budget = (
        len({(run.settings.steps, run.settings.minutes) for run in runs}) == 1
        and all(run.finished for run in runs)
        and all(group.trainings for group in groups if group.name in steps)
    )
    if steps and not is_one_budget and max(steps.values()) > 1.02 * min(steps.values()):
        had = ", ".join(f"{name} {mean:,}" for name, mean in steps.items())
        yield f"The budgets are unequal. The mean steps of a run are: {had}."
