"""Who won a match, and what a round did for each seat's probability of winning."""

import numpy as np

from zwijn_env._internal import Array

_ROUND_NOISE = 22.0  # the scale, in points, of one round's luck
_NO_NOISE = 1e-3  # small enough that a lag of one point leaves no hope


def win_shares(scores: Array) -> Array:
    """From final scores, with the seats on the last axis: 1/k for each of k winners, else 0."""
    winners = scores == scores.min(axis=-1, keepdims=True)
    shares: Array = winners / winners.sum(axis=-1, keepdims=True)
    return shares


def win_probs(scores: Array, rounds_to_play: Array) -> Array:
    """[games, seats]: a guess from the scores between two rounds; after the last, the result."""
    lags = scores - scores.min(axis=1, keepdims=True)
    noise = np.maximum(_ROUND_NOISE * np.sqrt(rounds_to_play[:, None]), _NO_NOISE)
    weights = np.exp(-lags / noise)
    probs: Array = weights / weights.sum(axis=1, keepdims=True)
    return probs


def win_progress(before: Array, after: Array, rounds_left: Array) -> Array:
    """The reward of a round that took the scores from `before` to `after`.

    It is the change in each seat's estimate, so over a match it adds up to the win reward.
    """
    seats: int = before.shape[1]
    gain = win_probs(after, rounds_left) - win_probs(before, rounds_left + 1)
    reward: Array = gain * seats / (seats - 1)
    return reward
