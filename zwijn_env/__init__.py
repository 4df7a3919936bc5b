"""The card game Zwijntjeskermis, as a PettingZoo environment and as a compiled batch.

- A `Card` is a pig's value from 1 to 10, or "farmer", "boar", "lucky" or "dung".
- `CARDS` lists the 14 cards in that order, and `PENALTIES` has their penalty points.
- `MINI_GAME` is the `GameConfig` of a game that is small enough to solve exactly.
- `ENV_VERSION` is the environment's version, 0.
"""

import pettingzoo as _pettingzoo

from zwijn_env import actions, layout, notation, zwijn_v0
from zwijn_env._batch import BatchEnv, Snapshot
from zwijn_env._cards import CARDS, PENALTIES, Card
from zwijn_env._checks import IllegalActionError, InputError
from zwijn_env._config import ENV_VERSION, MINI_GAME, GameConfig
from zwijn_env._core.games import RoundResults, Step
from zwijn_env._position import rebuild, redeal
from zwijn_env._view import LatestMove, View

__all__ = [
    "CARDS",
    "ENV_VERSION",
    "MINI_GAME",
    "PENALTIES",
    "BatchEnv",
    "Card",
    "GameConfig",
    "IllegalActionError",
    "InputError",
    "LatestMove",
    "RoundResults",
    "Snapshot",
    "Step",
    "View",
    "actions",
    "layout",
    "notation",
    "rebuild",
    "redeal",
    "zwijn_v0",
]

if hasattr(_pettingzoo, "register"):  # since PettingZoo 1.27
    _pettingzoo.register("aec", "zwijn/zwijn_v0", entry_point="zwijn_env.zwijn_v0:env")
