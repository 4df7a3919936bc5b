"""What one optimiser step learns from, and two ways to rearrange it: pruning, and sequences."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks import CriticInputs, Inputs
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_env._internal import Array


@dataclass(frozen=True)
class Batch:
    """What one optimiser step learns from.

    The policy's rows are its turns in one step of all games, or with memory some whole sequences.
    """

    _decisions: Decisions
    _turns: list[Decisions]  # the same rows: the sequences' first turns, their second, and so on
    _memory: Array  # before the first turns
    _tried: Tensor  # [moves tried, rows], indexes among all legal moves
    old_move_log_probs: Tensor
    """Of each legal move, when it was played."""
    advantages: Tensor
    """Of each move that was tried: every row's own, and then any alternatives of those."""
    critic_inputs: CriticInputs
    """For one step of all games, those with a forced move too."""
    returns: Tensor
    """[games, seats], the critic's targets, from the mover on."""
    move_log_probs: Tensor = field(default_factory=lambda: torch.empty(0))
    """Of each legal move, by the policy as it is now."""
    outputs: dict[str, Tensor] = field(default_factory=dict)
    """What the policy has put in `inputs.outputs`. A built-in one gives a layer, "hidden"."""

    @cached_property
    def inputs(self) -> Inputs:
        """What the policy read."""
        return Inputs(self._decisions, self._tried.device)

    @cached_property
    def state(self) -> Tensor:
        """float32 [rows, 350], with every hand."""
        return torch.from_numpy(self._decisions.states()).to(self._tried.device)

    @property
    def actions(self) -> Tensor:
        """The action id of each move that was tried."""
        return self.inputs.move_actions[self._tried.ravel()]

    @property
    def rows(self) -> Tensor:
        """The row of each move that was tried."""
        return self.inputs.move_rows[self._tried.ravel()]

    @property
    def log_prob(self) -> Tensor:
        """Of each move that was tried, by the policy as it is now."""
        return self.move_log_probs[self._tried.ravel()]

    @property
    def choices(self) -> int:
        """The number of rows with more than one legal move."""
        return int(np.count_nonzero(self._decisions.legal.counts > 1))


def pruned(batch: Batch, least_probability: float) -> Batch:
    """Without the unlikely moves that were not tried: most moves, with next to no gradient."""
    is_kept = batch.old_move_log_probs >= math.log(least_probability)
    is_kept[batch._tried] = True
    kept = is_kept.nonzero()[:, 0]
    turn = batch._decisions.keeping(kept.cpu().numpy())
    rows = kept.new_tensor(turn.legal.rows)
    return replace(
        batch,
        _decisions=turn,
        _turns=[turn],
        old_move_log_probs=log_softmax_by_row(batch.old_move_log_probs[kept], rows, len(turn)),
        _tried=torch.searchsorted(kept, batch._tried),
    )


def by_sequence(by_step: list[Batch], sequences: list[Array]) -> list[Batch]:
    """Deal the same rows out again, so that a gradient can run back through a seat's turns.

    `sequences` has a number for each row of each step. Rows that share one stay together, in order.
    """
    turns = [batch._decisions for batch in by_step]
    states = np.concatenate([turn.states() for turn in turns])
    rules = np.concatenate([turn.rules() for turn in turns])
    masks = np.concatenate([turn.masks() for turn in turns])
    memory = np.concatenate([batch._memory for batch in by_step])
    old_move_log_probs = torch.cat([batch.old_move_log_probs for batch in by_step])
    advantages = torch.cat([batch.advantages.view_as(batch._tried) for batch in by_step], dim=1)
    tried = torch.cat([batch._tried for batch in by_step], dim=1)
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
            replace(
                batch,
                _decisions=Decisions(states, masks, rows, rules),
                _turns=[Decisions(states, masks, each, rules) for each in rows_by_turn],
                _memory=memory[rows_by_turn[0]],
                old_move_log_probs=old_move_log_probs[legal],
                _tried=tried[:, rows] + tried.new_tensor(new_starts - starts_in_step[rows]),
                advantages=advantages[:, rows].ravel(),
            )
        )
    return batches
