"""Which game is played: the options that the user gives, and the rest from what they name."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from zwijn_agents._common.numbers import as_integer, read_integer
from zwijn_agents._players.base import SeededAgent
from zwijn_agents._players.loading import is_built_in, sb3_paths
from zwijn_agents._storage.checkpoints import POLICY_FILE, Checkpoint, read_checkpoint
from zwijn_agents._storage.files import read_path
from zwijn_agents._storage.records import Record
from zwijn_agents._storage.runs import MODEL_FILE
from zwijn_env import MINI_GAME, GameConfig, InputError
from zwijn_env._internal import as_scalar, check_boolean, make_config, options_of, shown

# What every command takes alike. Each has its own `players`, and only training has a reward.
GAME_OPTIONS = {f.name: f for f in fields(GameConfig) if f.name not in ("num_players", "reward")}


def named_games(sources: Iterable[object]) -> list[GameConfig]:
    """The game of the first run, checkpoint, position or record, at each of its table sizes.

    So does an agent that was loaded from a run. A built-in agent, any other live one and a position
    without options bring none.
    """
    for source in sources:
        if isinstance(source, Record):
            return [source.config]
        if isinstance(source, Mapping) and "game_options" in source:
            return [options_of(source)]
        if isinstance(source, SeededAgent) and source._games:
            return [*source._games]
        if checkpoint := checkpoint_of(source):
            return checkpoint.configs
    return []


def checkpoint_of(source: object) -> Checkpoint | None:
    """If it names a run, a folder of seeds or a checkpoint."""
    with contextlib.suppress(InputError):  # whatever loads it says what is wrong with it
        path, model = read_path("the agent", source), sb3_paths(str(source))[:1]
        if model and model[0].name == MODEL_FILE:  # as a run of algo sb3 has
            path = model[0].parent
        if not is_built_in(source):
            return read_checkpoint(min(path.glob(f"seed-*/{POLICY_FILE}"), default=path))
    return None


def choose_game(
    sources: Iterable[object],
    config: GameConfig | None = None,
    options: Mapping[str, Any] | None = None,
    players: int = GameConfig.num_players,
) -> GameConfig:
    """`config`, or else the game that the `sources` bring, with the `options` changed.

    `players` is the caller's default table. If that game lacks it, its smallest is taken.
    """
    if config is None:
        games = {game.num_players: game for game in named_games(sources)}
        config = games.get(players) or (games[min(games)] if games else GameConfig(players))
    return make_config(config, options or {})


def read_option(name: str, value: Any) -> Any:
    """A game's option, from a flag's text, a file or a keyword. `GameConfig` checks it."""
    option = GameConfig.__dataclass_fields__[name]
    if name == "deck":
        return read_deck(name, value)
    if option.type is int:
        return read_integer(name, value, *option.metadata["bounds"])
    return value.strip().lower() if isinstance(value, str) else as_scalar(value)


def read_deck(name: str, value: Any) -> Any:
    """Card counts as a mapping, from a flag's "boar=0,10=6". `GameConfig` checks them."""
    if not isinstance(value, str | Mapping):
        return value
    entries: Any = (
        value.items()
        if isinstance(value, Mapping)
        else [re.split("[=:]", entry) for entry in value.split(",")]
    )
    if any(len(entry) != 2 for entry in entries) or len(dict(entries)) < len(entries):
        raise InputError(f"{name} must name each card once, as boar=0,10=6, not {shown(value)}")
    return {card: as_integer(f"the count of {card}", count) for card, count in entries}


def spell_out_mini(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with the mini game's options in place of `mini=True`. Those given win."""
    settings = dict(given)
    if not check_boolean("mini", settings.pop("mini", False)):
        return settings
    mini = {name: getattr(MINI_GAME, name) for name in GAME_OPTIONS}
    deck = change_counts(mini["deck"], read_deck("deck", given.get("deck")))
    return {"players": MINI_GAME.num_players, **mini, **settings, "deck": deck}


def change_counts(deck: Mapping[Any, int], changes: Any) -> Any:
    if not isinstance(changes, Mapping):  # `GameConfig` refuses anything else
        return deck if changes is None else changes
    named = {str(as_scalar(card)).strip().lower() for card in changes}
    return {card: count for card, count in deck.items() if str(card) not in named} | dict(changes)


def changed_rules(config: GameConfig) -> str:
    """The flags that make this game of the standard one at its table. Empty for that itself."""
    standard, values = GameConfig(), config.to_dict()
    changed = [name for name in GAME_OPTIONS if getattr(config, name) != getattr(standard, name)]
    if all(getattr(config, name) == getattr(MINI_GAME, name) for name in GAME_OPTIONS):
        return "--mini"
    values["deck"] = ",".join(f"{card}={count}" for card, count in values["deck"].items())
    flags = (f"--{name.replace('_', '-')} {values[name]}" for name in changed)
    return " ".join(flag.removesuffix(" True") for flag in flags)
