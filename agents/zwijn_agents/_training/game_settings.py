"""The game's options among the settings, and `mini`, which stands for a set of them."""

from collections.abc import Mapping
from typing import Any

from zwijn_agents._training.readers import read_deck
from zwijn_env import MINI_GAME, GameConfig
from zwijn_env._internal import HOUSE_RULES, OPTIONS, as_scalar, check_boolean

# What every command takes alike. Each has its own `players`, and only training has a reward.
GAME_OPTIONS = tuple(name for name in OPTIONS if name not in ("num_players", "reward"))
STANDARD_RULES = {name: getattr(GameConfig, name) for name in HOUSE_RULES}


def omit_standard_rules(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For writing: a standard game's files name no house rule, so every release reads them."""
    return {name: v for name, v in settings.items() if (name, v) not in STANDARD_RULES.items()}


def spell_out_mini(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with the mini game's options in place of `mini=True`. Those given win."""
    if not check_boolean("mini", given.get("mini", False)):
        return dict(given)
    mini = {name: getattr(MINI_GAME, name) for name in GAME_OPTIONS}
    settings = {"players": MINI_GAME.num_players, **mini, **given}
    del settings["mini"]
    return settings | {"deck": _change_counts(mini["deck"], read_deck("deck", given.get("deck")))}


def _change_counts(deck: Mapping[Any, int], changes: Any) -> Any:
    if not isinstance(changes, Mapping):  # `GameConfig` refuses anything else
        return deck if changes is None else changes
    named = {str(as_scalar(card)).strip().lower() for card in changes}
    return {card: count for card, count in deck.items() if str(card) not in named} | dict(changes)
