"""Importing this registers "zwijntjeskermis" and "zwijntjeskermis_mini" with OpenSpiel."""

try:
    import pyspiel as _pyspiel
except ModuleNotFoundError as error:
    if error.name != "pyspiel":
        raise
    raise ModuleNotFoundError(
        "this needs OpenSpiel: pip install open-spiel", name=error.name
    ) from None

from zwijn_env._config import MINI_GAME, GameConfig
from zwijn_env.openspiel._gambit import GameTree, TreeLoader
from zwijn_env.openspiel._game import (
    MINI_NAME,
    TREE_NAME,
    ExplicitState,
    MiniGame,
    Parameters,
    ZwijnGame,
    ZwijnState,
    game_type,
)

__all__ = ["ExplicitState", "GameTree", "MiniGame", "ZwijnGame", "ZwijnState"]

_pyspiel.register_game(game_type(Parameters(GameConfig())), ZwijnGame)
_pyspiel.register_game(game_type(Parameters(MINI_GAME), MINI_NAME), MiniGame)
_pyspiel.register_game(game_type(Parameters(MINI_GAME), TREE_NAME), TreeLoader)
