"""What a resumed run may change, and what it must keep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zwijn_agents._players.loading import lasting_name
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._runs.folder import SETTINGS_FILE, TrainerState
from zwijn_agents._storage.checkpoints import POLICY_FILE, read_checkpoint
from zwijn_agents._storage.files import read_path
from zwijn_agents._training.game_settings import STANDARD_RULES
from zwijn_agents.training._settings import SETTING_NAMES, TrainSettings
from zwijn_env import InputError

# These change how long and where a run goes on, and not what it is.
_FREE = (
    *("minutes", "steps", "device", "threads", "precision"),
    *("save_seconds", "check_seconds", "check_steps", "check_matches", "keep_steps"),
)
_FROM_INIT = (
    "policy",
    "policy_options",
    "situation_layers",
    "move_layers",
    "critic",
    "critic_layers",
    "layers",
)


def read_run(folder: Path, changes: Mapping[str, Any]) -> tuple[TrainSettings, TrainerState | None]:
    """The settings to go on with, and the last checkpoint if there is one."""
    file, saved = folder / SETTINGS_FILE, run_folder.load_trainer_state(folder)
    agents = {n: lasting_name(changes[n]) for n in ("opponent", "check_against") if changes.get(n)}
    in_file = TrainSettings.from_toml(file)
    settings = TrainSettings.from_toml(file, **{**changes, **agents})
    before, now = in_file.to_dict(), settings.to_dict()
    if changes.get("out") is not None:
        raise InputError(f"a resumed run keeps its out, which is {folder}")
    for name in SETTING_NAMES:
        if name not in _FREE and before.get(name) != now.get(name):
            raise InputError(
                f"a resumed run keeps its {name}; only {', '.join(_FREE)} may change. "
                f"For other settings, start a new run with --init {folder}"
            )
    if saved:
        _check_not_edited(folder, before, saved)
        _check_budget(folder, settings, saved.settings or before, saved)
    return settings, saved


def _check_not_edited(folder: Path, in_file: Mapping[str, Any], saved: TrainerState) -> None:
    trained_with = STANDARD_RULES | (saved.settings or _shown_by_files(folder, saved))
    for name, value in trained_with.items():
        if name not in _FREE and in_file.get(name, value) != value:
            raise InputError(
                f"{folder / SETTINGS_FILE} has {name} = {in_file[name]}, and the run trained with "
                f"{value}. Put that back, or start a new run with --init {folder}"
            )


def _shown_by_files(folder: Path, saved: TrainerState) -> dict[str, Any]:
    """The first release stored no copy of the settings, but its files show these."""
    keys, positions = saved.tensors.keys(), saved.ranks[0]["positions"]
    shown: dict[str, Any] = {"algo": "sb3" if any(k.startswith("model.") for k in keys) else "ppo"}
    shown["games"] = len(positions) if shown["algo"] == "sb3" else sum(map(len, positions))
    if "optimiser.0.step" in keys:
        shown["optimiser"] = "adam" if "optimiser.0.exp_avg" in keys else "soap"
    if (folder / POLICY_FILE).exists():
        policy = read_checkpoint(folder)
        shown |= policy.options | policy.configs[0].to_dict()
        shown |= {"players": [config.num_players for config in policy.configs]}
        shown["deck"] = shown["deck"] or None
        if policy.critic_options:
            shown["critic_layers"] = policy.critic_options["layers"]
    return shown


def _check_budget(
    folder: Path, settings: TrainSettings, before: Mapping[str, Any], saved: TrainerState
) -> None:
    is_new = (settings.minutes, settings.steps) != (before["minutes"], before["steps"])
    if is_new and saved.progress.share_done(settings) >= 1:
        raise InputError(
            f"minutes and steps are a run's total, and {folder} has already had "
            f"{saved.progress.seconds / 60:.3g} minutes and {saved.progress.steps:,} steps; "
            "give more than that"
        )


def earlier_attempt(settings: TrainSettings) -> Path | None:
    """The folder that this job had before torchrun restarted it: one with the same settings."""
    if settings.out is not None:
        folders = [read_path("out", settings.out)]
    else:
        folders = sorted(run_folder.UNNAMED_RUNS.glob("[0-9]*"))[-1:]
    wanted = settings.to_dict()
    names = [name for name in wanted if not (settings.init and name in _FROM_INIT)]
    for folder in folders:
        if (folder / SETTINGS_FILE).is_file():
            found = TrainSettings.from_toml(folder / SETTINGS_FILE).to_dict()
            if all(found.get(name) == wanted[name] for name in names):
                return folder
    return None
