"""A features extractor for Stable-Baselines3 that reads only part of the observation."""

import math
from collections.abc import Sequence

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from zwijn_env import InputError, layout
from zwijn_env._internal import check_keys

_ESSENTIALS = (
    *("hand", "hand_penalty", "top", "farmer_pending", "boar_pending", "boar_cards", "grunt_due"),
    *("hand_sizes", "known_dung"),
)


class SliceExtractor(BaseFeaturesExtractor):
    """Passes on the named slices alone, which makes a small network cheaper to train.

    Of stacked observations, it passes on those of every frame. Of PettingZoo's dict, it
    leaves the mask out.
    """

    def __init__(
        self, observation_space: gymnasium.Space[object], slices: Sequence[str] = _ESSENTIALS
    ) -> None:
        names = [
            name for name, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE
        ]
        check_keys("slice", slices, names)
        vector = observation_space
        if isinstance(observation_space, gymnasium.spaces.Dict):
            vector = observation_space.get("observation", vector)
        *rows, width = vector.shape or (0,)
        frames, extra = divmod(width, layout.OBSERVATION_SIZE)
        if not frames or (extra and frames > 1):  # then nothing tells where a frame begins
            raise InputError(
                f"SliceExtractor reads observations of {layout.OBSERVATION_SIZE} numbers, or "
                f"stacks of them, not the shape {vector.shape}"
            )
        starts = np.arange(frames)[:, None] * layout.OBSERVATION_SIZE
        self.columns = (starts + np.r_[tuple(layout.SLICES[name] for name in slices)]).ravel()
        super().__init__(observation_space, math.prod(rows) * len(self.columns))

    def forward(self, observations: torch.Tensor | dict[str, torch.Tensor]) -> torch.Tensor:
        vectors = observations["observation"] if isinstance(observations, dict) else observations
        return vectors[..., self.columns].flatten(1)
