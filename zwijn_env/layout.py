"""The names of the observation's slices: `observation[layout.SLICES["hand"]]`.

docs/reference/observation.md says what each slice holds.

- `SLICES` and `DIVISORS` give each slice's place, and the divisor of its numbers, by name.
- `MOVE_SLICES` gives the places within one seat's part of "latest_moves".
- `TABLE` and `MEMORY` slice out the observation's two parts.
- `OBSERVATION_SIZE` is 260, and `STATE_SIZE` is 350.
"""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
from gymnasium.spaces import Box

from zwijn_env._checks import InputError, check_keys
from zwijn_env._core import layout as _core
from zwijn_env._core.layout import OBSERVATION_SIZE, STATE_SIZE

__all__ = [
    "DIVISORS",
    "MEMORY",
    "MOVE_SLICES",
    "OBSERVATION_SIZE",
    "SLICES",
    "STATE_SIZE",
    "TABLE",
    "observation_space",
    "read",
    "state_space",
]

TABLE = slice(0, _core.TABLE_SIZE)
MEMORY = slice(_core.TABLE_SIZE, OBSERVATION_SIZE)

SLICES: Mapping[str, slice] = MappingProxyType(
    {name: slice(field.start, field.stop) for name, field in _core.FIELDS.items()}
)
MOVE_SLICES: Mapping[str, slice] = MappingProxyType(
    {name: slice(field.start, field.stop) for name, field in _core.MOVE_FIELDS.items()}
)
DIVISORS: Mapping[str, int] = MappingProxyType(
    {name: field.divisor for name, field in _core.FIELDS.items()}
)

_FACTORS = {
    **DIVISORS,
    "latest_moves": np.resize(
        [f.divisor for f in _core.MOVE_FIELDS.values() for _ in range(f.start, f.stop)],
        _core.LATEST_MOVES.stop - _core.LATEST_MOVES.start,
    ),
}


def read(observation: np.typing.ArrayLike, name: str) -> np.typing.NDArray[np.int64]:
    """One slice of an observation, or of a batch of them, as the whole numbers it stands for."""
    check_keys("slice", [name], SLICES)
    vectors, part = np.asarray(observation), SLICES[name]
    if vectors.ndim == 0 or vectors.shape[-1] < part.stop:
        source = "a state" if part.stop > OBSERVATION_SIZE else "an observation's plain vector"
        raise InputError(f"{name!r} is read from {source}, not from the shape {vectors.shape}")
    numbers: np.typing.NDArray[np.float64] = np.rint(vectors[..., part] * _FACTORS[name])
    return numbers.astype(np.int64)


def observation_space() -> Box:
    """The space of the plain observation vector, which is the same for every option."""
    low, high = _core.BOUNDS[:, :OBSERVATION_SIZE]
    return Box(low, high, dtype=np.float32)


def state_space() -> Box:
    """The space of `state()`."""
    low, high = _core.BOUNDS
    return Box(low, high, dtype=np.float32)
