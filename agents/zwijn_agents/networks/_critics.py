"""The two critics. Their attributes' names are the keys in stored checkpoints."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from zwijn_agents._architectures import MATCH_CRITIC, ROUND_CRITIC
from zwijn_agents.features._critic import critic_input_size
from zwijn_agents.features._match_critic import PRIOR, PRIOR_UNIT, SEAT_SIZE, SEATED, TABLE_SIZE
from zwijn_agents.networks._layers import mlp, with_float32_output

_ROWS_MULTIPLE = 64


class Critic(nn.Module):
    """It sees every hand, and gives a value for each of `seats` seats, from the mover on."""

    def __init__(self, seats: int) -> None:
        super().__init__()
        self.seats = seats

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

    def forward(self, states: Tensor) -> Tensor:
        return with_float32_output(self.layers, states)


class MatchCritic(Critic):
    """The win reward, from a softmax over the seats.

    All seats share the weights, at every table size. After the first layer, a seat also reads its
    two neighbours, the mean of all seats, and the mover.
    """

    def __init__(self, layers: Sequence[int], seats: int) -> None:
        super().__init__(seats)
        self.seat = nn.Linear(SEAT_SIZE, layers[0], bias=False)
        self.table = nn.Linear(TABLE_SIZE, layers[0])
        sizes = list(pairwise(layers))
        self.near = nn.ModuleList(nn.Linear(3 * a, b, bias=False) for a, b in sizes)
        self.shared = nn.ModuleList(nn.Linear(2 * a, b) for a, b in sizes)
        self.head = mlp([layers[-1], 1], last_gain=0.1)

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
