"""The game's options among the settings, and `mini`, which stands for a set of them."""

from collections.abc import Mapping
from typing import Any

from zwijn_env import GameConfig
from zwijn_env._internal import HOUSE_RULES

STANDARD_RULES = {name: getattr(GameConfig, name) for name in HOUSE_RULES}


def omit_standard_rules(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For writing: a standard game's files name no house rule, so every release reads them."""
    return {name: v for name, v in settings.items() if (name, v) not in STANDARD_RULES.items()}
