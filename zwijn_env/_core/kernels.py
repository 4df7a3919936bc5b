"""The loops over games that Python calls. They check no bounds: their callers validate first."""

from typing import Any

import numpy as np

from zwijn_env._cards import DUNG, NUM_CARDS
from zwijn_env._compile import compiled, kernel, prefetch
from zwijn_env._core.chance import HIDDEN_CARDS, NEXT_MATCH, RESHUFFLES, derive, shuffle
from zwijn_env._core.legal import write_mask
from zwijn_env._core.moves import NUM_ACTIONS
from zwijn_env._core.observation import write_hidden, write_observation
from zwijn_env._core.piles import pop, push
from zwijn_env._core.rules import is_out, play, reward_points, seat_after, start_match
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


# Dealing anew the cards that one seat cannot see.


@compiled
def _reseed(game: Game, seed: np.uint64) -> None:
    """Replace all chance that is still to come: reshuffles, later deals and later matches."""
    game.seed = seed
    game.reshuffle_generator.state = derive(seed, RESHUFFLES + game.round)
    game.deal_generator.state = derive(seed, HIDDEN_CARDS)


@compiled
def _make_draw_pile(game: Game, counts: Array) -> None:
    game.draw.size = 0
    for card in range(NUM_CARDS):
        for _ in range(counts[card]):
            push(game.draw, card)
    shuffle(game.draw, game.deal_generator)


@compiled
def _redeal(game: Game, observer: int, seed: np.uint64, unseen: Array) -> None:
    """Uniform over the deals that fit. It reads no hidden card, so it can give none away."""
    _reseed(game, seed)
    for card in range(NUM_CARDS):
        unseen[card] = game.deck[card] - game.laid[card] - game.seats[observer].hand[card]
    for further in range(1, game.num_players):
        unseen[DUNG] -= game.seats[seat_after(game, observer, further)].known_dung
    fits = False
    while not fits:  # the true deal fits, and with three heaps at most, so do many
        _make_draw_pile(game, unseen)
        fits = True
        for further in range(1, game.num_players):
            seat = game.seats[seat_after(game, observer, further)]
            for card in range(NUM_CARDS):
                seat.hand[card] = seat.known_dung if card == DUNG else 0
            for _ in range(seat.size - seat.known_dung):
                seat.hand[pop(game.draw)] += 1
            fits &= not is_out(seat)  # that hand would have ended the round


@kernel
def seed_position(games: Array, unnamed: Array) -> None:
    """Seed the one game's reshuffles, and make its draw pile of the `unnamed` cards, shuffled."""
    _reseed(games[0], games[0].seed)
    _make_draw_pile(games[0], unnamed)


@kernel
def redeal(games: Array, seats: Array, seeds: Array, scratch: Array) -> None:
    for index in range(len(games)):
        _redeal(games[index], seats[index], seeds[index], scratch)


@kernel
def reshuffle(games: Array, seeds: Array) -> None:
    for index in range(len(games)):
        game = games[index]
        _reseed(game, seeds[index])
        shuffle(game.draw, game.deal_generator)
