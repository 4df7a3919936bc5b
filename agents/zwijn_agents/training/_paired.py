"""Paired advantages: each move is compared with an alternative, played in a copy of the game.

Both meet the same hidden cards, so their difference is less noisy than either. The policy gradient
is half the sum, over any two moves with probabilities p and q, of p * q * (the difference of their
values) * (the difference of their log-probabilities' gradients). One such term, weighed as below,
estimates that sum without bias, and gives it exactly where there are just two moves.
"""

from typing import Any, NamedTuple

import numpy as np

from zwijn_agents.features._facts import LegalMoves
from zwijn_env._internal import Array

_LEAST_REST = 1e-9  # of 1 - p, for a move whose probability has rounded to 1


class Alternatives(NamedTuple):
    moves: Array
    """An index into the list of legal moves, for each decision."""
    weights: Array
    rewards: Any = None
    """[decisions, seats], once they have been played."""
    done: Any = None

    def advantages(self, chosen: Array, gaps: Array) -> tuple[Array, Array]:
        """Both moves and their advantages, as [2, rows], from the `gaps` between their values."""
        gains = self.weights * gaps
        return np.stack([chosen, self.moves]), np.stack([gains, -gains])


def outcomes(
    rewards: Array, done: Array, rounds_ended: Array, values: Array, lookahead: int
) -> Array:
    """[steps, games, seats]: what came of each move that was played, `lookahead` moves later.

    Like an alternative, it is judged sooner where the rollout or the round ends, since the next
    deal would only add noise. `values` has the states before each step, and after the last.
    """
    found: Array = rewards + values[1:] * ~done[..., None]
    for _ in range(lookahead):
        found[:-1] = np.where(rounds_ended[:-1, :, None], found[:-1], rewards[:-1] + found[1:])
    return found


def draw_alternatives(
    legal: LegalMoves, log_probs: Array, chosen: Array, generator: np.random.Generator
) -> Alternatives:
    """For each chosen move, one of the others, by its probability among them."""
    others = log_probs.copy()
    others[chosen] = -np.inf
    moves = legal.sample(others, generator)
    first, second = (np.maximum(-np.expm1(log_probs[m]), _LEAST_REST) for m in (chosen, moves))
    # This is p * q over the probability of drawing these two in either order.
    return Alternatives(moves, first * second / (first + second))
