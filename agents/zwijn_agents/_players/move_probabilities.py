"""The probability with which an agent really makes each move.

An agent's `probabilities` may say something else: a network gives its softmax, and plays its
likeliest move.
"""

from typing import Any

import numpy as np

from zwijn_agents._common.errors import users_code
from zwijn_agents._players.base import SeededAgent
from zwijn_agents._players.neural import RecurrentAgent
from zwijn_agents._players.runner import Player
from zwijn_agents._players.scripted import RankingAgent
from zwijn_agents._players.search import SearchAgent
from zwijn_env import InputError
from zwijn_env._internal import Array

_TRIALS = 8  # moves asked of a user's agent in each position
_STANDARD_ERRORS = 6  # by which those may differ from its probabilities
_ROUNDING = 1e-4


def _refusal(player: Player, reason: str) -> InputError:
    return InputError(f"the move probabilities of {player.name!r} cannot be known: {reason}")


def check_knowable(player: Player) -> None:
    if isinstance(player.agent, SearchAgent):
        raise _refusal(player, "its moves depend on the deals that it happens to sample")
    if player.remembers and not isinstance(player.agent, RecurrentAgent):
        raise _refusal(player, "it has a memory of its own, which may depend on chance")
    if not player.has_probabilities:
        raise _refusal(player, "it has no method probabilities(observations, action_masks)")


def move_probabilities(player: Player, observations: Array, masks: Array, previous: Array) -> Array:
    """[rows, 276]. `previous` has the row of the seat's turn before, or -1 at its first."""
    agent: Any = player.agent
    if not isinstance(agent, SeededAgent):
        return _as_observed(player, observations, masks)
    memories = [_memories(agent, observations, masks, previous)] if player.remembers else []
    if isinstance(agent, RankingAgent) or player.agent._sample:
        probs: Array = player.agent.probabilities(observations, masks, *memories)
        return probs
    if isinstance(agent, RecurrentAgent):
        return _one_hot(agent.act_batch_with_memory(observations, masks, *memories)[0], masks)
    return _one_hot(player.agent.act_batch(observations, masks), masks)


def _memories(agent: Any, observations: Array, masks: Array, previous: Array) -> list[Array]:
    """Before each row. A network's memory follows from what it saw, whatever it played."""
    before = np.tile(agent.new_memory(), (len(previous), 1))
    after, rows = before.copy(), np.flatnonzero(previous < 0)
    while len(rows):
        after[rows] = agent.act_batch_with_memory(observations[rows], masks[rows], before[rows])[1]
        rows = np.flatnonzero(np.isin(previous, rows))
        before[rows] = after[previous[rows]]
    return list(before)


def _as_observed(player: Player, observations: Array, masks: Array) -> Array:
    """A user's agent must draw its moves from its probabilities, or always play a likeliest one."""
    agent = player.completed()
    with users_code(f"the agent {player.name}"):
        probs = np.asarray(agent.probabilities(observations.copy(), masks.copy()), np.float64)
        moves = np.array(
            [np.asarray(agent.act_batch(observations.copy(), masks.copy())) for _ in range(_TRIALS)]
        )
    if probs.shape != masks.shape or not (
        (probs >= 0).all() and np.allclose((probs * (masks != 0)).sum(axis=1), 1, atol=_ROUNDING)
    ):
        raise _refusal(player, "its probabilities must be [rows, 276], and 1 over the legal moves")
    is_action = moves.dtype.kind in "iu" and np.isin(moves, range(masks.shape[1])).all()
    rows = np.arange(len(masks))
    if moves.shape != (_TRIALS, len(rows)) or not (is_action and masks[rows, moves].all()):
        raise _refusal(player, "it makes illegal moves")
    of_moves = probs[rows, moves]
    if (moves == moves[0]).all() and (of_moves[0] >= probs.max(axis=1) - _ROUNDING).all():
        return _one_hot(moves[0], masks)
    # Both how often it makes each move, and how likely the moves that it makes are, must fit.
    squares = np.square(probs).sum(axis=1)
    gaps = np.append(_one_hot(moves.ravel(), masks).sum(axis=0), of_moves.sum())
    gaps -= _TRIALS * np.append(probs.sum(axis=0), squares.sum())
    variances = np.append((probs - probs**2).sum(axis=0), (probs**3).sum() - (squares**2).sum())
    allowed = _STANDARD_ERRORS * np.sqrt(_TRIALS * np.abs(variances) + 1)
    if not of_moves.all() or (np.abs(gaps) > allowed).any():
        raise _refusal(
            player, "it neither draws its moves from its probabilities, nor plays the likeliest"
        )
    return probs


def _one_hot(actions: Array, masks: Array) -> Array:
    rows: Array = np.eye(masks.shape[1], dtype=np.float32)[actions]
    return rows
