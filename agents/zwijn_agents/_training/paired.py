"""Paired advantages: each move is compared with a rival, played in a copy of the same game.

Both meet the same hidden cards, so most of the luck cancels. The policy gradient is half the sum,
over all ordered pairs of moves with chances p and q, of p * q * (the first's lead in value) *
(the difference of their log-chances' gradients). One pair, weighed as below, estimates that sum
without bias, and gives it exactly where there are just two moves.
"""

from typing import NamedTuple

import numpy as np

from zwijn_agents.features._legal import LegalMoves
from zwijn_env._internal import Array

_LEAST_DOUBT = 1e-9  # for a move whose chance has rounded to 1


class Alternatives(NamedTuple):
    places: Array
    """In the list of legal moves, one for each decision."""
    weights: Array

    def advantages(self, chosen: Array, leads: Array) -> tuple[Array, Array]:
        """The places of both moves, and their advantages, from each chosen move's lead in value."""
        gains = self.weights * leads
        return np.concatenate([chosen, self.places]), np.concatenate([gains, -gains])


def draw_alternatives(
    legal: LegalMoves, log_probs: Array, chosen: Array, generator: np.random.Generator
) -> Alternatives:
    """For each chosen move, one of the others, by its chance among them."""
    others = log_probs.copy()
    others[chosen] = -np.inf
    places = legal.sample(others, generator)
    first, second = (np.maximum(-np.expm1(log_probs[p]), _LEAST_DOUBT) for p in (chosen, places))
    # This is p * q over the chance of drawing the pair in either order.
    return Alternatives(places, first * second / (first + second))
