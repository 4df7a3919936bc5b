"""A features extractor for Stable-Baselines3 that reads only part of the observation."""

from collections.abc import Sequence

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from zwijn_env import layout
from zwijn_env._internal import check_keys

_ESSENTIALS = (
    *("hand", "hand_penalty", "top", "farmer_pending", "boar_pending", "boar_cards", "grunt_due"),
    *("hand_sizes", "known_dung"),
)


class SliceExtractor(BaseFeaturesExtractor):
    """Passes on the named slices alone, which makes a small network cheaper to train."""

    def __init__(
        self, observation_space: gymnasium.Space[object], slices: Sequence[str] = _ESSENTIALS
    ) -> None:
        names = [
            name for name, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE
        ]
        check_keys("slice", slices, names)
        self.columns = np.r_[tuple(layout.SLICES[name] for name in slices)]
        super().__init__(observation_space, len(self.columns))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations[:, self.columns]
