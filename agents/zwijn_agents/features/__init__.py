"""What the built-in networks read, as NumPy arrays.

`SITUATION_NAMES` and `MOVE_NAMES` name the move scorer's columns, `RACE_SITUATION_NAMES` and
`RACE_MOVE_NAMES` the race scorer's, and `RULE_NAMES` those of the rules, as
docs/reference/features.md explains them.
"""

from zwijn_agents.features._decisions import Features, describe
from zwijn_agents.features._policy import MOVE_NAMES, SITUATION_NAMES
from zwijn_agents.features._race_policy import RACE_MOVE_NAMES, RACE_SITUATION_NAMES
from zwijn_agents.features._rules import RULE_NAMES, encode_rules

__all__ = [
    "MOVE_NAMES",
    "RACE_MOVE_NAMES",
    "RACE_SITUATION_NAMES",
    "RULE_NAMES",
    "SITUATION_NAMES",
    "Features",
    "describe",
    "encode_rules",
]
