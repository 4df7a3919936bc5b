"""The one language for moves and tables. Whatever a command prints as a move, `parse` reads."""

from zwijn_env.notation._describe import describe, rules
from zwijn_env.notation._reading import parse
from zwijn_env.notation._writing import name_move

__all__ = ["describe", "name_move", "parse", "rules"]
