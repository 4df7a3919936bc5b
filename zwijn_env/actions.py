"""The 276 actions as ids, as typed moves and as words.

`NUM_ACTIONS` is 276, and `DRAW` is the id of the draw, 0.
"""

from zwijn_env._core.moves import (
    DRAW,
    NUM_ACTIONS,
    Kind,
    Move,
    decode,
    encode,
    spoken_sum,
    to_words,
)
from zwijn_env.notation._reading import from_words

__all__ = [
    "DRAW",
    "NUM_ACTIONS",
    "Kind",
    "Move",
    "decode",
    "encode",
    "from_words",
    "spoken_sum",
    "to_words",
]
