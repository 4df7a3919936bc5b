"""A scorer's choice for one observation, in a single compiled call.

For one row, the thirty calls of NumPy that serve a batch cost ten times as much as the sums.
"""

from collections.abc import Sequence

import numpy as np

from zwijn_agents.features._decisions import is_unchanged
from zwijn_agents.features._facts import FIRST_GRUNT
from zwijn_agents.features._legal import read_only
from zwijn_agents.features._policy import MOVE, SITUATION, describe_row
from zwijn_agents.features._race import race_table
from zwijn_agents.features._race_policy import BELIEF, RACE_MOVE, RACE_SITUATION, describe_race_row
from zwijn_env._internal import MAX_PLAYERS, NUM_CARDS, Array, compiled, inlined, kernel
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

UNUSUAL = -1  # a grunt, or a mistake to be explained: the way of a batch takes those

# The scratch floats are those of the features' own work, the features, and three layers' values.
_WORK = MAX_PLAYERS * BELIEF.itemsize // 4


class OneMove:
    """A layer is [inputs, outputs] weights and a bias. Those of the situation come first."""

    def __init__(
        self, layers: Sequence[tuple[Array, Array]], first_of_move: int, reads_race: bool
    ) -> None:
        weights = np.concatenate([part.ravel() for layer in layers for part in layer])
        sizes = np.array([weight.shape for weight, _ in layers])
        ends = np.cumsum((sizes[:, 0] + 1) * sizes[:, 1])
        table = np.column_stack([sizes, [0, *ends[:-1]]])
        self._network = read_only(weights), read_only(table), first_of_move
        self._reads_race, features = reads_race, sizes[0, 0] + NUM_ACTIONS * sizes[first_of_move, 0]
        self._room = _WORK + int(features + 3 * sizes[:, 1].max())

    def choose(self, observation: object, mask: object) -> int:
        if not (
            isinstance(observation, np.ndarray)
            and isinstance(mask, np.ndarray)
            and (observation.shape, mask.shape) == ((OBSERVATION_SIZE,), (NUM_ACTIONS,))
            and (observation.dtype, mask.dtype) == (np.float32, np.int8)
        ):
            return UNUSUAL
        scratch = np.empty(self._room, np.float32), np.empty(NUM_CARDS + NUM_ACTIONS, np.int64)
        seen, flags = observation.copy(), mask.copy()  # in the one form that is compiled
        if self._reads_race:
            return _choose_by_race(seen, flags, *self._network, race_table(), *scratch)
        return _choose(seen, flags, *self._network, *scratch)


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


@inlined
def _list_moves(observation: Array, mask: Array, actions: Array) -> int:
    """Return how many there are, or 0 for what is unusual."""
    count = 0
    for action in range(NUM_ACTIONS):
        actions[count] = action
        count += mask[action] != 0
    is_usual = count > 0 and actions[count - 1] < FIRST_GRUNT and is_unchanged(observation)
    return count if is_usual else 0


@inlined
def _blank_features(
    layers: Array, first_of_move: int, count: int, floats: Array
) -> tuple[Array, Array]:
    middle = _WORK + layers[0, 0]
    end = middle + count * layers[first_of_move, 0]
    for index in range(_WORK, end):
        floats[index] = 0
    return floats[_WORK:middle], floats[middle:end]


@compiled
def _best(weights: Array, layers: Array, first_of_move: int, count: int, floats: Array) -> int:
    situation_size, move_size = layers[0, 0], layers[first_of_move, 0]
    moves = floats[_WORK + situation_size :]
    width = (len(moves) - NUM_ACTIONS * move_size) // 3
    context, values, spare = floats[-3 * width :], floats[-2 * width :], floats[-width:]
    _add_layer(weights, layers[0], floats[_WORK:], False, context)
    for layer in range(1, first_of_move):
        _add_layer(weights, layers[layer], context, True, spare)
        context, spare = spare, context
    best, highest = 0, np.float32(0)
    for index in range(count):
        _add_layer(weights, layers[first_of_move], moves[index * move_size :], False, values)
        for column in range(layers[first_of_move, 1]):
            values[column] += context[column]
        for layer in range(first_of_move + 1, len(layers)):
            _add_layer(weights, layers[layer], values, True, spare)
            values, spare = spare, values
        if index == 0 or values[0] > highest:
            best, highest = index, values[0]
    return best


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
    hand, actions = integers[:NUM_CARDS], integers[NUM_CARDS:]
    count = _list_moves(observation, mask, actions)
    if count < 2:
        return int(actions[0]) if count else UNUSUAL
    situation, moves = _blank_features(layers, first_of_move, count, floats)
    own, probs = situation.view(SITUATION)[0], floats[:NUM_CARDS]
    describe_row(observation, actions[:count], own, moves.view(MOVE), hand, probs)
    return int(actions[_best(weights, layers, first_of_move, count, floats)])


@kernel
def _choose_by_race(
    observation: Array,
    mask: Array,
    weights: Array,
    layers: Array,
    first_of_move: int,
    race: Array,
    floats: Array,
    integers: Array,
) -> int:
    hand, actions = integers[:NUM_CARDS], integers[NUM_CARDS:]
    count = _list_moves(observation, mask, actions)
    if count < 2:
        return int(actions[0]) if count else UNUSUAL
    situation, moves = _blank_features(layers, first_of_move, count, floats)
    own, beliefs = situation.view(RACE_SITUATION)[0], floats[:_WORK].view(BELIEF)
    describe_race_row(observation, actions[:count], race, own, moves.view(RACE_MOVE), hand, beliefs)
    return int(actions[_best(weights, layers, first_of_move, count, floats)])
