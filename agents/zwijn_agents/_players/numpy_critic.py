"""The champion's critic in NumPy, as each seat's chance of the match."""

from itertools import pairwise

import numpy as np

from zwijn_agents._checkpoints import Checkpoint
from zwijn_agents._players.numpy_networks import checked_weights, layer_shapes, relu
from zwijn_agents.features._match_critic import (
    PRIOR,
    PRIOR_UNIT,
    SEAT_SIZE,
    TABLE_SIZE,
    describe_matches,
)
from zwijn_env._internal import Array


class NumpyMatchCritic:
    """Gives the chances of `MatchCritic`, rounding aside."""

    def __init__(self, checkpoint: Checkpoint, source: object) -> None:
        assert checkpoint.critic_options
        layers = checkpoint.critic_options["layers"]
        shapes = layer_shapes("critic.head", [layers[-1], 1]) | {
            "critic.seat.weight": [layers[0], SEAT_SIZE],
            "critic.table.weight": [layers[0], TABLE_SIZE],
            "critic.table.bias": [layers[0]],
        }
        for index, (inputs, outputs) in enumerate(pairwise(layers)):
            shapes[f"critic.near.{index}.weight"] = [outputs, 3 * inputs]
            shapes[f"critic.shared.{index}.weight"] = [outputs, 2 * inputs]
            shapes[f"critic.shared.{index}.bias"] = [outputs]
        self._weights = checked_weights(checkpoint.weights_of("critic"), shapes, source)
        self._depth = len(layers) - 1

    def chances(self, states: Array, rows: Array, size: int, hide_deals: bool) -> Array:
        """[rows, size], from the mover on, for games of one table size."""
        inputs = describe_matches(states, rows, hide_deals=hide_deals)
        seats = np.stack(np.hsplit(inputs[:, TABLE_SIZE : TABLE_SIZE + size * SEAT_SIZE], size))
        hidden = relu(self._linear("seat", seats) + self._linear("table", inputs[:, :TABLE_SIZE]))
        for index in range(self._depth):
            near = np.concatenate([hidden, np.roll(hidden, 1, 0), np.roll(hidden, -1, 0)], axis=2)
            mixed = self._linear(f"near.{index}", near)
            mixed += self._linear(f"shared.{index}", np.hstack([hidden.mean(axis=0), hidden[0]]))
            hidden = hidden + relu(mixed) if hidden.shape == mixed.shape else relu(mixed)
        logits = self._linear("head.0", hidden)[..., 0] + PRIOR_UNIT * seats[..., PRIOR]
        odds = np.exp(logits - logits.max(axis=0))
        chances: Array = (odds / odds.sum(axis=0)).T
        return chances

    def _linear(self, name: str, inputs: Array) -> Array:
        outputs: Array = inputs @ self._weights[f"critic.{name}.weight"]
        if (bias := self._weights.get(f"critic.{name}.bias")) is not None:
            outputs += bias
        return outputs
