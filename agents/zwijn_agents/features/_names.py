"""A name for each column of the features."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from zwijn_agents.features._policy import MOVE, OPPONENT, OWN, ROLES
from zwijn_env import CARDS
from zwijn_env._internal import MAX_PLAYERS, MIN_PLAYERS, NUM_VALUES
from zwijn_env.actions import Kind


def _columns(record: np.dtype[np.void], labels: Mapping[str, Sequence[object]]) -> Iterator[str]:
    """A field of several columns has one label for each."""
    for name in record.names or ():
        yield from (f"{name}_{label}" for label in labels[name]) if name in labels else [name]


_OWN_LABELS: Mapping[str, Sequence[object]] = {
    "hand": CARDS,
    "unseen_specials": CARDS[NUM_VALUES:],
    "seats": range(MIN_PLAYERS, MAX_PLAYERS + 1),
    "rounds_left": range(3),
}
_MOVE_LABELS: Mapping[str, Sequence[object]] = {
    "kind": [kind for kind in Kind if kind != Kind.GRUNT],
    "top": CARDS[:NUM_VALUES],
    "hand": CARDS,
    "few": range(5),
}

SITUATION_NAMES = (
    *_columns(OWN, _OWN_LABELS),
    *(f"{role}_{name}" for role in ROLES for name in _columns(OPPONENT, {"few": (1, 2, 4)})),
)
MOVE_NAMES = tuple(_columns(MOVE, _MOVE_LABELS))
