"""Telling a user that a checkpoint is untrained, or was trained on another game."""

import warnings
from collections.abc import Iterable
from typing import Any

from zwijn_agents._checkpoints import Checkpoint
from zwijn_env import MINI_GAME, GameConfig
from zwijn_env._internal import OPTIONS

# The grunt is not the network's to choose, and the reward changes nothing on the table.
_LEARNED = [option for option in OPTIONS if option not in ("grunt", "reward")]


class UnpreparedWarning(UserWarning):
    """A policy may play worse than its name suggests."""


def warn_if_unprepared(checkpoint: Checkpoint, name: str, config: GameConfig | None) -> None:
    """If it is untrained, or never saw the rules of `config`."""
    if not checkpoint.steps:
        message = f"{name} was saved before its run's first update: it has 0 steps"
        warnings.warn(message, UnpreparedWarning, stacklevel=3)
    if config and (unfamiliar := unfamiliar_options(checkpoint, config)):
        asked = ", ".join(f"{option}={_value(config, option)}" for option in unfamiliar)
        warnings.warn(
            f"{name} never trained with {asked}: it keeps to the rules, but may choose worse. "
            f"Its own game has {as_flags(checkpoint.configs[0], unfamiliar)}",
            UnpreparedWarning,
            stacklevel=3,
        )


def unfamiliar_options(checkpoint: Checkpoint, config: GameConfig) -> list[str]:
    return [
        option
        for option in _LEARNED
        if all(getattr(known, option) != getattr(config, option) for known in checkpoint.configs)
    ]


def changed_rules(config: GameConfig) -> str:
    """The flags that make this game of the standard one at its table. Empty for that itself."""
    standard = GameConfig(config.num_players, reward=config.reward)
    return as_flags(config, [o for o in OPTIONS if getattr(config, o) != getattr(standard, o)])


def as_flags(config: GameConfig, options: Iterable[str]) -> str:
    """The flags that give those options the values of `config`."""
    if all(getattr(config, option) == getattr(MINI_GAME, option) for option in _LEARNED):
        return "--mini"
    flags = [_as_flag(option, _value(config, option)) for option in options]
    given = " ".join(filter(None, flags))
    return given if all(flags) else " and ".join(filter(None, [given, "the standard deck"]))


def _value(config: GameConfig, option: str) -> Any:
    """A deck by the counts that are not standard."""
    return config.to_dict().get(option, getattr(config, option))


def _as_flag(option: str, value: Any) -> str:
    if option == "deck":
        counts = ",".join(f"{card}={count}" for card, count in value.items())
        return f"--deck {counts}" if counts else ""
    name = option.removeprefix("num_").replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name} {value}"
