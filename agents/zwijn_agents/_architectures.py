"""The built-in networks' names and default sizes, for the code that must not import torch."""

from collections.abc import Mapping
from typing import Any

MOVE_SCORER, RACE_SCORER = SCORERS = "move-scorer", "race-scorer"
PERCEPTRON, RECURRENT = "perceptron", "recurrent"
ROUND_CRITIC, MATCH_CRITIC = "round", "match"
SITUATION_LAYERS, MOVE_LAYERS, LAYERS = (64,), (64,), (128, 128)

# The settings that size each, which are also the keywords of its class.
BUILT_IN: Mapping[Any, tuple[str, ...]] = {
    MOVE_SCORER: ("situation_layers", "move_layers"),
    RACE_SCORER: ("situation_layers", "move_layers"),
    PERCEPTRON: ("layers",),
    RECURRENT: ("layers",),
}
