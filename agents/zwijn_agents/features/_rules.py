"""The rules as a network's input, since no observation shows them.

Each column is zero in the standard game. Checkpoints depend on every number here.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from zwijn_agents.features._facts import read_only
from zwijn_env import CARDS, GameConfig
from zwijn_env._internal import MAX_DUNG, Array, inlined

RULE_NAMES = (
    *("hand_size", "lucky_alone_any", "farmer_passes", "boar_pig_match", "three_dung_score"),
    *(f"deck_{card}" for card in CARDS),
)
_THREE_DUNG, _POINTS_UNIT = RULE_NAMES.index("three_dung_score"), 64
_BONUS = 75  # three heaps score -30, and not 3 * 15


def encode_rules(config: GameConfig) -> NDArray[np.float32]:
    """A game's row of `inputs.rules`, which is read-only."""
    return _encode(config)


@functools.lru_cache(2**14)
def _encode(config: GameConfig) -> NDArray[np.float32]:
    standard = GameConfig()
    columns = [
        (config.hand_size - standard.hand_size) / 4,
        config.lucky_alone == "any",
        config.farmer_passes,
        config.boar_pig == "match",
        (config.three_dung_score - standard.three_dung_score) / _POINTS_UNIT,
        *np.subtract(config.card_counts, standard.card_counts) / 8,
    ]
    return read_only(np.array(columns, np.float32))


STANDARD_RULES = encode_rules(GameConfig())


@inlined
def lost_bonus(rules: Array) -> int:
    """The points that three dung heaps score more than in the standard game."""
    return int(rules[_THREE_DUNG] * _POINTS_UNIT)


@inlined
def bonus_share(lost: int) -> float:
    """The share of the standard game's bonus that is left."""
    return 1 - lost / _BONUS


@inlined
def surcharge(heaps: int, lost: int) -> int:
    """What a hand with so many heaps scores more than in the standard game."""
    return lost * (heaps == MAX_DUNG)
