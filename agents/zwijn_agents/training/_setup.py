"""What makes a run's folder whole: its settings, fixed for good, and the weights that they name.

A folder with only those is a run that has not started. Nothing here imports torch unless a
class of the user's own is named.
"""

import contextlib
import os
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from operator import lt, ne
from pathlib import Path
from typing import Any

import tomli_w

from zwijn_agents._players.loading import is_built_in, lasting_name, sb3_files, sb3_name
from zwijn_agents._players.workers import Code, pack_code
from zwijn_agents._storage import runs
from zwijn_agents._storage.checkpoints import (
    MATCH_CRITIC,
    POLICY_FILE,
    RECURRENT,
    ROUND_CRITIC,
    Checkpoint,
    read_checkpoint,
)
from zwijn_agents._storage.files import read_text, write_atomically
from zwijn_agents._weights import find_checkpoint
from zwijn_agents.training._settings import (
    CLASSES,
    WIDTHS,
    TrainSettings,
    by_our_names,
    read_options,
    upgrade,
)
from zwijn_env import InputError
from zwijn_env._internal import check_memory

_SB3_FILES = ("model.zip", "statistics.pkl")

# A resume may change these: they say how long and where a run goes on, and not what it is.
_FREE = (
    *("minutes", "steps", "device", "threads", "precision"),
    *("save_seconds", "check_seconds", "check_steps", "check_matches", "keep_steps"),
)
# Rounded down from measurements, so that a run that fits is not refused.
_BYTES_PER_GAME, _BYTES_PER_STEP, _BYTES_PER_WEIGHT = 8_000, 2_500, 12


def settle(settings: TrainSettings) -> TrainSettings:
    """The settings with nothing left that a later release, an edit or another folder can change."""
    settings = settings._renaming(lasting_name)
    if settings.init:
        settings = _with_networks_of(read_init(settings), settings)
    is_default = settings.critic == MATCH_CRITIC and "critic" not in settings.model_fields_set
    if is_default and not _has_the_win_reward(settings):
        settings = settings.replace(critic=ROUND_CRITIC)
    for part in (
        part for part in CLASSES if not settings._is_ours(part) and settings.algo != "sb3"
    ):
        from zwijn_agents.networks._loading import complete_options, find_class

        kind = find_class(getattr(settings, part), _base_of(part))
        options = complete_options(kind, settings._options_of(part))
        settings = settings.replace(**{f"{part}_options": options})
    _check_memory(settings)
    return settings


def _base_of(part: str) -> Any:
    from zwijn_agents.networks import Critic, Policy
    from zwijn_agents.training._ppo import PPO

    return {"algo": PPO, "policy": Policy, "critic": Critic}[part]


def _has_the_win_reward(settings: TrainSettings) -> bool:
    if settings._is_ours("algo"):
        return settings._aims_at_the_match
    from zwijn_agents.networks._loading import find_class

    ppo = _base_of("algo")
    return settings._aims_at_the_match and find_class(settings.algo, ppo).rewards is ppo.rewards


def read_init(settings: TrainSettings) -> Checkpoint:
    assert settings.init
    return read_checkpoint(find_checkpoint(own_copy(settings, settings.init)))


def _with_networks_of(start: Checkpoint, settings: TrainSettings) -> TrainSettings:
    """A checkpoint's policy, critic and widths, where the settings name none."""
    changes: dict[str, Any] = {}
    for part in ("policy", "critic"):
        (name, options, _), chosen = start.class_of(part), getattr(settings, part)
        if part == "critic" and not chosen and name == MATCH_CRITIC:
            chosen = name if _has_the_win_reward(settings) else ROUND_CRITIC
        elif not chosen and name not in CLASSES[part]:
            from zwijn_agents.networks._loading import load_network

            # As a class, since a name in a checkpoint must never cause an import.
            chosen = type(load_network(start, part, f"init {settings.init}"))
        changes[part] = chosen = chosen or name
        if getattr(chosen, "_architecture", chosen) != name:
            continue
        if name not in CLASSES[part]:
            changes[f"{part}_options"] = options | (getattr(settings, f"{part}_options") or {})
            continue
        sizes = {"critic_layers": options.get("layers")} if part == "critic" else options
        changes |= {key: sizes[key] for key in sizes.keys() & WIDTHS if sizes[key]}
        changes |= {"reads_rules": True} if options.get("reads_rules") else {}
    for name in settings.model_fields_set & changes.keys() & set(WIDTHS):
        asked, widths = getattr(settings, name), changes.pop(name)
        is_recurrent = (name, changes["policy"]) == ("layers", RECURRENT)
        if len(asked) != len(widths) or any(map(ne if is_recurrent else lt, asked, widths)):
            advice = "leave that setting out" + ", or widen them" * (not is_recurrent)
            raise InputError(f"init {settings.init} has {name} {widths}; {advice}")
    return settings.replace(**changes)


def _check_memory(settings: TrainSettings) -> None:
    rollout = settings.games * (_BYTES_PER_GAME + settings.rollout_steps * _BYTES_PER_STEP)
    weights = sum(a * b for name in WIDTHS for a, b in pairwise(getattr(settings, name)))
    snapshots = settings.pool_size if settings.pool_share or settings.algo == "sb3" else 0
    networks = weights * _BYTES_PER_WEIGHT * (4 + snapshots)  # with an average and two moments
    cause = "games and rollout_steps" if rollout > networks else "layer widths and pool_size"
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    check_memory(f"a run with these {cause}", ranks * (rollout + networks))


def own_copy(settings: TrainSettings, name: str) -> str:
    """An agent as the run that these settings came from has kept it, or else as it is named."""
    copy = settings._folder and _copy_in(runs.copy_folder(settings._folder, name))
    return copy or name


def code_of(settings: TrainSettings) -> Code | None:
    """All of the user's that the run needs, for another process."""
    agents = [own_copy(settings, name) for name in settings._agents]
    return pack_code(
        [*(str(settings.to_dict()[part]) for part in CLASSES), *agents], settings._classes
    )


def _copy_in(folder: Path) -> str | None:
    if (folder / _SB3_FILES[0]).exists():
        return sb3_name(folder / name for name in _SB3_FILES if (folder / name).exists())
    return str(folder / POLICY_FILE) if (folder / POLICY_FILE).exists() else None


def _files_of(agent: str) -> dict[str, Path]:
    """By the names of their copies. The file that makes a copy count comes last."""
    with contextlib.suppress(InputError):  # whatever loads it says what is wrong with it
        if files := sb3_files(agent):
            return dict(reversed(list(zip(_SB3_FILES, files, strict=False))))
        if not is_built_in(agent):
            read_checkpoint(path := find_checkpoint(agent))
            return {POLICY_FILE: path / POLICY_FILE if path.is_dir() else path}
    return {}


def write_run(folder: Path, settings: TrainSettings) -> None:
    """Store the settings, and copy the weights that they name."""
    file = folder / runs.SETTINGS_FILE
    if not file.exists() or TrainSettings.from_toml(file).to_dict() != settings.to_dict():
        if file.exists() and (text := read_text(file)) != tomli_w.dumps(tomllib.loads(text)):
            runs.set_aside(file, "has changes of yours, and must now hold other settings")
        write_atomically(file, settings.to_toml().encode(errors="surrogateescape"))
    has_started = (folder / runs.TRAINER_FILE).exists()
    for name in settings._agents:
        is_spent = has_started and name not in (*settings._opponents, settings.check_against)
        if not is_spent and not _copy_in(copies := runs.copy_folder(folder, name)):
            for file_name, source in _files_of(own_copy(settings, name)).items():
                write_atomically(copies / file_name, source.read_bytes())


def read_run(
    folder: Path, changes: Mapping[str, Any]
) -> tuple[TrainSettings, runs.TrainerState | None]:
    """The settings to go on with, and the last checkpoint if there is one."""
    file, changes = folder / runs.SETTINGS_FILE, by_our_names(changes)
    if changes.get("out") is not None:
        raise InputError(f"a resumed run keeps its out, which is {folder}")
    saved, stored = runs.load_trainer_state(folder), TrainSettings.from_toml(file)
    for name in (f"{part}_options" for part in CLASSES):
        if changes.get(name):  # the stored ones have the class's defaults too
            changes[name] = (getattr(stored, name) or {}) | (
                read_options(name, changes[name]) or {}
            )
    kept = {"preset": stored.preset}  # whatever the new budget would choose
    asked = TrainSettings.from_toml(file, **kept | changes)
    before, now = (each._renaming(lasting_name).to_dict() for each in (stored, asked))
    if changed := _changed(before, now):
        raise InputError(
            f"a resumed run keeps its {changed}; only {', '.join(_FREE)} may change. "
            f"For other settings, start a new run with --init {folder}"
        )
    settings = asked._with(
        **{name: getattr(stored, name) for name in ("init", "opponent", "check_against")}
    )
    if saved:
        _check_against_checkpoint(folder, stored.to_dict(), settings, saved)
    _check_memory(settings)
    return settings, saved


def _changed(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    differing = (name for name in before if before[name] != now.get(name, before[name]))
    return next((name for name in differing if name not in _FREE), None)


def _check_against_checkpoint(
    folder: Path, in_file: Mapping[str, Any], settings: TrainSettings, saved: runs.TrainerState
) -> None:
    trained = upgrade(saved.settings) if saved.settings else in_file
    if name := _changed(trained, in_file):
        raise InputError(
            f"{folder / runs.SETTINGS_FILE} has {name} = {in_file[name]}, and the run trained "
            f"with {trained[name]}. Put that back, or start a new run with --init {folder}"
        )
    budget = settings.steps, settings.minutes
    if budget != (trained["steps"], trained["minutes"]) and saved.progress.share_of(*budget) >= 1:
        raise InputError(
            f"minutes and steps are a run's total, and {folder} has already had "
            f"{saved.progress.seconds / 60:.3g} minutes and {saved.progress.steps:,} steps; "
            "give more than that"
        )
