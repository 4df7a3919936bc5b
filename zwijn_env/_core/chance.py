"""Random streams (SplitMix64). Each game owns its own, so threads and batch size change nothing."""

import numpy as np

from zwijn_env._compile import compiled, inlined
from zwijn_env._core.state import Generator, Pile

# What a match's seed is used for. A round's streams add the round's number.
STARTER, NEXT_MATCH, HIDDEN_CARDS, DEALS, RESHUFFLES = 1, 2, 3, 1000, 2000

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def derive(seed: np.uint64, purpose: int) -> np.uint64:
    """An unrelated seed for each purpose."""
    return _mix(_mix(seed) + np.uint64(purpose) * _GAMMA)


@inlined
def below(generator: Generator, count: int) -> np.int64:
    """One of 0 to count - 1; the bias is under count / 2**32."""
    generator.state += _GAMMA
    high_bits = _mix(generator.state) >> np.uint64(32)
    return np.int64((high_bits * np.uint64(count)) >> np.uint64(32))


@compiled
def shuffle(pile: Pile, generator: Generator) -> None:
    for last in range(pile.size - 1, 0, -1):
        other = below(generator, last + 1)
        pile.cards[last], pile.cards[other] = pile.cards[other], pile.cards[last]
