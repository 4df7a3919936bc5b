"""The networks. A policy gives a logit to every legal move of a batch, and to no other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from zwijn_agents.features._critic import critic_input_size
from zwijn_agents.features._legal import LegalMoves
from zwijn_agents.features._policy import MOVE_SIZE, SITUATION_SIZE, Decisions, describe
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS
from zwijn_env.layout import OBSERVATION_SIZE


def perceptron(sizes: Sequence[int], last_gain: float = 1.0) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, last_gain if index == len(sizes) else 1.0)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def log_softmax_by_row(logits: Tensor, rows: Tensor, num_rows: int) -> Tensor:
    """The log-softmax of a flat list of logits, within each of the `rows` they belong to."""
    highest = logits.new_full((num_rows,), -torch.inf)
    highest.scatter_reduce_(0, rows, logits.detach(), "amax")
    shifted = logits - highest.index_select(0, rows)
    totals = logits.new_zeros(num_rows).index_add(0, rows, shifted.exp())
    return shifted - totals.log().index_select(0, rows)


class Policy(nn.Module, ABC):
    """A network that a checkpoint can hold. `sizes` are its constructor's arguments."""

    architecture: ClassVar[str]
    sizes: dict[str, list[int]]

    @abstractmethod
    def score(self, observations: Array, masks: Array, rows: Array) -> tuple[LegalMoves, Tensor]:
        """The legal moves of those `rows` of a batch, and a logit for each."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class MoveInputs(NamedTuple):
    """`Decisions` as tensors."""

    situations: Tensor
    moves: Tensor
    rows: Tensor

    @classmethod
    def of(cls, decisions: Decisions, device: torch.device) -> Self:
        arrays = decisions.situations, decisions.moves, decisions.legal.rows
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))


class MoveScorer(Policy):
    """Reads the situation once, and then scores each legal move by what it leaves."""

    architecture = "move-scorer"

    def __init__(self, situation_layers: Sequence[int], move_layers: Sequence[int]) -> None:
        super().__init__()
        self.sizes = {"situation_layers": list(situation_layers), "move_layers": list(move_layers)}
        self.situation = perceptron([SITUATION_SIZE, *situation_layers, move_layers[0]])
        self.move = nn.Linear(MOVE_SIZE, move_layers[0], bias=False)
        nn.init.orthogonal_(self.move.weight)
        self.head = perceptron([*move_layers, 1], last_gain=0.01)

    def forward(self, inputs: MoveInputs) -> Tensor:
        mixed = self.situation(inputs.situations).index_select(0, inputs.rows)
        mixed = mixed.addmm_(inputs.moves.to(mixed.dtype), self.move.weight.to(mixed.dtype).T)
        logits: Tensor = self.head(mixed.relu_())
        return logits.squeeze(1).float()

    def score(self, observations: Array, masks: Array, rows: Array) -> tuple[LegalMoves, Tensor]:
        decisions = describe(observations, masks, rows)
        return decisions.legal, self(MoveInputs.of(decisions, self.device))


class Critic(nn.Module):
    """From a summary of every hand, what the rest of the round is worth to each seat."""

    def __init__(self, layers: Sequence[int], seats: int) -> None:
        super().__init__()
        self.sizes = {"layers": list(layers), "seats": seats}
        self.seats = seats
        self.layers = perceptron([critic_input_size(seats), *layers, seats], last_gain=0.1)

    def forward(self, states: Tensor) -> Tensor:
        """A value for every seat, from the mover on."""
        values: Tensor = self.layers(states)
        return values.float()

    @torch.no_grad()
    def copy_from(self, other: "Critic") -> None:
        """Take over the weights of a critic of the same layers, for as many seats as both have."""
        for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
            shared = tuple(slice(min(a, b)) for a, b in zip(own.shape, theirs.shape, strict=True))
            own[shared] = theirs[shared]


class PlainPolicy(Policy):
    """A perceptron from the observation to all 276 logits, as Stable-Baselines3 trains one."""

    architecture = "perceptron"

    def __init__(self, layers: Sequence[int]) -> None:
        super().__init__()
        self.sizes = {"layers": list(layers)}
        self.layers = perceptron([OBSERVATION_SIZE, *layers, NUM_ACTIONS])

    def score(self, observations: Array, masks: Array, rows: Array) -> tuple[LegalMoves, Tensor]:
        legal = LegalMoves.of(masks[rows])
        logits = self.layers(torch.from_numpy(observations[rows]).to(self.device))
        return legal, logits[torch.from_numpy(legal.rows), torch.from_numpy(legal.actions)]
