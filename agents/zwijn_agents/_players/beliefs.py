"""How well imagined hands fit the way that their holders have played.

The factors say how much more often than by chance an opponent holds a card. They are rounded from
counts in a policy's self-play, at tables of two and of four.
"""

import numpy as np

from zwijn_env import layout
from zwijn_env._internal import MAX_PLAYERS, NUM_CARDS, NUM_VALUES, Array

# Players shed high pigs and farmers first, and keep the rest. In the order of `CARDS`.
_KEPT = np.array([1.25, 1.1, 1.1, 1.05, 1, 1.05, 1, 0.95, 0.75, 0.7, 0.55, 1.1, 1.05, 1.3])
_TURNS_TO_SHOW = 3  # a seat's turns before its hand has that look in full
# A pig on whose value the seat drew, by the strength of that memory in "drew_on".
_DREW_ON = np.array([1, 0.8, 0.8, 0.75, 0.7, 0.6, 0.5, 0.35, 0.22])


def log_plausibility(observation: Array, hands: Array) -> Array:
    """One number for each deal of `hands`, which holds counts by seat from the observer on."""
    turns = layout.read(observation, "turn")[0] / layout.read(observation, "seated").sum()
    weights = np.tile(np.log(_KEPT) * min(turns / _TURNS_TO_SHOW, 1), (MAX_PLAYERS, 1))
    drew_on = layout.read(observation, "drew_on").reshape(MAX_PLAYERS, NUM_VALUES)
    weights[:, :NUM_VALUES] += np.log(_DREW_ON[drew_on])
    fits: Array = hands.reshape(len(hands), MAX_PLAYERS * NUM_CARDS) @ weights.ravel()
    return fits
