"""Importing this registers "zwijntjeskermis" and "zwijntjeskermis_mini" with OpenSpiel."""

try:
    import pyspiel as _pyspiel
except ModuleNotFoundError as error:
    if error.name != "pyspiel":
        raise
    raise ModuleNotFoundError(
        "this needs OpenSpiel: pip install open-spiel", name=error.name
    ) from None

from zwijn_env import GameConfig as _GameConfig
from zwijn_env.openspiel import _parameters
from zwijn_env.openspiel._explicit import ExplicitState
from zwijn_env.openspiel._gambit import GameTree
from zwijn_env.openspiel._game import MiniGame, ZwijnGame, ZwijnState

__all__ = ["ExplicitState", "GameTree", "MiniGame", "ZwijnGame", "ZwijnState"]

_pyspiel.register_game(_parameters.game_type(_parameters.Parameters(_GameConfig())), ZwijnGame)
_pyspiel.register_game(_parameters.game_type(_parameters.MINI, is_mini=True), MiniGame)
