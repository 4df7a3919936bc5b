"""What the match critic reads: the round critic's summary, the race, and the odds of the match.

Checkpoints depend on every number here.
"""

from typing import Any

import numpy as np

from zwijn_agents.features._critic import CRITIC, HOLDING, OUTLOOK, SEAT, TABLE, encode_state
from zwijn_agents.features._decisions import States
from zwijn_agents.features._facts import SET_SIZE, cards_to_shed, count_seats, read, read_top
from zwijn_agents.features._policy import as_matrix, floats
from zwijn_agents.features._race import ANY_TOP, MOST_CARDS, OUT, SAVED, race_index, race_table
from zwijn_agents.features._race_policy import is_ahead, noise_in_points, weigh
from zwijn_agents.features._rules import bonus_share, lost_bonus
from zwijn_env._internal import (
    BOAR,
    DUNG,
    LUCKY,
    MAX_PLAYERS,
    MIN_PLAYERS,
    NUM_VALUES,
    Array,
    at,
    compiled,
    inlined,
    kernel,
)

_ODDS = floats(
    seated=1,
    prior=1,
    place=MAX_PLAYERS,
    moves_last=1,
    chance=1,
    if_out=1,
    if_next_out=1,
    if_previous_out=1,
    by_the_race=1,
    ahead_if_out=1,
    ahead_if_caught=1,
)
# The seat's coming turn, if each seat before it lays any of the pigs that it can.
_TURN = floats(
    tops=NUM_VALUES,
    stuck=1,
    finishes=1,
    finishes_first=1,
    race=2,
    must_draw=1,
    answers_boar=1,
    ends_round=1,
)
_HAND = floats(
    out_by_top=NUM_VALUES,
    race=2,
    too_large=1,
    dung=2,
    known_dung=1,
    open_to_dung=1,
    dung_soon=1,
    drew_on=1,
    drew_on_coming=1,
)
_SEAT = np.dtype([("odds", _ODDS), ("basic", SEAT), ("turn", _TURN), ("hand", _HAND)])
_TABLE = np.dtype([("basic", TABLE), ("outlooks", OUTLOOK, 2), ("undealt", "f4")])
_MATCH = np.dtype([("table", _TABLE), ("seats", _SEAT, MAX_PLAYERS)])
_RUNNER = np.dtype([("index", "i8"), ("total", "f8"), ("weight", "f8"), ("weight_if_out", "f8")])

TABLE_SIZE, SEAT_SIZE = _TABLE.itemsize // 4, _SEAT.itemsize // 4
PRIOR = 1  # a seat's second column
PRIOR_UNIT = 4

_DRAWN_CARD_POINTS = 6.5


def encode_matches(games: States, by_rules: bool = False) -> Array:
    """The match critic's input.

    With `hide_deals`, a round's first state shows only the scores. Its value is then that of the
    round before it ending so, free of the deal's luck.
    """
    states, rows, _, marks, _, hide_deals = games
    records = np.zeros(len(rows), _MATCH)
    scratch = np.empty(MAX_PLAYERS, HOLDING), np.empty(MAX_PLAYERS, _RUNNER)
    basic = np.zeros(len(rows), CRITIC)
    rules = games.rules(by_rules)
    _encode_matches(states, rows, rules, marks, hide_deals, race_table(), records, basic, *scratch)
    return as_matrix(records)


@inlined
def _tops_left(hand: Array, held: int, top: int) -> int:
    """The set of pigs that a hand, with this set of pigs, can leave on that top."""
    if hand[BOAR] + hand[LUCKY] > 0:
        return held
    partners = held >> top | held << top | 1 << (top - 1)
    for pig in range(top - 1):
        partners |= (hand[top - pig - 2] > (top - pig - 2 == pig)) << pig
    return held & partners


@compiled
def _follow_boar(state: Array, holdings: Array, seats: int, out: Any) -> int:
    """Return how many seats spend their coming turn on it."""
    turns = 0
    while holdings[turns % seats].hand[BOAR] > turns // seats:
        out.seats[turns % seats].turn.answers_boar = 1
        turns += 1
    out.seats[turns % seats].turn.must_draw = read(state, at.BOAR_CARDS, 0) / 4
    return turns + 1


@compiled
def _encode_turns(
    state: Array, holdings: Array, runners: Array, seats: int, race: Array, out: Any
) -> None:
    busy = _follow_boar(state, holdings, seats, out) if out.table.basic.boar_waits else 0
    out.seats[0].turn.tops[read_top(state) - 1] = 1
    nobody_out = 1.0
    for place in range(seats):
        own, turn, values = holdings[place], out.seats[place].turn, race[runners[place].index]
        following = out.seats[(place + 1) % seats].turn
        is_free = place >= busy and not (place == 0 and out.table.basic.farmer_waits)
        answers = turn.answers_boar if place < busy else out.table.basic.answers
        for pig in range(NUM_VALUES):
            share = turn.tops[pig]
            if share == 0:
                continue
            left = _tops_left(own.hand, own.matches, pig + 1) if is_free else 0
            column = pig if is_free else ANY_TOP
            for row in (OUT, SAVED):
                turn.race[row] += 2 * share * values[row, column]
            turn.stuck += share * (left == 0 if is_free else 1 - answers)
            turn.finishes += share * is_free * (own.finishes >> pig & 1)
            if place + 1 < seats:
                following.tops[pig] += share * (left == 0)
                part = share / max(SET_SIZE[left], 1)
                for top in range(NUM_VALUES):
                    following.tops[top] += part * (left >> top & 1)
        if not is_free:
            turn.finishes = answers * (cards_to_shed(own.hand) == 1)
        turn.finishes_first = nobody_out * turn.finishes
        nobody_out -= turn.finishes_first

    # Who will end the round: whoever can at once, and otherwise the quicker hands.
    total = 0.0
    for place in range(seats):
        turn = out.seats[place].turn
        speed = (0.3 + turn.race[OUT]) / (1 + 2 * turn.must_draw) * (1 - 0.1 * place / seats)
        turn.ends_round = speed**4
        total += turn.ends_round
    for place in range(seats):
        turn = out.seats[place].turn
        turn.ends_round = turn.finishes_first + nobody_out * turn.ends_round / total


@compiled
def _encode_hand(
    state: Array, lost: int, holdings: Array, seats: int, place: int, values: Array, out: Any
) -> None:
    hand, own = holdings[place].hand, out.hand
    for pig in range(NUM_VALUES):
        own.out_by_top[pig] = 2 * (values[OUT, pig] - values[OUT, ANY_TOP])
        memory = state[at.DREW_ON.start + place * NUM_VALUES + pig]
        own.drew_on += memory * memory / 2
        own.drew_on_coming += memory * (
            (holdings[place].matches | holdings[place].pairs) >> pig & 1
        )
    own.race[OUT], own.race[SAVED] = 2 * values[OUT, ANY_TOP], 2 * values[SAVED, ANY_TOP]
    own.too_large = cards_to_shed(hand) > MOST_CARDS
    for index, heaps in enumerate((2, 3)):
        own.dung[index] = bonus_share(lost) * (hand[DUNG] == heaps)
    own.known_dung = read(state, at.KNOWN_DUNG, place)
    size = read(state, at.HAND_SIZES, place)
    for other in range(seats):
        if other == place:
            continue
        theirs = holdings[other].hand
        if 0 < theirs[DUNG] < 3 and size <= NUM_VALUES and theirs[size - 1] + theirs[LUCKY] > 0:
            own.open_to_dung = 1
        if 0 < hand[DUNG] < 3:
            near = 0b1011 << read(state, at.HAND_SIZES, other) % 32 >> 3  # two less, to one more
            own.dung_soon += SET_SIZE[near & holdings[place].matches] / 2


@compiled
def _encode_odds(
    state: Array, lost: int, holdings: Array, runners: Array, seats: int, out: Any
) -> None:
    rounds_left = read(state, at.ROUNDS_LEFT, 0)
    noise, weights = noise_in_points(rounds_left), 0.0
    for place in range(seats):
        runner, dung = runners[place], holdings[place].hand[DUNG]
        score = read(state, at.SCORES, place) - read(state, at.SCORES, 0)
        drawn = 4 * _DRAWN_CARD_POINTS * out.seats[place].turn.must_draw
        runner.total = score + holdings[place].penalty + drawn
        runner.weight = weigh(runner.total, noise)
        runner.weight_if_out = weigh(score + (lost - 30 if dung == 3 else 15 * dung), noise)
        weights += runner.weight
    for goes_out in range(seats):
        total = runners[goes_out].weight_if_out
        for place in range(seats):
            total += runners[place].weight * (place != goes_out)
        for place in range(seats):
            odds, runner = out.seats[place].odds, runners[place]
            chance = 2 * (runner.weight_if_out if place == goes_out else runner.weight) / total
            odds.by_the_race += chance * out.seats[goes_out].turn.ends_round
            odds.if_out += chance * (place == goes_out)
            odds.if_next_out += chance * ((place + 1) % seats == goes_out)
            odds.if_previous_out += chance * ((goes_out + 1) % seats == place)
    for place in range(seats):
        odds, score = out.seats[place].odds, read(state, at.SCORES, place)
        odds.chance, least = 2 * runners[place].weight / weights, 2**40
        for other in range(seats):
            if other != place:
                theirs = read(state, at.SCORES, other)
                least = min(least, theirs + holdings[other].penalty)
                ahead = is_ahead(theirs - score - holdings[place].penalty, rounds_left)
                odds.ahead_if_caught += 2 * ahead * out.seats[other].turn.ends_round
        odds.ahead_if_out = is_ahead(least - score, rounds_left)


@compiled
def _encode_prior(state: Array, holdings: Array, seats: int, is_dealt: bool, out: Any) -> None:
    """A first guess at each seat's logit, which the network corrects."""
    noise, least = 22 * np.sqrt(read(state, at.ROUNDS_LEFT, 0) + 1), np.inf
    for place in range(seats):
        points = read(state, at.SCORES, place) + is_dealt * holdings[place].penalty / 2
        out.seats[place].odds.prior = points / noise
        least = min(least, out.seats[place].odds.prior)
    for place in range(seats):
        odds = out.seats[place].odds
        odds.seated, odds.prior = 1, max(least - odds.prior, -12) / PRIOR_UNIT
        odds.place[place], odds.moves_last = 1, place == seats - 1


@compiled
def _encode_undealt(state: Array, seats: int, basic: Any, out: Any) -> None:
    out.table.undealt, out.table.basic.seats[seats - MIN_PLAYERS] = 1, 1
    for rounds in range(3):
        out.table.basic.rounds_left[rounds] = basic.table.rounds_left[rounds]
    for place in range(seats):
        out.seats[place].basic.is_opponent = basic.seats[place].is_opponent
        out.seats[place].basic.lead = basic.seats[place].lead


@kernel
def _encode_matches(
    states: Array,
    rows: Array,
    rules: Array,
    with_opponent: Array,
    hide_deals: bool,
    race: Array,
    records: Array,
    basics: Array,
    holdings: Array,
    runners: Array,
) -> None:
    for index in range(len(rows)):
        state, out, basic = states[rows[index]], records[index], basics[index]
        seats, is_dealt = count_seats(state), not hide_deals or read(state, at.TURN, 0) > 0
        lost = lost_bonus(rules[index])
        encode_state(state, lost, with_opponent[rows[index]], holdings, basic)
        _encode_prior(state, holdings, seats, is_dealt, out)
        if not is_dealt:
            _encode_undealt(state, seats, basic, out)
            continue
        out.table.basic = basic.table
        out.table.outlooks[0], out.table.outlooks[1] = basic.outlooks[0], basic.outlooks[1]
        for place in range(seats):
            out.seats[place].basic = basic.seats[place]
            runners[place].index = race_index(holdings[place].hand)
            values = race[runners[place].index]
            _encode_hand(state, lost, holdings, seats, place, values, out.seats[place])
        _encode_turns(state, holdings, runners, seats, race, out)
        _encode_odds(state, lost, holdings, runners, seats, out)
