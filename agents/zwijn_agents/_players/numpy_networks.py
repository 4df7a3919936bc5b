"""The move scorers and the built-in critics in NumPy, so that playing needs no torch.

A scorer has two forward passes. A batch goes through matrix products, and a single move through one
compiled call. For the champion each is about twice as fast as the other at its own job.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from zwijn_agents._common.threads import one_blas_thread
from zwijn_agents._storage.checkpoints import (
    MATCH_CRITIC,
    MOVE_LAYERS,
    RACE_SCORER,
    RAW_CRITIC,
    SITUATION_LAYERS,
    Checkpoint,
    format_mismatches,
)
from zwijn_agents.features._critic import critic_input_size, encode_states
from zwijn_agents.features._decisions import Decisions, States, is_unchanged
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
from zwijn_agents.features._rules import RULE_NAMES, lost_bonus
from zwijn_env import InputError
from zwijn_env._internal import MAX_PLAYERS, NUM_CARDS, Array, compiled, kernel
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE, STATE_SIZE

UNUSUAL = -1  # a grunt, or a mistake to be explained: the way of a batch takes those

_Layer = tuple[Array, Array]  # [inputs, outputs] weights, and a bias
_ZERO = np.float32(0)
_ROUNDING = 1e-2  # far more than it ever moves a logit
# A single move's scratch floats are the features' own work, the features, and three layers' values.
_WORK = MAX_PLAYERS * BELIEF.itemsize // 4
_NO_RACE = read_only(np.zeros((0, 0, 0), np.float32))


def _layer_shapes(name: str, sizes: Sequence[int]) -> dict[str, list[int]]:
    """Of linear layers with a ReLU between each two, as a stored `nn.Sequential` has them."""
    return {
        f"{name}.{2 * index}.{part}": shape
        for index, (inputs, outputs) in enumerate(pairwise(sizes))
        for part, shape in (("weight", [outputs, inputs]), ("bias", [outputs]))
    }


def _read_layers(
    weights: dict[str, Array], shapes: dict[str, list[int]], source: object
) -> dict[str, _Layer]:
    """By name, in the order of the `shapes` that they must have. A missing bias is zero."""
    if mismatches := format_mismatches(shapes, weights):
        raise InputError(f"{source} is damaged: its weights do not fit its network: {mismatches}")
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise InputError(f"{source} is damaged: some weights are not finite")
    layers = {}
    for name in (key.removesuffix(".weight") for key in shapes if key.endswith(".weight")):
        weight = np.array(weights[f"{name}.weight"].T, np.float32, order="C")
        bias = weights.get(f"{name}.bias", np.zeros(weight.shape[1]))
        layers[name] = weight, bias.astype(np.float32)
    return layers


def _forward(layers: Sequence[_Layer], values: Array, added: Array | None = None) -> Array:
    """`added` goes into the first layer."""
    for index, (weight, bias) in enumerate(layers):
        values = (_relu(values) if index else values) @ weight
        values += bias if index or added is None else bias + added
    return values


def _relu(values: Array) -> Array:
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
            reads_rules = sizes.pop("reads_rules", False)
            situation, moves = map(list, sizes.values())
            shapes = _layer_shapes("policy.situation", [situation_size, *situation, moves[0]])
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{source} is damaged: its header's sizes do not fit") from None
        shapes["policy.move.weight"] = [moves[0], move_size]
        shapes |= _layer_shapes("policy.head", [*moves, 1])
        shapes |= {"policy.rules.weight": [situation[0], len(RULE_NAMES)]} if reads_rules else {}
        layers = list(_read_layers(checkpoint.weights_of("policy"), shapes, source).values())
        self._rules = layers.pop()[0] if reads_rules else None
        self._situation = layers[: len(situation) + 1]
        (self._move, _), *self._head = layers[len(situation) + 1 :]
        self._largest = max(weight.size for weight, _ in layers)
        self.one_move = OneMove(layers, len(self._situation), self._reads_race, self._rules)

    def logits(self, decisions: Decisions, memory: Array) -> tuple[Array, Array]:
        if self._reads_race:
            situations, moves = decisions.race(self._rules is not None)
        else:
            moves, situations = decisions.moves(), decisions.situation()
        with one_blas_thread(len(moves) * self._largest):
            mixed = moves @ self._move
            added = None if self._rules is None else decisions.rules() @ self._rules
            situations = _forward(self._situation, situations, added)
            _add_situations(mixed, situations, decisions.legal.rows)
            logits = _forward(self._head, mixed).ravel()
        _restore_ties(logits, moves, decisions.legal.starts)
        return logits, memory


@kernel
def _add_situations(mixed: Array, situations: Array, rows: Array) -> None:
    """With the ReLU, in one pass."""
    for index in range(len(rows)):
        out, situation = mixed[index], situations[rows[index]]
        for column in range(len(out)):
            out[column] = max(out[column] + situation[column], _ZERO)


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


class OneMove:
    """A scorer's best move for one observation. The layers of the situation come first."""

    def __init__(
        self, layers: Sequence[_Layer], first_of_move: int, reads_race: bool, rules: Array | None
    ) -> None:
        self._rules = np.zeros((0, 0), np.float32) if rules is None else rules
        weights = np.concatenate([part.ravel() for layer in layers for part in layer])
        sizes = np.array([weight.shape for weight, _ in layers])
        ends = np.cumsum((sizes[:, 0] + 1) * sizes[:, 1])
        table = np.column_stack([sizes, [0, *ends[:-1]]])
        self._network = read_only(weights), read_only(table), first_of_move
        self._reads_race, features = reads_race, sizes[0, 0] + NUM_ACTIONS * sizes[first_of_move, 0]
        self._room = _WORK + int(features + 3 * sizes[:, 1].max())

    def choose(self, observation: object, mask: object, rules: Array) -> int:
        if not (
            isinstance(observation, np.ndarray)
            and isinstance(mask, np.ndarray)
            and (observation.shape, mask.shape) == ((OBSERVATION_SIZE,), (NUM_ACTIONS,))
            and (observation.dtype, mask.dtype) == (np.float32, np.int8)
        ):
            return UNUSUAL
        scratch = np.empty(self._room, np.float32), np.empty(NUM_CARDS + NUM_ACTIONS, np.int64)
        seen, flags = observation.copy(), mask.copy()  # in the one form that is compiled
        race = race_table() if self._reads_race else _NO_RACE
        return _choose(seen, flags, rules.ravel(), self._rules, *self._network, race, *scratch)


@kernel
def _choose(
    observation: Array,
    mask: Array,
    rules: Array,
    rule_weights: Array,
    weights: Array,
    layers: Array,
    first_of_move: int,
    race: Array,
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
    middle = _WORK + layers[0, 0]
    end = middle + count * layers[first_of_move, 0]
    for index in range(_WORK, end):
        floats[index] = 0
    situation, moves, legal = floats[_WORK:middle], floats[middle:end], actions[:count]
    if len(race):
        own, beliefs = situation.view(RACE_SITUATION)[0], floats[:_WORK].view(BELIEF)
        lost = lost_bonus(rules) if len(rule_weights) else 0
        encode_race_row(observation, lost, legal, race, own, moves.view(RACE_MOVE), hand, beliefs)
    else:
        basic, probs = situation.view(SITUATION)[0], floats[:NUM_CARDS]
        encode_row(observation, 0, legal, basic, moves.view(MOVE), hand, probs)
    return int(actions[_best(rules, rule_weights, weights, layers, first_of_move, count, floats)])


@compiled
def _best(
    rules: Array,
    rule_weights: Array,
    weights: Array,
    layers: Array,
    first_of_move: int,
    count: int,
    floats: Array,
) -> int:
    situation_size, move_size = layers[0, 0], layers[first_of_move, 0]
    moves = floats[_WORK + situation_size :]
    width = (len(moves) - NUM_ACTIONS * move_size) // 3
    context, values, spare = floats[-3 * width :], floats[-2 * width :], floats[-width:]
    _add_layer(weights, layers[0], floats[_WORK:], False, context)
    for rule in range(len(rule_weights)):
        for column in range(rule_weights.shape[1] if rules[rule] else 0):
            context[column] += rules[rule] * rule_weights[rule, column]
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


class NumpyCritic:
    """Gives the values of a built-in critic, rounding aside. A match critic's are chances."""

    def __init__(self, checkpoint: Checkpoint, source: object) -> None:
        self._kind, options, _ = checkpoint.class_of("critic")
        layers, self._seats = options["layers"], options["seats"]
        if self._kind == MATCH_CRITIC:
            shapes = _layer_shapes("critic.head", [layers[-1], 1]) | {
                "critic.seat.weight": [layers[0], SEAT_SIZE],
                "critic.table.weight": [layers[0], TABLE_SIZE],
                "critic.table.bias": [layers[0]],
            }
            for index, (inputs, outputs) in enumerate(pairwise(layers)):
                shapes[f"critic.near.{index}.weight"] = [outputs, 3 * inputs]
                shapes[f"critic.shared.{index}.weight"] = [outputs, 2 * inputs]
                shapes[f"critic.shared.{index}.bias"] = [outputs]
        else:
            size = STATE_SIZE if self._kind == RAW_CRITIC else critic_input_size(self._seats)
            shapes = _layer_shapes("critic.layers", [size, *layers, self._seats])
        if options.get("reads_rules"):
            shapes["critic.rules.weight"] = [layers[0], len(RULE_NAMES)]
        self._layers = _read_layers(checkpoint.weights_of("critic"), shapes, source)
        self._rules, self._depth = self._layers.pop("critic.rules", None), len(layers) - 1

    def __call__(self, games: States) -> Array:
        """[rows, seats], from the mover on, for games of one table size."""
        with one_blas_thread():
            added = None if self._rules is None else games.rules() @ self._rules[0]
            if self._kind == MATCH_CRITIC:
                return self._chances(
                    encode_matches(games, added is not None), games.sizes[games.rows[0], 0], added
                )
            is_raw = self._kind == RAW_CRITIC
            inputs = games.all_games[games.rows] if is_raw else encode_states(games, self._seats)
            return _forward(list(self._layers.values()), inputs, added)

    def _chances(self, inputs: Array, size: int, added: Array | None) -> Array:
        """A layer shows each seat its two neighbours, the mean, and the mover."""
        seats = np.stack(np.hsplit(inputs[:, TABLE_SIZE : TABLE_SIZE + size * SEAT_SIZE], size))
        table = _forward([self._layers["critic.table"]], inputs[:, :TABLE_SIZE], added)
        hidden = _relu(self._linear("seat", seats) + table)
        for index in range(self._depth):
            near = np.concatenate([hidden, np.roll(hidden, 1, 0), np.roll(hidden, -1, 0)], axis=2)
            mixed = self._linear(f"near.{index}", near)
            mixed += self._linear(f"shared.{index}", np.hstack([hidden.mean(axis=0), hidden[0]]))
            hidden = hidden + _relu(mixed) if hidden.shape == mixed.shape else _relu(mixed)
        logits = self._linear("head.0", hidden)[..., 0] + PRIOR_UNIT * seats[..., PRIOR]
        odds = np.exp(logits - logits.max(axis=0))
        chances: Array = (odds / odds.sum(axis=0)).T
        return chances

    def _linear(self, name: str, inputs: Array) -> Array:
        weight, bias = self._layers[f"critic.{name}"]
        outputs: Array = inputs @ weight
        if bias.any():
            outputs += bias
        return outputs
