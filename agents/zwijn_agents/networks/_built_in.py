"""The built-in networks. Their attributes' names are the keys in stored checkpoints."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from zwijn_agents._storage.checkpoints import (
    LAYERS,
    MATCH_CRITIC,
    MOVE_LAYERS,
    MOVE_SCORER,
    PERCEPTRON,
    RACE_SCORER,
    RAW_CRITIC,
    RECURRENT,
    ROUND_CRITIC,
    SITUATION_LAYERS,
)
from zwijn_agents.features._critic import critic_input_size, encode_states
from zwijn_agents.features._match_critic import (
    PRIOR,
    PRIOR_UNIT,
    SEAT_SIZE,
    TABLE_SIZE,
    encode_matches,
)
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE
from zwijn_agents.features._race_policy import RACE_MOVE_SIZE, RACE_SITUATION_SIZE
from zwijn_agents.features._rules import RULE_NAMES
from zwijn_agents.networks._base import Critic, CriticInputs, Inputs, Policy
from zwijn_agents.networks._fused import score_moves
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE, STATE_SIZE

_ROWS_MULTIPLE = 64


def mlp(sizes: Sequence[int], last_gain: float = 1.0) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if index == len(sizes) else 1.0)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def in_float32(values: Tensor) -> AbstractContextManager[object]:
    kind = values.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


def rules_layer(reads_rules: bool, width: int) -> nn.Linear | None:
    """It adds to a first layer. From zero, so that `init` may be a network that lacks it."""
    if not reads_rules:
        return None
    layer = nn.Linear(len(RULE_NAMES), width, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def forward_mlp(
    layers: nn.Sequential,
    values: Tensor,
    inputs: Inputs | CriticInputs,
    rules: nn.Linear | None = None,
) -> tuple[Tensor, Tensor]:
    """The last hidden layer, and the output.

    That is float32 under autocast too: bfloat16 rounds a logit of 80 by more than PPO's clipping.
    """
    *hidden, last = layers
    for index, layer in enumerate(hidden):
        values = layer(values)
        if rules is not None and index == 0:
            values = values + rules(inputs.rules)
    with in_float32(values):
        return values, last(values.float())


class MoveScorer(Policy):
    """Reads the situation once, and then scores each legal move by what it leaves."""

    _architecture = MOVE_SCORER
    _input_sizes = SITUATION_SIZE, MOVE_SIZE

    def __init__(
        self,
        situation_layers: Sequence[int] = SITUATION_LAYERS,
        move_layers: Sequence[int] = MOVE_LAYERS,
        reads_rules: bool = False,
    ) -> None:
        super().__init__()
        situation_size, move_size = self._input_sizes
        self.situation = mlp([situation_size, *situation_layers, move_layers[0]])
        self.move = nn.Linear(move_size, move_layers[0], bias=False)
        nn.init.orthogonal_(self.move.weight)
        self.head = mlp([*move_layers, 1], last_gain=0.01)
        self.rules = rules_layer(reads_rules, [*situation_layers, *move_layers][0])

    def forward(self, inputs: Inputs) -> Tensor:
        moves = inputs.moves  # first, as this yields the situation too
        return self._score(inputs.situation, moves, inputs)

    def _score(self, situations: Tensor, moves: Tensor, inputs: Inputs) -> Tensor:
        # Never in bfloat16: a trained scorer's logits are small differences of large sums.
        with in_float32(moves):
            hidden, situations = forward_mlp(self.situation, situations, inputs, self.rules)
            inputs.outputs["hidden"] = hidden
            return score_moves(self.move(moves), situations, inputs.move_rows, self.head)


class RaceScorer(MoveScorer):
    """The move scorer, which also reads how each move leaves the race to go out, and the odds."""

    _architecture = RACE_SCORER
    _input_sizes = RACE_SITUATION_SIZE, RACE_MOVE_SIZE

    def forward(self, inputs: Inputs) -> Tensor:
        return self._score(*inputs._race(by_rules=self.rules is not None), inputs)


class Perceptron(Policy):
    """Plain layers from the raw observation to all 276 logits."""

    _architecture = PERCEPTRON

    def __init__(
        self, layers: Sequence[int] = LAYERS, output_gain: float = 0.01, reads_rules: bool = False
    ) -> None:
        super().__init__()
        self.layers = mlp([OBSERVATION_SIZE, *layers, NUM_ACTIONS], output_gain)
        self.rules = rules_layer(reads_rules, [*layers, NUM_ACTIONS][0])

    def forward(self, inputs: Inputs) -> Tensor:
        hidden, logits = forward_mlp(self.layers, inputs.observation, inputs, self.rules)
        inputs.outputs["hidden"] = hidden
        return logits


class Recurrent(Policy):
    """The perceptron, with a GRU whose memory is added to the last hidden layer."""

    _architecture = RECURRENT

    def __init__(self, layers: Sequence[int] = LAYERS, reads_rules: bool = False) -> None:
        super().__init__()
        self.memory_size = layers[-1]
        self.encoder = mlp([OBSERVATION_SIZE, *layers])
        self.cell = nn.GRUCell(self.memory_size, self.memory_size)
        self.head = mlp([self.memory_size, NUM_ACTIONS], last_gain=0.01)
        self.rules = rules_layer(reads_rules, self.memory_size)

    def forward(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(inputs.observation)
        hidden = (hidden if self.rules is None else hidden + self.rules(inputs.rules)).relu()
        memory = self.cell(hidden, memory)
        inputs.outputs["hidden"], logits = forward_mlp(self.head, hidden + memory, inputs)
        return logits, memory


class RoundCritic(Critic):
    """The reward that is still to come in this round, from hand-made features."""

    _architecture = ROUND_CRITIC

    def __init__(self, layers: Sequence[int], seats: int, reads_rules: bool = False) -> None:
        super().__init__()
        self.layers = mlp([critic_input_size(seats), *layers, seats], last_gain=0.1)
        self.seats, self.rules = seats, rules_layer(reads_rules, layers[0])

    def forward(self, inputs: CriticInputs) -> Tensor:
        features = inputs._tensor("round", lambda: encode_states(inputs._games, self.seats))
        return forward_mlp(self.layers, features, inputs, self.rules)[1]


class RawCritic(Critic):
    """The same, from the raw state."""

    _architecture = RAW_CRITIC

    def __init__(self, layers: Sequence[int], seats: int, reads_rules: bool = False) -> None:
        super().__init__()
        self.layers = mlp([STATE_SIZE, *layers, seats], last_gain=0.1)
        self.rules = rules_layer(reads_rules, layers[0])

    def forward(self, inputs: CriticInputs) -> Tensor:
        return forward_mlp(self.layers, inputs.state, inputs, self.rules)[1]


class MatchCritic(Critic):
    """The win reward, from a softmax over the seats.

    All seats share the weights, at every table size. After the first layer, a seat also reads its
    two neighbours, the mean of all seats, and the mover.
    """

    _architecture, _whole_match = MATCH_CRITIC, True

    def __init__(self, layers: Sequence[int], seats: int, reads_rules: bool = False) -> None:
        super().__init__()
        self.seat = nn.Linear(SEAT_SIZE, layers[0], bias=False)
        self.table = nn.Linear(TABLE_SIZE, layers[0])
        sizes = list(pairwise(layers))
        self.near = nn.ModuleList(nn.Linear(3 * a, b, bias=False) for a, b in sizes)
        self.shared = nn.ModuleList(nn.Linear(2 * a, b) for a, b in sizes)
        self.head = mlp([layers[-1], 1], last_gain=0.1)
        self.seats, self.rules = seats, rules_layer(reads_rules, layers[0])

    def forward(self, inputs: CriticInputs) -> Tensor:
        games = inputs._games
        states = inputs._tensor("match", lambda: encode_matches(games, self.rules is not None))
        rules, sizes = None if self.rules is None else inputs.rules, games.sizes[games.rows, 0]
        values, edges = [], [0, *np.flatnonzero(np.diff(sizes)) + 1, len(sizes)]
        for start, stop in pairwise(edges):
            size, own = int(sizes[start]), None if rules is None else rules[start:stop]
            rewards = (size * self._chances(states[start:stop], own, size) - 1) / (size - 1)
            values.append(pad(rewards.T, (0, self.seats - size)))
        return torch.cat(values)

    def _chances(self, states: Tensor, rules: Tensor | None, size: int) -> Tensor:
        """[seats, games], for games of one table size."""
        games, states = len(states), states[:, : TABLE_SIZE + size * SEAT_SIZE]
        if torch.is_autocast_enabled("cpu"):  # it builds a bfloat16 kernel for every new shape
            states = pad(states.bfloat16(), (0, 0, 0, -games % _ROWS_MULTIPLE))
        seats = states[:, TABLE_SIZE:].unflatten(1, (size, SEAT_SIZE)).transpose(0, 1)
        table = self.table(states[:, :TABLE_SIZE])
        if self.rules is not None and rules is not None:
            table = table + self.rules(pad(rules, (0, 0, 0, len(states) - games)))
        hidden = self.seat(seats).add_(table).relu_()
        for near, shared in zip(self.near, self.shared, strict=True):
            mixed = near(torch.cat([hidden, hidden.roll(1, 0), hidden.roll(-1, 0)], dim=2))
            mixed = mixed.add_(shared(torch.cat([hidden.sum(0) / size, hidden[0]], dim=1))).relu_()
            hidden = hidden + mixed if hidden.shape == mixed.shape else mixed
        with in_float32(hidden):
            logits = self.head(hidden.float())[..., 0] + PRIOR_UNIT * seats[..., PRIOR]
        return torch.softmax(logits[:, :games], dim=0)
