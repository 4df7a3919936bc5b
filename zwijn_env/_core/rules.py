"""What a legal move does, from the deal to the final score. For rulings, see the rules page.

A turn is a match, a pair, a farmer, a boar, a dung heap or a draw. A round ends when a hand is
empty or all dung, and everybody scores the penalties left in their hand. The lowest total wins.
"""

import numpy as np

from zwijn_env._cards import BOAR, DUNG, FARMER, LUCKY, MAX_DUNG, NUM_CARDS, NUM_VALUES, PENALTIES
from zwijn_env._compile import compiled, inlined
from zwijn_env._config import POINTS_PER_REWARD, THREE_DUNG_SCORE
from zwijn_env._core.chance import DEALS, RESHUFFLES, STARTER, below, derive, shuffle
from zwijn_env._core.moves import (
    ANSWER_BOAR,
    DRAW,
    DUNG_WITH_LUCKY,
    DUNG_WITH_PIG,
    GRUNT,
    LUCKY_FACES,
    LUCKY_UNDER,
    MATCH,
    NO_ACTION,
    NUM_FACES,
    PAIR,
    PLAY_BOAR,
    PLAY_FARMER,
)
from zwijn_env._core.piles import clear_table, draw_cards, give, lay, pop, push, put_on_table, take
from zwijn_env._core.state import (
    BOAR_PENDING,
    FARMER_PENDING,
    FRESH,
    NO_GRUNT,
    NOBODY,
    NOTHING_PENDING,
    Array,
    Game,
    Seat,
)

FORGOTTEN_GRUNT_CARDS = 2
MOST_GRUNTS = 2


@inlined
def seat_after(game: Game, seat: int, further: int) -> int:
    seat += further
    wrapped: int = seat - game.num_players
    return wrapped if wrapped >= 0 else seat


@inlined
def _score_hand(hand: Array, three_dung_score: int) -> int:
    penalty: int = three_dung_score if hand[DUNG] == MAX_DUNG else hand[DUNG] * PENALTIES[DUNG]
    for card in range(DUNG):
        penalty += hand[card] * PENALTIES[card]
    return penalty


@inlined
def hand_penalty(hand: Array) -> int:
    """In the standard game. Observations and features hold this one, whatever the house rules."""
    return _score_hand(hand, THREE_DUNG_SCORE)


@inlined
def is_out(seat: Seat) -> bool:
    """Whether the hand is empty, or nothing but dung heaps."""
    out: bool = seat.size == seat.hand[DUNG]
    return out


@compiled
def _deal(game: Game) -> None:
    # Seeded by the match and the round alone, so that no move can change a later deal.
    game.deal_generator.state = derive(game.seed, DEALS + game.round)
    game.reshuffle_generator.state = derive(game.seed, RESHUFFLES + game.round)
    clear_table(game)
    pile = game.draw
    pile.size = 0
    for card in range(NUM_CARDS):
        for _ in range(game.deck[card]):
            push(pile, card)
    shuffle(pile, game.deal_generator)

    for index in range(game.num_players):
        seat = game.seats[index]
        seat.size = seat.known_dung = 0
        seat.latest.this_round = False
        for card in range(NUM_CARDS):
            seat.hand[card] = 0
        for pig in range(NUM_VALUES):
            seat.drew_on[pig] = 0
        for _ in range(game.hand_size):
            give(seat, pop(pile))

    place = below(game.deal_generator, pile.size)  # Ruling 2: a random pig is turned up
    while pile.cards[place] >= NUM_VALUES:
        place = below(game.deal_generator, pile.size)
    turned_up = pile.cards[place]
    pile.cards[place] = pop(pile)
    put_on_table(game, turned_up)
    game.top = turned_up + 1
    game.player = game.starter
    game.turn = game.passes = 0


@inlined
def _clear_demands(game: Game) -> None:
    game.pending = NOTHING_PENDING
    game.boar_cards = 0
    game.grunt_due = False


@compiled
def start_match(game: Game, seed: np.uint64) -> None:
    game.seed = seed
    game.deal_generator.state = derive(seed, STARTER)
    game.starter = below(game.deal_generator, game.num_players)  # Ruling 3
    game.round = 0
    game.over = False
    game.last_player = NOBODY
    for index in range(game.num_players):
        game.seats[index].score = 0
        latest = game.seats[index].latest
        latest.action = NO_ACTION
        latest.top_before = latest.top_after = latest.drew = 0
        latest.grunts = NO_GRUNT
    _clear_demands(game)
    _deal(game)


@inlined
def _reward_winners(game: Game, rewards: Array) -> None:
    seats = game.num_players
    best, winners = game.seats[0].score, 0
    for index in range(seats):
        best = min(best, game.seats[index].score)
    for index in range(seats):
        winners += game.seats[index].score == best
    for index in range(seats):
        share = 1 / winners if game.seats[index].score == best else 0.0  # Ruling 15
        rewards[index] = (seats * share - 1) / (seats - 1)


@inlined
def reward_points(game: Game, rewards: Array) -> None:
    """Write the points reward of the latest round that ended."""
    total = 0
    for index in range(game.num_players):
        total += game.round_results[index].penalty
    for index in range(game.num_players):
        penalty = game.round_results[index].penalty
        opponents_mean = (total - penalty) / (game.num_players - 1)
        rewards[index] = (opponents_mean - penalty) / POINTS_PER_REWARD


@compiled
def _end_round(game: Game, rewards: Array) -> None:
    _clear_demands(game)  # Ruling 12: a last farmer or boar has no effect
    for index in range(game.num_players):
        seat, result = game.seats[index], game.round_results[index]
        result.penalty = _score_hand(seat.hand, game.three_dung_score)  # Ruling 14
        result.dung_heaps = seat.hand[DUNG]
        seat.score += result.penalty
    if game.points_reward:
        reward_points(game, rewards)
    if game.round + 1 < game.rounds:
        game.round += 1
        game.starter = seat_after(game, game.starter, 1)  # Ruling 3
        _deal(game)
    else:
        game.over = True
        if not game.points_reward:
            _reward_winners(game, rewards)


@inlined
def _lay_face(game: Game, seat: Seat, face: int) -> None:
    """Lay the card that becomes the top: a pig, or a lucky pig standing for one (Ruling 6)."""
    lucky = face >= LUCKY_FACES
    lay(game, seat, LUCKY if lucky else face)
    game.top = face - LUCKY_FACES + 1 if lucky else face + 1


@inlined
def _hand_over_dung(game: Game, seat: Seat, action: int) -> None:
    lucky = action >= DUNG_WITH_LUCKY
    further = action - (DUNG_WITH_LUCKY if lucky else DUNG_WITH_PIG) + 1
    victim = game.seats[seat_after(game, game.player, further)]
    _lay_face(game, seat, victim.size - 1 + (LUCKY_FACES if lucky else 0))  # Ruling 9
    take(seat, DUNG)
    give(victim, DUNG)
    seat.known_dung = max(seat.known_dung - 1, 0)
    victim.known_dung += 1


@inlined
def _take_turn(game: Game, seat: Seat, action: int) -> None:
    top_before, boar_cards, drew = game.top, game.boar_cards, 0
    _clear_demands(game)
    if action == DRAW:
        drew = draw_cards(game, seat, max(boar_cards, 1))
        if boar_cards == 0:  # drawing for a boar tells nothing about the top
            seat.drew_on[game.top - 1] = FRESH
    elif action < PAIR:
        _lay_face(game, seat, action - MATCH)
    elif action < PLAY_FARMER:
        under, face = divmod(action - PAIR, NUM_FACES)
        lay(game, seat, LUCKY if under == LUCKY_UNDER else under)
        _lay_face(game, seat, face)
    elif action == PLAY_FARMER:
        lay(game, seat, FARMER)
        game.pending = FARMER_PENDING
    elif action == ANSWER_BOAR:  # Ruling 8: the number stays the same
        lay(game, seat, BOAR)
        game.pending, game.boar_cards = BOAR_PENDING, boar_cards
    elif action < DUNG_WITH_PIG:
        lay(game, seat, BOAR)
        _lay_face(game, seat, action - PLAY_BOAR)
        game.pending, game.boar_cards = BOAR_PENDING, game.top
    else:
        _hand_over_dung(game, seat, action)
    game.turn += 1
    game.passes = game.passes + 1 if action == DRAW and drew == 0 else 0  # Ruling 11

    latest = seat.latest
    latest.action, latest.top_before, latest.top_after = action, top_before, game.top
    latest.drew, latest.grunts, latest.this_round = drew, NO_GRUNT, True


@inlined
def _grunt(game: Game, seat: Seat, times: int) -> None:
    """Ruling 10. It is no turn, so a farmer or boar keeps waiting."""
    game.grunt_due = False
    drew = 0 if times == seat.size else draw_cards(game, seat, FORGOTTEN_GRUNT_CARDS)
    if seat.latest.action != NO_ACTION:  # a position may leave out the turn before the grunt
        seat.latest.grunts = times
        seat.latest.drew += drew


@inlined
def play(game: Game, action: int, rewards: Array) -> bool:
    """Make a legal move. If that ends a round, write any rewards, and return True."""
    seat = game.seats[game.player]
    game.last_player = game.player
    if game.grunt_due:
        _grunt(game, seat, action - GRUNT)
    else:
        _take_turn(game, seat, action)
        stalled = game.passes >= game.num_players or game.turn >= game.max_turns  # Ruling 13
        if is_out(seat) or stalled:
            _end_round(game, rewards)
            return True
        game.grunt_due = game.manual_grunt and seat.size <= MOST_GRUNTS
    if not game.grunt_due:
        game.player = seat_after(game, game.player, 1)
    return False
