"""A seat's observation, as OpenSpiel's tensor and string."""

from typing import Any

import numpy as np
import pyspiel

from zwijn_env import layout

_SLICES = {n: part for n, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE}
# What turns a whole observation into the whole numbers that it stands for.
_FACTORS = np.concatenate([layout.read(np.ones(layout.OBSERVATION_SIZE), n) for n in _SLICES])


def is_offered(kind: Any) -> bool:
    """Whether an `IIGObservationType` asks for the public table with one's own hand."""
    return bool(kind.public_info and kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER)


class Observer:
    """The string holds the seat's number and all of the tensor, and nothing else.

    Under sampled chance it also serves as the information state, without perfect recall.
    """

    def __init__(self) -> None:
        self.tensor = np.zeros(layout.OBSERVATION_SIZE, np.float32)
        self.dict = {name: self.tensor[part] for name, part in _SLICES.items()}

    def set_from(self, state: Any, player: int) -> None:
        self.tensor[:] = state.observe(player)["observation"]

    def string_from(self, state: Any, player: int) -> str:
        numbers = np.rint(state.observe(player)["observation"] * _FACTORS).astype(int).tolist()
        lines = [
            f"{name}: {' '.join(map(str, numbers[part]))}"
            for name, part in _SLICES.items()
            if any(numbers[part])
        ]
        return "\n".join([f"player_{player}", *lines])
