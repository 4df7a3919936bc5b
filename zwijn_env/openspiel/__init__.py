"""Importing this registers the game with OpenSpiel: `pyspiel.load_game("zwijntjeskermis")`."""

try:
    import pyspiel as _pyspiel
except ModuleNotFoundError as error:
    if error.name != "pyspiel":
        raise
    raise ModuleNotFoundError(
        "zwijn_env.openspiel needs OpenSpiel, which is an extra: "
        "pip install 'zwijntjeskermis[openspiel]'",
        name=error.name,
    ) from None

from zwijn_env.openspiel._game import ZwijnGame, ZwijnState
from zwijn_env.openspiel._parameters import game_type as _game_type

__all__ = ["ZwijnGame", "ZwijnState"]

_pyspiel.register_game(_game_type(), ZwijnGame)
