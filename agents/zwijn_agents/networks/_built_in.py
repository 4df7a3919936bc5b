"""The built-in networks. Their attributes' names are the keys in stored checkpoints."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn

from zwijn_agents._architectures import (
    LAYERS,
    MOVE_LAYERS,
    MOVE_SCORER,
    PERCEPTRON,
    RECURRENT,
    SITUATION_LAYERS,
)
from zwijn_agents.features._critic import critic_input_size
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE
from zwijn_agents.networks._fused import score_moves
from zwijn_agents.networks._policy import Inputs, Policy
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE


def _mlp(sizes: Sequence[int], last_gain: float = 1.0) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if index == len(sizes) else 1.0)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def _in_float32(values: Tensor) -> AbstractContextManager[object]:
    kind = values.device.type
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


def _with_float32_output(mlp: nn.Sequential, values: Tensor) -> Tensor:
    """Under autocast too: bfloat16 rounds a logit of 80 by more than PPO's clipping range."""
    *hidden, last = mlp
    for layer in hidden:
        values = layer(values)
    with _in_float32(values):
        output: Tensor = last(values.float())
    return output


class MoveScorer(Policy):
    """Reads the situation once, and then scores each legal move by what it leaves."""

    _architecture = MOVE_SCORER

    def __init__(
        self,
        situation_layers: Sequence[int] = SITUATION_LAYERS,
        move_layers: Sequence[int] = MOVE_LAYERS,
    ) -> None:
        super().__init__()
        self.situation = _mlp([SITUATION_SIZE, *situation_layers, move_layers[0]])
        self.move = nn.Linear(MOVE_SIZE, move_layers[0], bias=False)
        nn.init.orthogonal_(self.move.weight)
        self.head = _mlp([*move_layers, 1], last_gain=0.01)

    def forward(self, inputs: Inputs) -> Tensor:
        moves = inputs.moves
        # Never in bfloat16: a trained scorer's logits are small differences of large sums.
        with _in_float32(moves):
            situations, moves = self.situation(inputs.situation), self.move(moves)
            return score_moves(moves, situations, inputs.move_rows, self.head)


class Perceptron(Policy):
    """Plain layers from the raw observation to all 276 logits."""

    _architecture = PERCEPTRON

    def __init__(self, layers: Sequence[int] = LAYERS, output_gain: float = 0.01) -> None:
        super().__init__()
        self.layers = _mlp([OBSERVATION_SIZE, *layers, NUM_ACTIONS], output_gain)

    def forward(self, inputs: Inputs) -> Tensor:
        return _with_float32_output(self.layers, inputs.observation)


class Recurrent(Policy):
    """The perceptron, with a GRU whose memory is added to the last hidden layer."""

    _architecture = RECURRENT

    def __init__(self, layers: Sequence[int] = LAYERS) -> None:
        super().__init__()
        self.memory_size = layers[-1]
        self.encoder = _mlp([OBSERVATION_SIZE, *layers])
        self.cell = nn.GRUCell(self.memory_size, self.memory_size)
        self.head = _mlp([self.memory_size, NUM_ACTIONS], last_gain=0.01)

    def forward(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(inputs.observation).relu()
        memory = self.cell(hidden, memory)
        return _with_float32_output(self.head, hidden + memory), memory


class Critic(nn.Module):
    """From a summary of every hand, each seat's value for the rest of the round."""

    def __init__(self, layers: Sequence[int], seats: int) -> None:
        super().__init__()
        self.seats = seats
        self.layers = _mlp([critic_input_size(seats), *layers, seats], last_gain=0.1)

    def forward(self, states: Tensor) -> Tensor:
        """A value for every seat, from the mover on."""
        return _with_float32_output(self.layers, states)

    @torch.no_grad()
    def copy_from(self, other: "Critic") -> None:
        """Take over the weights of a critic of the same layers, for as many seats as both have."""
        for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
            shared = tuple(slice(min(a, b)) for a, b in zip(own.shape, theirs.shape, strict=True))
            own[shared] = theirs[shared]
