"""What is compared: a folder of runs, one run or any agent, with what their files tell."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from zwijn_agents._evaluation.statistics import Band, mean_curve
from zwijn_agents._players.loading import AgentLike, is_built_in, lasting_name, name_of
from zwijn_agents._players.programs import command_of
from zwijn_agents._storage.checkpoints import POLICY_FILE, read_checkpoint
from zwijn_agents._storage.files import read_path, read_text
from zwijn_agents._storage.runs import (
    METRICS_FILE,
    SETTINGS_FILE,
    SUMMARY_FILE,
    has_seeds,
    read_metrics,
    runs_in,
)
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import GameConfig, InputError

GroupLike: TypeAlias = AgentLike | Sequence[AgentLike]

# These change no weight.
_IGNORED = (
    *("seed", "threads", "save_seconds", "keep_steps"),
    *("check_seconds", "check_steps", "check_matches", "check_against"),
)


class Run(NamedTuple):
    """How an agent was trained."""

    folder: Path
    settings: TrainSettings
    steps: int
    finished: bool


class Member(NamedTuple):
    """One agent of a group. A checkpoint has only `steps`, and any other agent neither."""

    agent: AgentLike
    steps: int | None = None
    run: Run | None = None


class Group(NamedTuple):
    name: str
    members: list[Member]
    unstarted: int
    """Its runs that have no policy yet."""
    missing: list[Path]
    """The runs that a folder of seeds lists, and has lost."""

    @property
    def runs(self) -> list[Run]:
        """Empty, unless all of its members are runs."""
        runs = [member.run for member in self.members if member.run]
        return runs if len(runs) == len(self.members) else []

    @property
    def steps(self) -> int | None:
        """The mean of its members, if all have steps."""
        steps = [member.steps for member in self.members if member.steps is not None]
        return sum(steps) // len(steps) if len(steps) == len(self.members) else None

    @property
    def unfinished(self) -> int:
        return self.unstarted + sum(not m.run.finished for m in self.members if m.run)


def find_groups(
    groups: Sequence[GroupLike] | Mapping[str, GroupLike], allow_unfinished: bool
) -> list[Group]:
    if isinstance(groups, Mapping):
        found = [_find_group(str(name), group) for name, group in groups.items()]
    elif isinstance(groups, Sequence) and not isinstance(groups, str):
        found = [_find_group(None, group) for group in groups]
    else:
        raise InputError(
            "groups must be a list, as ['runs/a', 'runs/b'], or a dict of them by name"
        )
    if not found:
        raise InputError("give at least one group to compare")
    names = [group.name for group in found]
    for group in found:
        if names.count(group.name) > 1:
            raise InputError(
                f"two groups are called {group.name!r}; name them with --names, or in a dict"
            )
        size = len(group.members) + group.unstarted
        if 0 < group.unfinished < size and not allow_unfinished:
            raise InputError(
                f"{group.name} mixes finished and unfinished runs: {group.unfinished} of its "
                f"{size} did not finish. Compare them as they are with --allow-unfinished (in "
                "Python, allow_unfinished=True), or finish them with zwijn train --resume"
            )
    return found


def _find_group(name: str | None, group: Any) -> Group:
    given = list(group) if isinstance(group, Sequence) and not isinstance(group, str) else [group]
    if not given:
        raise InputError("a group needs at least one run or agent")
    name = name_of(given[0]) if name is None else name
    members: dict[object, Member] = {}
    unstarted = set()
    for agent in (each for one in given for each in _runs_in(one) or [one]):
        path = _as_path(agent)
        if path and (path / SETTINGS_FILE).is_file() and not (path / POLICY_FILE).exists():
            unstarted.add(path.resolve())
        else:
            members.setdefault(*_read_member(agent))
    if not members:
        raise InputError(f"no run in {name} has started; go on with zwijn train --resume")
    folders = [path for path in map(_as_path, given) if path and has_seeds(path)]
    missing = [run for folder in folders for run in runs_in(folder).values() if not run.exists()]
    return Group(name, list(members.values()), len(unstarted), missing)


def _as_path(agent: AgentLike) -> Path | None:
    if not isinstance(agent, str | os.PathLike) or is_built_in(agent) or command_of(agent):
        return None
    return read_path("a group", agent)


def _is_run(folder: Path) -> bool:
    return (folder / POLICY_FILE).is_file() or (folder / SETTINGS_FILE).is_file()


def _runs_in(agent: AgentLike) -> list[Path]:
    """Of a folder that holds runs. They are sorted so that seed-10 follows seed-9."""
    folder = _as_path(agent)
    if not folder or not folder.is_dir() or (folder / POLICY_FILE).is_file():
        return []
    return sorted(filter(_is_run, folder.iterdir()), key=lambda run: (len(run.name), run.name))


def _read_member(agent: AgentLike) -> tuple[object, Member]:
    """With what tells it from the others. A run is its weights, wherever it was copied to."""
    if not (path := _as_path(agent)):
        return lasting_name(agent) if isinstance(agent, str) else id(agent), Member(agent)
    try:
        checkpoint = read_checkpoint(path)
    except InputError:  # another kind of agent, or one whose loading will say what is wrong
        return lasting_name(name_of(agent)), Member(agent)
    weights = b"".join(array.tobytes() for _, array in sorted(checkpoint.weights.items()))
    is_run = (path / SETTINGS_FILE).is_file() or (path / SUMMARY_FILE).is_file()
    run = _read_run(path, checkpoint.steps) if is_run else None
    return hashlib.sha256(weights).digest(), Member(agent, checkpoint.steps, run)


def _read_run(folder: Path, steps: int) -> Run:
    if not (folder / SETTINGS_FILE).is_file():
        raise InputError(
            f"{folder} has lost its {SETTINGS_FILE}; to compare its policy as an agent by itself, "
            f"name {folder / POLICY_FILE}"
        )
    settings = TrainSettings.from_toml(folder / SETTINGS_FILE)
    if settings.steps and not settings.minutes:  # the budget may have grown since the last save
        return Run(folder, settings, steps, steps >= settings.steps)
    try:
        finished = json.loads(read_text(folder / SUMMARY_FILE))["finished"] is True
    except (ValueError, LookupError, TypeError):
        finished = False
    return Run(folder, settings, steps, finished)


class Curve(NamedTuple):
    """A group's learning curve. It comes from the runs' own checks, so it costs no matches."""

    against: str
    config: GameConfig
    band: Band


def read_curve(group: Group) -> Curve | None:
    """None if the group made no checks. An `InputError` says why there should be a curve."""
    if not any(run.settings.check_matches for run in group.runs):
        return None
    (against, config), *others = {
        (str(run.settings.check_against), replace(run.settings.tables[0], reward="win"))
        for run in group.runs
    }
    if others:
        raise InputError("its runs were checked against different opponents, or in different games")
    band = mean_curve(list(map(_read_checks, group.runs)))
    if band is None:
        raise InputError("its runs were not checked over the same steps")
    return Curve(against, config, band)


def _read_checks(run: Run) -> Band:
    columns = "steps", "win_rate", "win_rate_low", "win_rate_high"
    checks = [
        [row.get(column, row["win_rate"]) for column in columns]
        for row in read_metrics(run.folder)
        if "win_rate" in row and row["steps"] <= run.steps
    ]
    if not checks:
        raise InputError(f"{run.folder / METRICS_FILE} holds no win rate")
    return Band(*np.transpose(checks))


def differing_settings(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each setting that is not the same in all, with its values."""
    data = [run.settings.to_dict() for run in runs]
    values = {name: [each[name] for each in data] for name in (data[0] if data else ())}
    return {
        name: found
        for name, found in values.items()
        if name not in _IGNORED and any(value != found[0] for value in found)
    }


def find_caveats(groups: Sequence[Group]) -> Iterator[str]:
    """What a reader of the comparison must be told."""
    for group in groups:
        name, runs = group.name, group.runs
        if len(group.members) == 1 and group.steps is not None:
            yield (
                f"{name} is one seed, so its intervals leave out the luck of training. "
                "Train several with --seeds 0-4."
            )
        if group.unfinished:
            size = len(group.members) + group.unstarted
            yield f"{group.unfinished} of the {size} runs in {name} did not finish."
        if group.unstarted:
            yield f"{group.unstarted} of the seeds in {name} have not started, and are left out."
        if group.missing:
            yield f"{name} has lost {', '.join(run.name for run in group.missing)}."
        if mixed := differing_settings(runs):
            yield f"The runs in {name} differ in more than their seed: {', '.join(mixed)}."
        elif len({run.settings.seed for run in runs}) < len(runs):
            yield f"Some runs in {name} share a seed, so its intervals are too narrow."
    steps = {group.name: group.steps for group in groups if group.steps is not None}
    runs = [run for group in groups for run in group.runs]
    # Runs that had the same minutes had the same budget, whatever steps they made of it.
    is_one_budget = (
        len({(run.settings.steps, run.settings.minutes) for run in runs}) == 1
        and all(run.finished for run in runs)
        and all(group.runs for group in groups if group.name in steps)
    )
    if steps and not is_one_budget and max(steps.values()) > 1.02 * min(steps.values()):
        had = ", ".join(f"{name} {mean:,}" for name, mean in steps.items())
        yield f"The budgets are unequal. The mean steps of a run are: {had}."
