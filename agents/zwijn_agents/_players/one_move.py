"""A move scorer's choice for one observation, in a single compiled call.

For one row, the thirty calls of NumPy that serve a batch cost ten times as much as the sums.
"""

from collections.abc import Sequence

import numpy as np

from zwijn_agents.features._decisions import is_unchanged
from zwijn_agents.features._facts import FIRST_GRUNT
from zwijn_agents.features._legal import read_only
from zwijn_agents.features._policy import MOVE, MOVE_SIZE, SITUATION, SITUATION_SIZE, describe_row
from zwijn_env._internal import NUM_CARDS, Array, compiled, kernel
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

UNUSUAL = -1  # a grunt, or a mistake to be explained: the way of a batch takes those

_FEATURES = NUM_CARDS + SITUATION_SIZE + NUM_ACTIONS * MOVE_SIZE


class OneMove:
    """A layer is [inputs, outputs] weights and a bias. Those of the situation come first."""

    def __init__(self, layers: Sequence[tuple[Array, Array]], situation_layers: int) -> None:
        self._weights = read_only(
            np.concatenate([part.ravel() for layer in layers for part in layer])
        )
        sizes = np.array([weight.shape for weight, _ in layers])
        ends = np.cumsum((sizes[:, 0] + 1) * sizes[:, 1])
        self._layers = read_only(np.column_stack([sizes, [0, *ends[:-1]]]))
        self._first_of_move, self._room = situation_layers, _FEATURES + 3 * int(sizes.max())

    def choose(self, observation: object, mask: object) -> int:
        if not (
            isinstance(observation, np.ndarray)
            and isinstance(mask, np.ndarray)
            and (observation.shape, mask.shape) == ((OBSERVATION_SIZE,), (NUM_ACTIONS,))
            and (observation.dtype, mask.dtype) == (np.float32, np.int8)
        ):
            return UNUSUAL
        scratch = np.empty(self._room, np.float32), np.empty(NUM_CARDS + NUM_ACTIONS, np.int64)
        given = observation.copy(), mask.copy()  # in the one form that is compiled
        return _choose(*given, self._weights, self._layers, self._first_of_move, *scratch)


@compiled
def _add_layer(weights: Array, layer: Array, inputs: Array, relu: bool, out: Array) -> None:
    size, width, start = layer[0], layer[1], layer[2]
    for column in range(width):
        out[column] = weights[start + size * width + column]
    for place in range(size):
        value = inputs[place]
        if value > 0 or (value < 0 and not relu):
            row = weights[start + place * width :]
            for column in range(width):
                out[column] += value * row[column]


@kernel
def _choose(
    observation: Array,
    mask: Array,
    weights: Array,
    layers: Array,
    first_of_move: int,
    floats: Array,
    integers: Array,
) -> int:
    hand, actions, count = integers[:NUM_CARDS], integers[NUM_CARDS:], 0
    for action in range(NUM_ACTIONS):
        actions[count] = action
        count += mask[action] != 0
    if count == 0 or actions[count - 1] >= FIRST_GRUNT or not is_unchanged(observation):
        return UNUSUAL
    if count == 1:
        return int(actions[0])

    end = NUM_CARDS + SITUATION_SIZE + count * MOVE_SIZE
    for index in range(end):
        floats[index] = 0
    probs, situation = floats[:NUM_CARDS], floats[NUM_CARDS : NUM_CARDS + SITUATION_SIZE]
    moves = floats[NUM_CARDS + SITUATION_SIZE : end]
    describe_row(
        observation, actions[:count], situation.view(SITUATION)[0], moves.view(MOVE), hand, probs
    )

    width = (len(floats) - _FEATURES) // 3
    context, values, spare = floats[-3 * width :], floats[-2 * width :], floats[-width:]
    _add_layer(weights, layers[0], situation, False, context)
    for layer in range(1, first_of_move):
        _add_layer(weights, layers[layer], context, True, spare)
        context, spare = spare, context
    best, highest = 0, np.float32(0)
    for index in range(count):
        _add_layer(weights, layers[first_of_move], moves[index * MOVE_SIZE :], False, values)
        for column in range(layers[first_of_move, 1]):
            values[column] += context[column]
        for layer in range(first_of_move + 1, len(layers)):
            _add_layer(weights, layers[layer], values, True, spare)
            values, spare = spare, values
        if index == 0 or values[0] > highest:
            best, highest = index, values[0]
    return int(actions[best])
