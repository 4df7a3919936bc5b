"""Unrelated random streams from one seed, so that training and evaluation share no deal."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from zwijn_env._internal import check_seed


class Purpose(IntEnum):
    """The numbers are part of what a seed means, and never change."""

    TRAINING_DEALS = 1
    TRAINING_CHOICES = 2
    WEIGHTS = 3
    EVALUATION_DEALS = 4
    AGENTS = 5
    PROGRESS_CHECKS = 6
    SUITE = 7
    RESAMPLING = 8
    DROPOUT = 9
    REVIEW = 10
    RULES = 11
    TOURNAMENT = 12


def derive_seeds(seed: int, purpose: Purpose, count: int, *parts: int) -> NDArray[np.uint64]:
    """`count` seeds; asking for more leaves the first ones the same."""
    sequence = np.random.SeedSequence(check_seed(seed), spawn_key=(int(purpose), *parts))
    return sequence.generate_state(count, np.uint64).astype(np.uint64, copy=False)


def derive_seed(seed: int, purpose: Purpose, *parts: int) -> int:
    return int(derive_seeds(seed, purpose, 1, *parts)[0])
