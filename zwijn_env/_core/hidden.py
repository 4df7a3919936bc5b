"""Dealing anew the cards that one seat cannot see."""

import numpy as np

from zwijn_env._cards import DUNG, NUM_CARDS
from zwijn_env._compile import compiled
from zwijn_env._core.chance import HIDDEN_CARDS, RESHUFFLES, derive, shuffle
from zwijn_env._core.piles import pop, push
from zwijn_env._core.rules import is_out, seat_after
from zwijn_env._core.state import Array, Game


@compiled
def reseed(game: Game, seed: np.uint64) -> None:
    """Replace all chance that is still to come: reshuffles, later deals and later matches."""
    game.seed = seed
    game.reshuffle_generator.state = derive(seed, RESHUFFLES + game.round)
    game.deal_generator.state = derive(seed, HIDDEN_CARDS)


@compiled
def reshuffle(game: Game, seed: np.uint64) -> None:
    reseed(game, seed)
    shuffle(game.draw, game.deal_generator)


@compiled
def make_draw_pile(game: Game, counts: Array) -> None:
    game.draw.size = 0
    for card in range(NUM_CARDS):
        for _ in range(counts[card]):
            push(game.draw, card)
    shuffle(game.draw, game.deal_generator)


@compiled
def redeal(game: Game, observer: int, seed: np.uint64, unseen: Array) -> None:
    """Uniform over the deals that fit. It reads no hidden card, so it can give none away."""
    reseed(game, seed)
    for card in range(NUM_CARDS):
        unseen[card] = game.deck[card] - game.laid[card] - game.seats[observer].hand[card]
    for further in range(1, game.num_players):
        unseen[DUNG] -= game.seats[seat_after(game, observer, further)].known_dung
    fits = False
    while not fits:  # the true deal fits, and with three heaps at most, so do many
        make_draw_pile(game, unseen)
        fits = True
        for further in range(1, game.num_players):
            seat = game.seats[seat_after(game, observer, further)]
            for card in range(NUM_CARDS):
                seat.hand[card] = seat.known_dung if card == DUNG else 0
            for _ in range(seat.size - seat.known_dung):
                seat.hand[pop(game.draw)] += 1
            fits &= not is_out(seat)  # that hand would have ended the round
