"""The built-in networks. Their attributes' names are the keys in stored checkpoints."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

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
    RECURRENT,
    ROUND_CRITIC,
    SITUATION_LAYERS,
)
from zwijn_agents.features._critic import critic_input_size, encode_states
from zwijn_agents.features._match_critic import (
    PRIOR,
    PRIOR_UNIT,
    SEAT_SIZE,
    SEATED,
    TABLE_SIZE,
    encode_matches,
)
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE
from zwijn_agents.features._race_policy import RACE_MOVE_SIZE, RACE_SITUATION_SIZE
from zwijn_agents.networks._fused import score_moves
from zwijn_agents.networks._policy import Inputs, Policy
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE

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


def with_float32_output(layers: nn.Sequential, values: Tensor) -> Tensor:
    """Under autocast too: bfloat16 rounds a logit of 80 by more than PPO's clipping range."""
    *hidden, last = layers
    for layer in hidden:
        values = layer(values)
    with in_float32(values):
        output: Tensor = last(values.float())
    return output


class MoveScorer(Policy):
    """Reads the situation once, and then scores each legal move by what it leaves."""

    _architecture = MOVE_SCORER
    _input_sizes = SITUATION_SIZE, MOVE_SIZE

    def __init__(
        self,
        situation_layers: Sequence[int] = SITUATION_LAYERS,
        move_layers: Sequence[int] = MOVE_LAYERS,
    ) -> None:
        super().__init__()
        situation_size, move_size = self._input_sizes
        self.situation = mlp([situation_size, *situation_layers, move_layers[0]])
        self.move = nn.Linear(move_size, move_layers[0], bias=False)
        nn.init.orthogonal_(self.move.weight)
        self.head = mlp([*move_layers, 1], last_gain=0.01)

    def forward(self, inputs: Inputs) -> Tensor:
        moves = inputs.moves  # first, as this yields the situation too
        return self._score(inputs.situation, moves, inputs.move_rows)

    def _score(self, situations: Tensor, moves: Tensor, rows: Tensor) -> Tensor:
        # Never in bfloat16: a trained scorer's logits are small differences of large sums.
        with in_float32(moves):
            situations, moves = self.situation(situations), self.move(moves)
            return score_moves(moves, situations, rows, self.head)


class RaceScorer(MoveScorer):
    """The move scorer, which also reads how each move leaves the race to go out, and the odds."""

    _architecture = RACE_SCORER
    _input_sizes = RACE_SITUATION_SIZE, RACE_MOVE_SIZE

    def forward(self, inputs: Inputs) -> Tensor:
        return self._score(*inputs._race(), inputs.move_rows)


class Perceptron(Policy):
    """Plain layers from the raw observation to all 276 logits."""

    _architecture = PERCEPTRON

    def __init__(self, layers: Sequence[int] = LAYERS, output_gain: float = 0.01) -> None:
        super().__init__()
        self.layers = mlp([OBSERVATION_SIZE, *layers, NUM_ACTIONS], output_gain)

    def forward(self, inputs: Inputs) -> Tensor:
        return with_float32_output(self.layers, inputs.observation)


class Recurrent(Policy):
    """The perceptron, with a GRU whose memory is added to the last hidden layer."""

    _architecture = RECURRENT

    def __init__(self, layers: Sequence[int] = LAYERS) -> None:
        super().__init__()
        self.memory_size = layers[-1]
        self.encoder = mlp([OBSERVATION_SIZE, *layers])
        self.cell = nn.GRUCell(self.memory_size, self.memory_size)
        self.head = mlp([self.memory_size, NUM_ACTIONS], last_gain=0.01)

    def forward(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(inputs.observation).relu()
        memory = self.cell(hidden, memory)
        return with_float32_output(self.head, hidden + memory), memory


class Critic(nn.Module, ABC):
    """It sees every hand, and gives a value for each of `seats` seats, from the mover on."""

    whole_match = False
    """Whether an episode is a match, and not a round."""

    def __init__(self, seats: int) -> None:
        super().__init__()
        self.seats = seats

    @abstractmethod
    def encode(self, states: Array, rows: Array, with_opponent: Array) -> Array:
        """Its input, for those `rows` of `BatchEnv.state()`."""

    @torch.no_grad()
    def copy_from(self, other: "Critic") -> None:
        """Take over the weights of a critic of the same layers, for as many seats as both have."""
        for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
            shared = tuple(slice(min(a, b)) for a, b in zip(own.shape, theirs.shape, strict=True))
            own[shared] = theirs[shared]


class RoundCritic(Critic):
    """The reward that is still to come in this round."""

    def __init__(self, layers: Sequence[int], seats: int) -> None:
        super().__init__(seats)
        self.layers = mlp([critic_input_size(seats), *layers, seats], last_gain=0.1)

    def encode(self, states: Array, rows: Array, with_opponent: Array) -> Array:
        return encode_states(states, rows, self.seats, with_opponent)

    def forward(self, states: Tensor) -> Tensor:
        return with_float32_output(self.layers, states)


class MatchCritic(Critic):
    """The win reward, from a softmax over the seats.

    All seats share the weights, at every table size. After the first layer, a seat also reads its
    two neighbours, the mean of all seats, and the mover.
    """

    whole_match = True

    def __init__(self, layers: Sequence[int], seats: int) -> None:
        super().__init__(seats)
        self.seat = nn.Linear(SEAT_SIZE, layers[0], bias=False)
        self.table = nn.Linear(TABLE_SIZE, layers[0])
        sizes = list(pairwise(layers))
        self.near = nn.ModuleList(nn.Linear(3 * a, b, bias=False) for a, b in sizes)
        self.shared = nn.ModuleList(nn.Linear(2 * a, b) for a, b in sizes)
        self.head = mlp([layers[-1], 1], last_gain=0.1)

    def encode(self, states: Array, rows: Array, with_opponent: Array) -> Array:
        return encode_matches(states, rows, with_opponent)

    def forward(self, states: Tensor) -> Tensor:
        seated = states[:, TABLE_SIZE + SEATED :: SEAT_SIZE].sum(dim=1).long()
        sizes, counts = seated.unique_consecutive(return_counts=True)
        values = []
        for size, games in zip(sizes.tolist(), states.split(counts.tolist()), strict=True):
            rewards = (size * self._chances(games, size) - 1) / (size - 1)
            values.append(pad(rewards.T, (0, self.seats - size)))
        return torch.cat(values) if values else states.new_zeros(0, self.seats)

    def _chances(self, states: Tensor, size: int) -> Tensor:
        """[seats, games], for games of one table size."""
        games, states = len(states), states[:, : TABLE_SIZE + size * SEAT_SIZE]
        if torch.is_autocast_enabled("cpu"):  # it builds a bfloat16 kernel for every new shape
            states = pad(states.bfloat16(), (0, 0, 0, -games % _ROWS_MULTIPLE))
        seats = states[:, TABLE_SIZE:].unflatten(1, (size, SEAT_SIZE)).transpose(0, 1)
        hidden = self.seat(seats).add_(self.table(states[:, :TABLE_SIZE])).relu_()
        for near, shared in zip(self.near, self.shared, strict=True):
            mixed = near(torch.cat([hidden, hidden.roll(1, 0), hidden.roll(-1, 0)], dim=2))
            mixed = mixed.add_(shared(torch.cat([hidden.sum(0) / size, hidden[0]], dim=1))).relu_()
            hidden = hidden + mixed if hidden.shape == mixed.shape else mixed
        logits = with_float32_output(self.head, hidden)[..., 0] + PRIOR_UNIT * seats[..., PRIOR]
        return torch.softmax(logits[:, :games], dim=0)


def make_critic(layers: Sequence[int], seats: int, kind: str = ROUND_CRITIC) -> Critic:
    """The arguments are a checkpoint's `critic_options`."""
    return {ROUND_CRITIC: RoundCritic, MATCH_CRITIC: MatchCritic}[kind](layers, seats)
