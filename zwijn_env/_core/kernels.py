"""The loops over games that Python calls. They check no bounds: their callers validate first."""

from typing import Any

import numpy as np

from zwijn_env._compile import compiled, kernel
from zwijn_env._core import hidden
from zwijn_env._core.chance import NEXT_MATCH, derive
from zwijn_env._core.legal import write_mask
from zwijn_env._core.numbering import NUM_ACTIONS
from zwijn_env._core.observation import write_hidden, write_observation
from zwijn_env._core.prefetch import prefetch
from zwijn_env._core.rules import play, reward_points, start_match
from zwijn_env._core.state import Array, Game

_TOO_MANY_TO_CACHE = 2048  # games; with fewer, prefetching costs more than it saves
_AHEAD = 2  # games


@compiled
def _observe(game: Game, seat: Any, out: Array) -> None:
    write_observation(game, seat, out)


@kernel
def start(games: Array, seeds: Array, chosen: Array) -> None:
    for index in range(len(games)):
        if chosen[index]:
            start_match(games[index], seeds[index])


@kernel
def next_seeds(seeds: Array) -> None:
    """Replace each match's seed by that of the match after it."""
    for index in range(len(seeds)):
        seeds[index] = derive(seeds[index], NEXT_MATCH)


@kernel
def first_illegal(actions: Array, moving: Array, masks: Array) -> int:
    for index in range(len(actions)):
        action = actions[index]
        if moving[index] and not (0 <= action < NUM_ACTIONS and masks[index, action]):
            return index
    return -1


@kernel
def advance(
    games: Array,
    actions: Array,
    moving: Array,
    changed: Array,
    autoreset: bool,
    observations: Array,
    masks: Array,
    players: Array,
    rewards: Array,
    scores: Array,
    round_done: Array,
    done: Array,
) -> None:
    """Play the `moving` games' actions, and bring the outputs of the `changed` ones up to date."""
    for index in range(len(games)):
        game = games[index]
        if len(games) >= _TOO_MANY_TO_CACHE and index + _AHEAD < len(games):
            prefetch(games, index + _AHEAD)
            prefetch(observations, index + _AHEAD)
            prefetch(masks, index + _AHEAD)
        for seat in range(game.num_players):
            rewards[index, seat] = 0
        round_done[index] = moving[index] and play(game, actions[index], rewards[index])
        for seat in range(game.num_players):
            scores[index, seat] = game.seats[seat].score
        done[index] = game.over
        if game.over and autoreset:
            start_match(game, derive(game.seed, NEXT_MATCH))
        if changed[index]:
            players[index] = game.player
            _observe(game, np.int64(game.player), observations[index])
            write_mask(game, masks[index])


@kernel
def observe(games: Array, seats: Array, out: Array) -> None:
    for index in range(len(games)):
        _observe(games[index], seats[index], out[index])


@kernel
def add_hidden(games: Array, states: Array) -> None:
    for index in range(len(games)):
        write_hidden(games[index], states[index])


@kernel
def round_results(
    games: Array, ended: Array, penalties: Array, points: Array, heaps: Array
) -> None:
    for index in range(len(games)):
        if ended[index]:
            game = games[index]
            reward_points(game, points[index])
            for seat in range(game.num_players):
                penalties[index, seat] = game.round_results[seat].penalty
                heaps[index, seat] = game.round_results[seat].dung_heaps


@kernel
def seed_position(games: Array, unnamed: Array) -> None:
    """Seed the one game's reshuffles, and make its draw pile of the `unnamed` cards, shuffled."""
    hidden.reseed(games[0], games[0].seed)
    hidden.make_draw_pile(games[0], unnamed)


@kernel
def redeal(games: Array, seats: Array, seeds: Array, scratch: Array) -> None:
    for index in range(len(games)):
        hidden.redeal(games[index], seats[index], seeds[index], scratch)


@kernel
def reshuffle(games: Array, seeds: Array) -> None:
    for index in range(len(games)):
        hidden.reshuffle(games[index], seeds[index])
