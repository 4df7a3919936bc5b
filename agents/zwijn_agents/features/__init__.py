"""What the move scorer reads, as NumPy arrays.

`SITUATION_NAMES` and `MOVE_NAMES` name the columns, which docs/reference/features.md explains.
"""

from zwijn_agents.features._decisions import Features, describe
from zwijn_agents.features._policy import MOVE_NAMES, SITUATION_NAMES

__all__ = ["MOVE_NAMES", "SITUATION_NAMES", "Features", "describe"]
