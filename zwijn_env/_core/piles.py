"""Moving cards between hands and piles."""

from zwijn_env._cards import BOAR, FARMER, NUM_CARDS, NUM_VALUES
from zwijn_env._compile import compiled, inlined
from zwijn_env._core.chance import shuffle
from zwijn_env._core.state import Game, Pile, Seat


@inlined
def push(pile: Pile, card: int) -> None:
    pile.cards[pile.size] = card
    pile.size += 1


@inlined
def pop(pile: Pile) -> int:
    pile.size -= 1
    card: int = pile.cards[pile.size]
    return card


@inlined
def give(seat: Seat, card: int) -> None:
    seat.hand[card] += 1
    seat.size += 1


@inlined
def take(seat: Seat, card: int) -> None:
    seat.hand[card] -= 1
    seat.size -= 1


@inlined
def put_on_table(game: Game, card: int) -> None:
    push(game.specials if card == FARMER or card == BOAR else game.discard, card)  # noqa: SIM109
    game.laid[card] += 1


@inlined
def lay(game: Game, seat: Seat, card: int) -> None:
    take(seat, card)
    put_on_table(game, card)


@inlined
def clear_table(game: Game) -> None:
    game.discard.size = 0
    game.specials.size = 0
    for card in range(NUM_CARDS):
        game.laid[card] = 0


@compiled
def _reshuffle(game: Game) -> None:
    """Ruling 11: all that was laid, but for the top card, becomes the draw pile."""
    top_card = pop(game.discard)
    while game.discard.size > 0:
        push(game.draw, pop(game.discard))
    while game.specials.size > 0:
        push(game.draw, pop(game.specials))
    clear_table(game)
    put_on_table(game, top_card)
    shuffle(game.draw, game.reshuffle_generator)


@compiled
def draw_cards(game: Game, seat: Seat, wanted: int) -> int:
    """Draw what there is, up to `wanted` cards, and return how many that was."""
    drawn = 0
    while drawn < wanted:
        if game.draw.size == 0:
            _reshuffle(game)
            if game.draw.size == 0:
                break
        give(seat, pop(game.draw))
        drawn += 1
    for pig in range(NUM_VALUES):
        memory = seat.drew_on[pig]
        seat.drew_on[pig] = max(memory - drawn, min(memory, 1))
    return drawn
