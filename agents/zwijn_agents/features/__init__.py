"""What the move scorer reads, as NumPy arrays. docs/features.md says what each column means."""

from zwijn_agents.features._decisions import Features, describe
from zwijn_agents.features._names import MOVE_NAMES, SITUATION_NAMES

__all__ = ["MOVE_NAMES", "SITUATION_NAMES", "Features", "describe"]
