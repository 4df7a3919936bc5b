"""Giving each seat its own rewards, those that it earned off its turn too.

A round usually ends on somebody else's move, so a learner that reads only the reward of its own
steps misses most of its losses. All arrays are [steps, games, ...], as `BatchEnv` yields them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zwijn_env import InputError
from zwijn_env._internal import Array


class Credit(NamedTuple):
    """Each move as a transition of the seat that made it. All are [steps, games]."""

    rewards: NDArray[np.float64]
    """What the mover earned, from this move up to its next one or the episode's end."""
    done: NDArray[np.bool_]
    """Whether the episode ended before the mover's next move."""
    next_step: NDArray[np.int64]
    """The step of the mover's next move; -1 if `done`, or if the steps given end before it."""


def credit_moves(players: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> Credit:
    """Turn a stream of all seats' moves into each seat's own transitions.

    `players[t]` is who moved in step t; `rewards[t]`, by seat, and `done[t]` are what that step
    returned. What a seat earns before its first move of an episode follows from none of its
    moves, and is left out.
    """
    players, rewards, done = _check(players, rewards, done)
    steps, games, seats = rewards.shape
    credit = Credit(np.zeros((steps, games)), np.zeros_like(done), np.zeros((steps, games), "i8"))
    earned, ended = np.zeros((games, seats)), np.zeros((games, seats), bool)
    following = np.full((games, seats), -1)
    for step in reversed(range(steps)):
        earned[done[step]], ended[done[step]], following[done[step]] = 0, True, -1
        earned += rewards[step]
        movers = np.arange(games), players[step]
        for credited, running in zip(credit, (earned, ended, following), strict=True):
            credited[step] = running[movers]
        earned[movers], ended[movers], following[movers] = 0, False, step
    return credit


def seat_returns(
    players: ArrayLike,
    rewards: ArrayLike,
    done: ArrayLike,
    values: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.95,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The mover's advantage [steps, games], and every seat's λ-return [steps, games, seats].

    `values` is [steps + 1, games, seats]: a critic's value for each seat before each step, and
    after the last. NaN marks a state that the critic skipped, such as a forced move: returns pass
    through it, and its advantage is NaN. The other arguments are those of `credit_moves`.
    """
    players, rewards, done = _check(players, rewards, done)
    values = np.asarray(values, np.float32)
    if values.shape != (len(rewards) + 1, *rewards.shape[1:]):
        raise InputError(
            f"values must have one step more than rewards {rewards.shape}, not {values.shape}"
        )
    returns = np.empty(rewards.shape, np.float32)
    future = values[-1]
    for step in reversed(range(len(rewards))):
        returns[step] = rewards[step] + gamma * np.where(done[step, :, None], 0, future)
        blended = gae_lambda * returns[step] + (1 - gae_lambda) * values[step]
        future = np.where(np.isnan(values[step]), returns[step], blended)
    advantages = np.take_along_axis(returns - values[:-1], players[..., None], axis=2)
    return advantages[..., 0], returns


def _check(players: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> tuple[Array, Array, Array]:
    players, rewards, done = np.asarray(players), np.asarray(rewards), np.asarray(done, bool)
    if rewards.ndim != 3 or not players.shape == done.shape == rewards.shape[:2]:
        raise InputError(
            "players and done must be [steps, games], and rewards [steps, games, seats], not "
            f"{players.shape}, {done.shape} and {rewards.shape}"
        )
    if players.dtype.kind not in "iu" or ((players < 0) | (players >= rewards.shape[2])).any():
        raise InputError(f"players must be seats: integers from 0 to {rewards.shape[2] - 1}")
    return players, rewards, done
