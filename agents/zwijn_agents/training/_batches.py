"""What one optimiser step learns from, and two ways to rearrange it: pruning, and sequences."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_env._internal import Array


class Batch(NamedTuple):
    """The policy's part is one step of all games, or with memory some whole sequences."""

    turns: list[Decisions]
    """One, or the sequences' first turns, their second turns and so on, the longest first."""
    memory: Array
    """Before the first turns."""
    old_move_log_probs: Tensor
    """Of every legal move, when it was played."""
    tried: Tensor
    """[1, rows], the chosen move's index among all legal ones. Paired advantages add a second."""
    advantages: Tensor
    """One for each move that was tried."""
    critic_inputs: Tensor
    """For one step of all games."""
    returns: Tensor
    """[games, seats], the critic's targets."""
    move_log_probs: Tensor = torch.empty(0)
    """Of every legal move, by the policy as it is now. They are there for `loss`."""

    @property
    def choices(self) -> int:
        """The rows with more than one legal move."""
        return sum(int(np.count_nonzero(turn.legal.counts > 1)) for turn in self.turns)


def pruned(batch: Batch, least_probability: float) -> Batch:
    """Without the unlikely moves that were not tried: most moves, with next to no gradient."""
    is_kept = batch.old_move_log_probs >= math.log(least_probability)
    is_kept[batch.tried] = True
    kept = is_kept.nonzero()[:, 0]
    turn = batch.turns[0].keeping(kept.cpu().numpy())
    rows = kept.new_tensor(turn.legal.rows)
    return batch._replace(
        turns=[turn],
        old_move_log_probs=log_softmax_by_row(batch.old_move_log_probs[kept], rows, len(turn)),
        tried=torch.searchsorted(kept, batch.tried),
    )


def by_sequence(by_step: list[Batch], sequences: list[Array]) -> list[Batch]:
    """Deal the same rows out again, so that a gradient can run back through a seat's turns.

    `sequences` has a number for each row of each step. Rows that share one stay together, in order.
    """
    turns = [batch.turns[0] for batch in by_step]
    observations = np.concatenate([turn.observations() for turn in turns])
    masks = np.concatenate([turn.masks() for turn in turns])
    memory = np.concatenate([batch.memory for batch in by_step])
    old_move_log_probs = torch.cat([batch.old_move_log_probs for batch in by_step])
    advantages = torch.cat([batch.advantages for batch in by_step], dim=1)
    tried = torch.cat([batch.tried for batch in by_step], dim=1)
    counts = np.concatenate([turn.legal.counts for turn in turns])
    starts = counts.cumsum() - counts  # of each row's legal moves, in the list of all steps
    starts_in_step = np.concatenate([turn.legal.starts[:-1] for turn in turns])

    numbers = np.concatenate(sequences)
    order = np.argsort(numbers, kind="stable")
    _, firsts, lengths = np.unique(numbers[order], return_index=True, return_counts=True)
    longest_first = np.argsort(-lengths, kind="stable")

    batches = []
    for index, batch in enumerate(by_step):
        own = longest_first[index :: len(by_step)]
        rows_by_turn = [
            order[firsts[own[lengths[own] > turn]] + turn]
            for turn in range(lengths[own].max(initial=1))
        ]
        rows = np.concatenate(rows_by_turn)
        new_starts = counts[rows].cumsum() - counts[rows]
        legal = np.repeat(starts[rows] - new_starts, counts[rows]) + np.arange(counts[rows].sum())
        batches.append(
            batch._replace(
                turns=[Decisions(observations, masks, each) for each in rows_by_turn],
                memory=memory[rows_by_turn[0]],
                old_move_log_probs=old_move_log_probs[legal],
                tried=tried[:, rows] + tried.new_tensor(new_starts - starts_in_step[rows]),
                advantages=advantages[:, rows],
            )
        )
    return batches
