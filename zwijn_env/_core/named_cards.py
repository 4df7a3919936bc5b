"""Play in which the caller names every card that is dealt or drawn. The rules stay the engine's.

These kernels take an array of one game. Whatever order its draw pile has means nothing.
"""

from zwijn_env._cards import NUM_CARDS
from zwijn_env._compile import compiled, inlined, kernel
from zwijn_env._core.legal import write_mask
from zwijn_env._core.piles import clear_table, give, push, put_on_table
from zwijn_env._core.rules import play
from zwijn_env._core.state import Array, Game, Pile


@compiled
def _play(game: Game, action: int, rewards: Array) -> bool:
    return play(game, action, rewards)


@compiled
def _write_mask(game: Game, mask: Array) -> None:
    write_mask(game, mask)


@inlined
def _count(pile: Pile, counts: Array) -> None:
    for place in range(pile.size):
        counts[pile.cards[place]] += 1


@inlined
def _copy(source: Pile, target: Pile) -> None:
    target.size = 0
    for place in range(source.size):
        push(target, source.cards[place])


@inlined
def _fill(pile: Pile, counts: Array) -> None:
    pile.size = 0
    for card in range(NUM_CARDS):
        for _ in range(counts[card]):
            push(pile, card)


@kernel
def name_deal(games: Array, starter: int, cards: Array, rest: Array, mask: Array) -> None:
    """Replace the deal that was just made. `cards` has each hand in turn, and then the top."""
    game = games[0]
    for index in range(game.num_players):
        seat = game.seats[index]
        seat.size = 0
        for card in range(NUM_CARDS):
            seat.hand[card] = 0
        for place in range(game.hand_size):
            give(seat, cards[index * game.hand_size + place])
    clear_table(game)
    put_on_table(game, cards[-1])
    game.top = cards[-1] + 1
    game.player = game.starter = starter
    _fill(game.draw, rest)
    _write_mask(game, mask)


@kernel
def rehearse(games: Array, copies: Array, action: int, rewards: Array, piles: Array) -> int:
    """Make a move in a copy of the game, to learn how many cards it draws.

    If any, `piles` gets the counts of the draw pile and of what a reshuffle adds after that, and
    the game gives up the cards of that reshuffle.
    """
    game, copy = games[0], copies[0]
    copy.max_turns += 1  # or the next deal would hide what the round's last turn drew
    before, after = game.seats[game.player], copy.seats[game.player]
    if _play(copy, action, rewards) or after.size <= before.size:
        return 0
    _count(game.draw, piles[0])
    _count(copy.draw, piles[1])
    for card in range(NUM_CARDS):
        piles[1, card] += after.hand[card] - before.hand[card] - piles[0, card]
        game.laid[card] = copy.laid[card]
    _copy(copy.discard, game.discard)
    _copy(copy.specials, game.specials)
    drawn: int = after.size - before.size
    return drawn


@kernel
def stack_draw_pile(games: Array, cards: Array, rest: Array) -> None:
    """Put `cards` on top of the counts in `rest`, so that they are drawn in this order."""
    _fill(games[0].draw, rest)
    for place in range(len(cards) - 1, -1, -1):
        push(games[0].draw, cards[place])


@kernel
def move(games: Array, action: int, rewards: Array, mask: Array) -> bool:
    """Whether that ended a round."""
    ended = _play(games[0], action, rewards)
    _write_mask(games[0], mask)
    return ended
