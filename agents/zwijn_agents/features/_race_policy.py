"""What the race scorer reads beside the move scorer's features: the race, and the match's odds.

All of it is computed from the observation. Checkpoints depend on every number here.
"""

from typing import Any

import numpy as np

from zwijn_agents.features._facts import (
    BOARS,
    DRAWS,
    DUNGS,
    FARMERS,
    GRUNTS,
    KIND,
    TARGET,
    LegalMoves,
    cards_to_shed,
    count_seats,
    hand_after,
    read,
    read_top,
)
from zwijn_agents.features._policy import (
    MOVE,
    MOVE_NAMES,
    SITUATION,
    SITUATION_NAMES,
    as_matrix,
    column_names,
    count_unseen,
    encode_row,
    floats,
    guess_hand,
    pair_probability,
    squash_lead,
)
from zwijn_agents.features._race import (
    ANY_TOP,
    DRAWING,
    MOST_CARDS,
    OUT,
    SAVED,
    race_index,
    race_table,
)
from zwijn_agents.features._rules import bonus_share, lost_bonus, surcharge
from zwijn_env import CARDS
from zwijn_env._internal import (
    DUNG,
    LUCKY,
    MAX_PLAYERS,
    NUM_CARDS,
    NUM_VALUES,
    PENALTIES,
    Array,
    at,
    compiled,
    hand_penalty,
    inlined,
    kernel,
)
from zwijn_env.actions import Kind

_OPPONENT = floats(size=1, nearly_out=1, known_dung=1, lead=1, chance=1, if_it_goes_out=1, drew=1)
_OWN = floats(
    unseen=NUM_VALUES,
    next_holds=NUM_CARDS,
    next_laid=at.MOVE_KIND.stop - at.MOVE_KIND.start,
    early=1,
    chance=1,
    if_out=1,
    race=2,
    dung=3,
)
RACE_SITUATION = np.dtype([("basic", SITUATION), ("own", _OWN), ("by_place", _OPPONENT, 5)])

_RACE = floats(
    out_by_top=NUM_VALUES,
    any_top=2,
    this_top=2,
    likely_top=2,
    after_drawing=2,
    too_large=1,
    top_stays=1,
    next_stuck=1,
    second_plays=1,
    second_finishes=1,
)
_ODDS = floats(if_out=1, if_next_out=1, if_shortest_out=1, ahead_of=3)
_DUNG = floats(two=1, three=1, gives_third=1, fits_next=4, fits_any=1, risk=1)
RACE_MOVE = np.dtype([("basic", MOVE), ("race", _RACE), ("odds", _ODDS), ("dung", _DUNG)])

_PIGS, _BOTH = CARDS[:NUM_VALUES], ("out", "saved")
RACE_SITUATION_NAMES = (
    *SITUATION_NAMES,
    *column_names(
        _OWN, unseen=_PIGS, next_holds=CARDS, next_laid=list(Kind)[:GRUNTS], race=_BOTH, dung="123"
    ),
    *(f"place_{place}_{name}" for place in range(1, 6) for name in column_names(_OPPONENT)),
)
RACE_MOVE_NAMES = (
    *MOVE_NAMES,
    *column_names(
        _RACE,
        out_by_top=_PIGS,
        any_top=_BOTH,
        this_top=_BOTH,
        likely_top=_BOTH,
        after_drawing=_BOTH,
    ),
    *column_names(_ODDS, ahead_of=("next", "shortest", "leader")),
    *(f"dung_{name}" for name in column_names(_DUNG, fits_next=range(4))),
)
RACE_SITUATION_SIZE, RACE_MOVE_SIZE = len(RACE_SITUATION_NAMES), len(RACE_MOVE_NAMES)

# What the observer believes of one opponent. A weight is its share in a softmax over the seats.
BELIEF = np.dtype(
    [
        ("probs", "f4", NUM_CARDS),
        *((name, "i8") for name in ("size", "to_shed")),
        *((name, "f8") for name in ("lead", "lead_if_it_goes_out", "weight", "weight_if_out")),
    ]
)

_KEPT_POINTS = 0.95  # players shed their dearest cards first


def encode_race_rows(
    observations: Array, rows: Array, legal: LegalMoves, rules: Array
) -> tuple[Array, Array]:
    """The situation of those `rows`, and the features of their `legal` moves, by their `rules`."""
    records = np.zeros(len(rows), RACE_SITUATION), np.zeros(len(legal.actions), RACE_MOVE)
    scratch = np.empty(NUM_CARDS, np.int64), np.empty(MAX_PLAYERS, BELIEF)
    _encode_race_rows(
        observations, rows, rules, legal.starts, legal.actions, race_table(), *records, *scratch
    )
    return as_matrix(records[0]), as_matrix(records[1])


@inlined
def noise_in_points(rounds_left: int) -> float:
    """The scale of the luck in the rounds to follow, and of the doubt about this one's hands."""
    noise: float = np.sqrt(22.0**2 * rounds_left + 8.0**2)
    return noise


@inlined
def weigh(lead: float, noise: float) -> float:
    """A seat's weight in the softmax, if it has that many points more."""
    weight: float = np.exp(min(max(-lead / noise, -30.0), 30.0))
    return weight


@inlined
def is_ahead(lead: float, rounds_left: int) -> float:
    """In the last round one point decides, so this is nearly a step."""
    return lead / (2 + abs(lead)) * (rounds_left == 0)


@compiled
def _form_beliefs(observation: Array, lost: int, seats: int, noise: float, beliefs: Array) -> None:
    unseen, points = count_unseen(observation), 0.0
    for card in range(NUM_CARDS):
        points += _KEPT_POINTS * PENALTIES[card] * read(observation, at.UNSEEN, card) / unseen
    for place in range(1, seats):
        out, dung = beliefs[place], read(observation, at.KNOWN_DUNG, place)
        guess_hand(observation, place, unseen, out.probs)
        out.size = read(observation, at.HAND_SIZES, place)
        out.to_shed = max(out.size - dung, 1)
        lead = read(observation, at.SCORES, place) - read(observation, at.SCORES, 0)
        out.lead_if_it_goes_out = lead + (lost - 30 if dung == 3 else 15 * dung)
        out.lead = out.lead_if_it_goes_out + points * out.to_shed
        out.weight = weigh(out.lead, noise)
        out.weight_if_out = weigh(out.lead_if_it_goes_out, noise)


@inlined
def _chance_if_out(own: float, beliefs: Array, seats: int, goes_out: int) -> float:
    """The observer's chance of the match, with the weight `own`, if that place goes out."""
    total = own
    for place in range(1, seats):
        total += beliefs[place].weight_if_out if place == goes_out else beliefs[place].weight
    return own / total


@compiled
def _encode_situation(
    observation: Array, lost: int, beliefs: Array, seats: int, race: Array, hand: Array, out: Any
) -> None:
    own, unseen = out.own, count_unseen(observation)
    rounds_left = read(observation, at.ROUNDS_LEFT, 0)
    for card in range(NUM_CARDS):
        hand[card] = read(observation, at.HAND, card)
        own.next_holds[card] = 2 * beliefs[1].probs[card]
    for pig in range(NUM_VALUES):
        own.unseen[pig] = 12 * read(observation, at.UNSEEN, pig) / unseen - 1
    for kind in range(at.MOVE_KIND.stop - at.MOVE_KIND.start):
        own.next_laid[kind] = _latest(observation, 1, at.MOVE_KIND.start + kind)
    own.early = seats / (seats + read(observation, at.TURN, 0))
    for count in range(3):
        own.dung[count] = (hand[DUNG] > count) * (bonus_share(lost) if count else 1)
    for kind in (OUT, SAVED):
        own.race[kind] = race[race_index(hand), kind, ANY_TOP]

    noise = noise_in_points(rounds_left)
    weight = weigh(hand_penalty(hand) + surcharge(hand[DUNG], lost), noise)
    chance = _chance_if_out(weight, beliefs, seats, 0)
    own.chance, own.if_out = 2 * chance, 2 * _chance_if_out(1.0, beliefs, seats, 0)
    for place in range(1, seats):
        belief, opponent = beliefs[place], out.by_place[place - 1]
        opponent.size, opponent.nearly_out = np.sqrt(belief.size) / 2, 2 / belief.to_shed
        opponent.known_dung = read(observation, at.KNOWN_DUNG, place)
        opponent.lead = 2 * squash_lead(belief.lead, rounds_left)
        opponent.chance = 2 * chance * belief.weight / weight
        opponent.if_it_goes_out = 2 * _chance_if_out(weight, beliefs, seats, place)
        opponent.drew = np.sqrt(_latest(observation, place, at.MOVE_DREW.start))


@inlined
def _latest(observation: Array, place: int, column: int) -> float:
    """One number of that seat's latest move, if it was made in this round."""
    start = at.LATEST_MOVES.start + place * at.MOVE_SIZE
    number: float = observation[start + column] * observation[start + at.MOVE_THIS_ROUND.start]
    return number


@inlined
def _is_stuck(belief: Any, top: int) -> float:
    """Roughly, the probability that it can neither match nor pair."""
    pairs = pair_probability(belief.probs, top) if belief.to_shed > 1 else 0.0
    stuck: float = (1 - belief.probs[top - 1]) * (1 - pairs)
    return stuck


@inlined
def _encode_race(beliefs: Array, seats: int, kind: int, top: int, values: Array, out: Any) -> None:
    is_attack = FARMERS <= kind <= BOARS
    out.next_stuck = _is_stuck(beliefs[1], top)
    stays = 1.0 if is_attack else out.next_stuck
    for place in range(2, seats):
        stuck = _is_stuck(beliefs[place], top)
        if place == 2:
            out.second_plays = 1 - stuck
            out.second_finishes = 4 * (1 - stuck) * stays * (beliefs[2].to_shed <= 2)
        stays *= stuck
    out.top_stays = stays

    # Otherwise the top will be a pig of the last seat's, and with two seats one that fits this top.
    probs, total = beliefs[seats - 1].probs, 1e-6
    for pig in range(NUM_VALUES):
        likely = probs[pig]
        if seats == 2 and pig != top - 1:
            above = probs[pig + top] if pig + top < NUM_VALUES else 0.0
            likely *= 1 - (1 - probs[abs(top - pig - 1) - 1]) * (1 - above)
        total += likely
        out.likely_top[OUT] += likely * values[OUT, pig]
        out.likely_top[SAVED] += likely * values[SAVED, pig]
        out.out_by_top[pig] = 2 * (values[OUT, pig] - values[OUT, ANY_TOP])
    for row in (OUT, SAVED):
        out.any_top[row], out.this_top[row] = 2 * values[row, ANY_TOP], 2 * values[row, top - 1]
        out.likely_top[row] = 2 * (1 - stays) * out.likely_top[row] / total
        out.likely_top[row] += stays * out.this_top[row]
        out.after_drawing[row] = 2 * values[row, DRAWING] * (kind == DRAWS)


@inlined
def _encode_odds(beliefs: Array, seats: int, rounds_left: int, penalty: int, out: Any) -> None:
    shortest, lead = 1, beliefs[1].lead
    for place in range(2, seats):
        shortest = place if beliefs[place].to_shed < beliefs[shortest].to_shed else shortest
        lead = min(lead, beliefs[place].lead)
    weight = weigh(penalty, noise_in_points(rounds_left))
    out.if_out = 2 * _chance_if_out(weight, beliefs, seats, 0)
    out.if_next_out = 2 * _chance_if_out(weight, beliefs, seats, 1)
    out.if_shortest_out = 2 * _chance_if_out(weight, beliefs, seats, shortest)
    out.ahead_of[0] = is_ahead(beliefs[1].lead_if_it_goes_out - penalty, rounds_left)
    out.ahead_of[1] = is_ahead(beliefs[shortest].lead_if_it_goes_out - penalty, rounds_left)
    out.ahead_of[2] = is_ahead((lead - penalty) / 2, rounds_left)


@inlined
def _holds(hand: Array, value: int) -> bool:
    return bool(0 < value <= NUM_VALUES and hand[value - 1] + hand[LUCKY] > 0)


@inlined
def _encode_dung(
    beliefs: Array, seats: int, action: int, hand: Array, bonus: float, out: Any
) -> None:
    out.two, out.three = bonus * (hand[DUNG] == 2), bonus * (hand[DUNG] == 3)
    victim = beliefs[max(TARGET[action], 1)]
    out.gives_third = bonus * (KIND[action] == DUNGS and victim.size - victim.to_shed == 2)
    size = cards_to_shed(hand) + hand[DUNG] + (KIND[action] == DRAWS)
    for place in range(1, seats):
        belief = beliefs[place]
        if 0 < size <= NUM_VALUES:
            has_dung = 1.0 if belief.size > belief.to_shed else belief.probs[DUNG]
            out.risk += 4 * has_dung * belief.probs[size - 1]
    if hand[DUNG] > 0:
        # By its next turn an opponent has laid one or two cards, or drawn one.
        for step in range(4):
            out.fits_next[step] = _holds(hand, beliefs[1].size + step - 2)
            for place in range(2, seats):
                out.fits_any += _holds(hand, beliefs[place].size + step - 2) / 4


@compiled
def encode_race_row(
    observation: Array,
    lost: int,
    actions: Array,
    race: Array,
    situation: Any,
    moves: Array,
    hand: Array,
    beliefs: Array,
) -> None:
    """Fill records that are zero. `hand` and `beliefs` are scratch."""
    encode_row(observation, lost, actions, situation.basic, moves["basic"], hand, beliefs[0].probs)
    seats, top_now = count_seats(observation), read_top(observation)
    rounds_left = read(observation, at.ROUNDS_LEFT, 0)
    _form_beliefs(observation, lost, seats, noise_in_points(rounds_left), beliefs)
    _encode_situation(observation, lost, beliefs, seats, race, hand, situation)
    for place in range(len(actions)):
        action, out = actions[place], moves[place]
        top = hand_after(observation, action, top_now, hand)
        _encode_race(beliefs, seats, KIND[action], top, race[race_index(hand)], out.race)
        out.race.too_large = cards_to_shed(hand) > MOST_CARDS
        penalty = hand_penalty(hand) + surcharge(hand[DUNG], lost)
        _encode_odds(beliefs, seats, rounds_left, penalty, out.odds)
        _encode_dung(beliefs, seats, action, hand, bonus_share(lost), out.dung)


@kernel
def _encode_race_rows(
    observations: Array,
    rows: Array,
    rules: Array,
    starts: Array,
    actions: Array,
    race: Array,
    situations: Array,
    moves: Array,
    hand: Array,
    beliefs: Array,
) -> None:
    for index in range(len(rows)):
        own, row = slice(starts[index], starts[index + 1]), observations[rows[index]]
        lost = lost_bonus(rules[index])
        encode_race_row(row, lost, actions[own], race, situations[index], moves[own], hand, beliefs)
