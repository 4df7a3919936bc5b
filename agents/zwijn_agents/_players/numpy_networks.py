"""A stored scorer in NumPy, so that playing it needs no torch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from zwijn_agents._architectures import MOVE_LAYERS, RACE_SCORER, SITUATION_LAYERS
from zwijn_agents._checkpoints import Checkpoint, tell_misfits
from zwijn_agents._players.one_move import OneMove
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE
from zwijn_agents.features._race_policy import RACE_MOVE_SIZE, RACE_SITUATION_SIZE
from zwijn_env import InputError
from zwijn_env._internal import Array, kernel

_ZERO = np.float32(0)
_ROUNDING = 1e-2  # far more than it ever moves a logit


class Layers:
    """Linear layers with a ReLU between each two, as a stored `nn.Sequential` has them."""

    def __init__(self, weights: dict[str, Array], name: str, count: int) -> None:
        stems = [f"{name}.{2 * index}" for index in range(count)]
        self.layers = [(weights[f"{stem}.weight"], weights[f"{stem}.bias"]) for stem in stems]

    def __call__(self, values: Array) -> Array:
        for index, (weight, bias) in enumerate(self.layers):
            values = (relu(values) if index else values) @ weight
            values += bias
        return values


def relu(values: Array) -> Array:
    rectified: Array = np.maximum(values, _ZERO, out=values)
    return rectified


class NumpyScorer:
    """Gives the logits of `MoveScorer`, rounding aside."""

    memory_size = 0

    def __init__(self, checkpoint: Checkpoint, source: object) -> None:
        self._reads_race = checkpoint.architecture == RACE_SCORER
        situation_size, move_size = (
            (RACE_SITUATION_SIZE, RACE_MOVE_SIZE)
            if self._reads_race
            else (SITUATION_SIZE, MOVE_SIZE)
        )
        try:
            sizes: dict[str, Any] = {
                "situation_layers": SITUATION_LAYERS,
                "move_layers": MOVE_LAYERS,
            } | checkpoint.options
            situation, moves = map(list, sizes.values())
            shapes = layer_shapes("policy.situation", [situation_size, *situation, moves[0]])
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{source} is damaged: its header's sizes do not fit") from None
        shapes |= {"policy.move.weight": [moves[0], move_size]} | layer_shapes(
            "policy.head", [*moves, 1]
        )
        weights = checked_weights(checkpoint.weights_of("policy"), shapes, source)
        self._situation = Layers(weights, "policy.situation", len(situation) + 1)
        self._move = weights["policy.move.weight"]
        self._head = Layers(weights, "policy.head", len(moves))
        move = self._move, np.zeros(moves[0], np.float32)
        layers = [*self._situation.layers, move, *self._head.layers]
        self.one_move = OneMove(layers, len(self._situation.layers), self._reads_race)

    def logits(self, decisions: Decisions, memory: Array) -> tuple[Array, Array]:
        if self._reads_race:
            situations, moves = decisions.race()
        else:
            moves, situations = decisions.moves(), decisions.situation()
        mixed = moves @ self._move
        _add_situations(mixed, self._situation(situations), decisions.legal.rows)
        logits = self._head(mixed).ravel()
        _restore_ties(logits, moves, decisions.legal.starts)
        return logits, memory


@kernel
def _restore_ties(logits: Array, moves: Array, starts: Array) -> None:
    """A matrix product rounds a row by its place, and of equal moves the first must be played."""
    for row in range(len(starts) - 1):
        for later in range(starts[row] + 1, starts[row + 1]):
            for earlier in range(starts[row], later):
                is_same = abs(logits[later] - logits[earlier]) < _ROUNDING
                for column in range(moves.shape[1] if is_same else 0):
                    is_same &= moves[later, column] == moves[earlier, column]
                if is_same:
                    logits[later] = logits[earlier]


@kernel
def _add_situations(mixed: Array, situations: Array, rows: Array) -> None:
    """With the ReLU, in one pass."""
    for index in range(len(rows)):
        out, situation = mixed[index], situations[rows[index]]
        for column in range(len(out)):
            out[column] = max(out[column] + situation[column], _ZERO)


def layer_shapes(name: str, sizes: Sequence[int]) -> dict[str, list[int]]:
    return {
        f"{name}.{2 * index}.{part}": shape
        for index, (inputs, outputs) in enumerate(pairwise(sizes))
        for part, shape in (("weight", [outputs, inputs]), ("bias", [outputs]))
    }


def checked_weights(
    weights: dict[str, Array], shapes: dict[str, list[int]], source: object
) -> dict[str, Array]:
    """The weights as [inputs, outputs], if they have these shapes."""
    if misfits := tell_misfits(shapes, weights):
        raise InputError(f"{source} is damaged: its weights do not fit its network: {misfits}")
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise InputError(f"{source} is damaged: some weights are not finite")
    return {name: np.array(weight.T, np.float32, order="C") for name, weight in weights.items()}
