"""The champion's critic in NumPy, as each seat's chance of the match."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from zwijn_agents._storage.checkpoints import (
    MOVE_LAYERS,
    RACE_SCORER,
    SITUATION_LAYERS,
    Checkpoint,
    format_mismatches,
)
from zwijn_agents.features._decisions import Decisions, is_unchanged
from zwijn_agents.features._facts import FIRST_GRUNT, read_only
from zwijn_agents.features._match_critic import (
    PRIOR,
    PRIOR_UNIT,
    SEAT_SIZE,
    TABLE_SIZE,
    encode_matches,
)
from zwijn_agents.features._policy import MOVE, MOVE_SIZE, SITUATION, SITUATION_SIZE, encode_row
from zwijn_agents.features._race import race_table
from zwijn_agents.features._race_policy import (
    BELIEF,
    RACE_MOVE,
    RACE_MOVE_SIZE,
    RACE_SITUATION,
    RACE_SITUATION_SIZE,
    encode_race_row,
)
from zwijn_env import InputError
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
    encode_row(observation, actions[:count], own, moves.view(MOVE), hand, probs)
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
    encode_race_row(observation, actions[:count], race, own, moves.view(RACE_MOVE), hand, beliefs)
    return int(actions[_best(weights, layers, first_of_move, count, floats)])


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
    if mismatches := format_mismatches(shapes, weights):
        raise InputError(f"{source} is damaged: its weights do not fit its network: {mismatches}")
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise InputError(f"{source} is damaged: some weights are not finite")
    return {name: np.array(weight.T, np.float32, order="C") for name, weight in weights.items()}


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
        inputs = encode_matches(states, rows, hide_deals=hide_deals)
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
