"""The built-in networks. Their attributes' names are the keys in stored checkpoints."""

from collections.abc import Sequence

from torch import Tensor, nn

from zwijn_agents._architectures import (
    LAYERS,
    MOVE_LAYERS,
    MOVE_SCORER,
    PERCEPTRON,
    RACE_SCORER,
    RECURRENT,
    SITUATION_LAYERS,
)
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE
from zwijn_agents.features._race_policy import RACE_MOVE_SIZE, RACE_SITUATION_SIZE
from zwijn_agents.networks._fused import score_moves
from zwijn_agents.networks._layers import in_float32, mlp, with_float32_output
from zwijn_agents.networks._policy import Inputs, Policy
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE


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
