"""Playing each deal from every seat, to the end of every match."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from zwijn_agents._players.runner import Runner
from zwijn_env import BatchEnv, GameConfig, Step
from zwijn_env._internal import Array
from zwijn_env.actions import NUM_ACTIONS

# Bounds the memory. It is fixed, because agents draw their random numbers batch by batch.
_DEALS_AT_ONCE = 1024


class Callback(Protocol):
    """Sees every step of an arena."""

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        """`seating` is [games, seats]: the index of the runner in each seat."""

    def after(self, step: Step) -> None: ...


def play_deals(
    runners: Sequence[Runner],
    lineup: Sequence[int],
    config: GameConfig,
    seeds: Array,
    on_progress: Callable[[float], object],
    callbacks: Sequence[Callback] = (),
) -> Array:
    """The final scores, as [deals, rotations, places in the lineup].

    `lineup` holds an index into `runners` for each place. In rotation r, place p has seat p + r.
    `on_progress` gets the matches played since its last call, a fraction for each round.
    """
    seats = config.num_players
    rotations = np.arange(seats)[:, None]
    seating = np.array(lineup)[(np.arange(seats) - rotations) % seats]
    scores = []
    for first in range(0, len(seeds), _DEALS_AT_ONCE):
        deals = seeds[first : first + _DEALS_AT_ONCE]
        batch = BatchEnv(len(deals) * seats, copy=False, autoreset=False, config=config)
        step = batch.reset(seeds=np.repeat(deals, seats))
        _play_out(batch, step, runners, np.tile(seating, (len(deals), 1)), on_progress, callbacks)
        by_seat = step.scores.reshape(len(deals), seats, seats)
        scores.append(by_seat[:, rotations, (np.arange(seats) + rotations) % seats])
    return np.concatenate(scores)


def _play_out(
    batch: BatchEnv,
    step: Step,
    runners: Sequence[Runner],
    seating: Array,
    on_progress: Callable[[float], object],
    callbacks: Sequence[Callback],
) -> None:
    playing = np.arange(batch.num_games)
    for runner in runners:
        runner.forget(playing)
    while len(playing):
        actions = np.full(batch.num_games, NUM_ACTIONS)  # finished games ignore theirs
        to_move = seating[playing, step.player[playing]]
        for index, runner in enumerate(runners):
            if len(games := playing[to_move == index]):
                actions[games] = runner.choose(batch, step, games)
        for callback in callbacks:
            callback.before(batch, step, seating, actions)
        step = batch.step(actions)
        for callback in callbacks:
            callback.after(step)
        # By rounds, since the matches run side by side and all end at about the same time.
        on_progress(step.round_done[playing].sum() / batch.config.rounds)
        playing = playing[~step.done[playing]]
