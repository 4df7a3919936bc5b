"""What the move-scoring network reads: the situation, and each legal move by what it leaves.

All of it is computed from the observation. Checkpoints depend on every number here, so a change
needs a new architecture beside this one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from zwijn_agents.features._facts import (
    BOAR_ANSWERS,
    BOARS,
    DRAWS,
    DUNGS,
    GRUNTS,
    KIND,
    SET_SIZE,
    TARGET,
    LegalMoves,
    cards_to_shed,
    count_seats,
    finishing_tops,
    hand_after,
    playable_tops,
    read,
    read_top,
)
from zwijn_agents.features._rules import surcharge
from zwijn_env import CARDS
from zwijn_env._internal import (
    BOAR,
    DUNG,
    LUCKY,
    MAX_PLAYERS,
    MIN_PLAYERS,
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


def floats(**sizes: int) -> np.dtype[np.void]:
    """A record of named float32s, which is also a row of a network's input."""
    return np.dtype([(name, "f4", size if size > 1 else ()) for name, size in sizes.items()])


def as_matrix(records: Array) -> Array:
    return records.view(np.float32).reshape(len(records), records.itemsize // 4)


def column_names(record: np.dtype[np.void], **labels: Sequence[object]) -> Iterator[str]:
    """A name for each column. A field of several columns has one label for each."""
    for name in record.names or ():
        yield from (f"{name}_{label}" for label in labels[name]) if name in labels else [name]


OPPONENT = floats(size=1, few=3, known_dung=1, lead=1, stuck=1)
OWN = floats(
    hand=NUM_CARDS,
    size=1,
    penalty=1,
    farmer_waits=1,
    boar_waits=1,
    boar_cards=1,
    draw_pile=1,
    unseen_points=1,
    unseen_specials=NUM_CARDS - NUM_VALUES,
    seats=MAX_PLAYERS - MIN_PLAYERS + 1,
    rounds_left=3,
    lead=1,
    lead_if_caught=1,
    mean_opponent_size=1,
)
# Opponents by their role, so that what is learned at one table size carries over to the others.
ROLES = ("next", "second", "previous", "shortest", "leader")
_NEXT, _SECOND, _PREVIOUS, _SHORTEST, _LEADER = range(len(ROLES))
SITUATION = np.dtype([("own", OWN), ("opponents", OPPONENT, len(ROLES))])
SITUATION_NAMES = (
    *column_names(
        OWN,
        hand=CARDS,
        unseen_specials=CARDS[NUM_VALUES:],
        seats=range(MIN_PLAYERS, MAX_PLAYERS + 1),
        rounds_left=range(3),
    ),
    *(f"{role}_{name}" for role in ROLES for name in column_names(OPPONENT, few=(1, 2, 4))),
)

MOVE = floats(
    kind=GRUNTS,
    top=NUM_VALUES,
    hand=NUM_CARDS,
    size=1,
    few=5,
    penalty=1,
    points_shed=1,
    highest_pig=1,
    armed_boar=1,
    match_tops=1,
    pair_tops=1,
    playable_tops=1,
    finishing_tops=1,
    likely_playable=1,
    likely_finishing=1,
    matches_top=1,
    pairs_on_top=1,
    finishes_on_top=1,
    cards_drawn=1,
    boar_demand=1,
    next_has_boar=1,
    next_matches=1,
    next_pairs=1,
    next_finishes=1,
    next_drew_on=1,
    second_drew_on=1,
    unseen_matches=1,
    open_to_dung=1,
    victim_shortness=1,
    victim_dung=1,
    victim_lead=1,
    victim_is_next=1,
    lead_if_out=1,
)
MOVE_NAMES = tuple(
    column_names(MOVE, kind=list(Kind)[:GRUNTS], top=CARDS[:NUM_VALUES], hand=CARDS, few=range(5))
)
SITUATION_SIZE, MOVE_SIZE = len(SITUATION_NAMES), len(MOVE_NAMES)

_TYPICAL_CARD_POINTS = 6.0
_ROUND_SPREAD = 40.0  # about how far two seats' penalties lie apart in one round


def encode_rows(observations: Array, rows: Array, legal: LegalMoves | None) -> tuple[Array, Array]:
    """The situation of those `rows`, and the features of their `legal` moves, if given."""
    actions = legal.actions if legal else np.zeros(0, np.int64)
    starts = legal.starts if legal else np.zeros(len(rows) + 1, np.int64)
    situations, moves = np.zeros(len(rows), SITUATION), np.zeros(len(actions), MOVE)
    scratch = np.empty(NUM_CARDS, np.int64), np.empty(NUM_CARDS, np.float32)
    _encode_rows(observations, rows, starts, actions, situations, moves, *scratch)
    return as_matrix(situations), as_matrix(moves)


@inlined
def squash_lead(points: float, rounds_left: int) -> float:
    """A lead in points as -1 to 1, by how safe it is with that many rounds to follow."""
    lead: float = points / (_ROUND_SPREAD * np.sqrt(rounds_left + 0.25))
    return lead / (1 + abs(lead))


@inlined
def _expected_total(observation: Array, place: int) -> float:
    """An opponent's score if the round ended now."""
    size = read(observation, at.HAND_SIZES, place)
    return read(observation, at.SCORES, place) + _TYPICAL_CARD_POINTS * size


@inlined
def _lead_over(observation: Array, place: int) -> float:
    points = read(observation, at.SCORES, place) - read(observation, at.SCORES, 0)
    return squash_lead(points, read(observation, at.ROUNDS_LEFT, 0) + 1)


@compiled
def _encode_opponent(observation: Array, place: int, out: Any) -> None:
    size = read(observation, at.HAND_SIZES, place)
    out.size = np.sqrt(size) / 2
    out.known_dung = read(observation, at.KNOWN_DUNG, place)
    to_shed = size - read(observation, at.KNOWN_DUNG, place)
    out.few[0], out.few[1], out.few[2] = to_shed <= 1, to_shed <= 2, to_shed <= 4
    out.lead = 2 * _lead_over(observation, place)
    for pig in range(NUM_VALUES):
        out.stuck += observation[at.DREW_ON.start + place * NUM_VALUES + pig] ** 2 / 2


@compiled
def _encode_situation(observation: Array, seats: int, unseen: int, penalty: int, out: Any) -> int:
    """Return the place of the leader: the opponent that stands best."""
    shortest = leader = 1
    opponents_cards = 0
    for place in range(1, seats):
        size = read(observation, at.HAND_SIZES, place)
        opponents_cards += size
        shortest = place if size < read(observation, at.HAND_SIZES, shortest) else shortest
        if _expected_total(observation, place) < _expected_total(observation, leader):
            leader = place
    _encode_opponent(observation, 1, out.opponents[_NEXT])
    if seats > 2:
        _encode_opponent(observation, 2, out.opponents[_SECOND])
        _encode_opponent(observation, seats - 1, out.opponents[_PREVIOUS])
        _encode_opponent(observation, shortest, out.opponents[_SHORTEST])
        _encode_opponent(observation, leader, out.opponents[_LEADER])

    own = out.own
    for card in range(NUM_CARDS):
        own.hand[card] = read(observation, at.HAND, card) / 2
        above_typical = PENALTIES[card] - _TYPICAL_CARD_POINTS
        own.unseen_points += above_typical * read(observation, at.UNSEEN, card) / unseen / 2
    for card in range(NUM_VALUES, NUM_CARDS):
        own.unseen_specials[card - NUM_VALUES] = 8 * read(observation, at.UNSEEN, card) / unseen
    rounds_left = read(observation, at.ROUNDS_LEFT, 0)
    own.size = np.sqrt(read(observation, at.HAND_SIZES, 0)) / 2
    own.penalty = penalty / 64
    own.farmer_waits = read(observation, at.FARMER_WAITS, 0)
    own.boar_waits = read(observation, at.BOAR_WAITS, 0)
    own.boar_cards = read(observation, at.BOAR_CARDS, 0) / 8
    own.draw_pile = read(observation, at.PILE_SIZES, 0) / 64
    own.seats[seats - MIN_PLAYERS] = 1
    for rounds in range(3):
        own.rounds_left[rounds] = rounds_left <= rounds
    own.lead = 2 * _lead_over(observation, leader)
    behind = read(observation, at.SCORES, 0) + penalty - read(observation, at.SCORES, leader)
    own.lead_if_caught = 2 * squash_lead(-behind, rounds_left)
    own.mean_opponent_size = opponents_cards / (seats - 1) / 8
    return leader


@compiled
def guess_hand(observation: Array, place: int, unseen: int, probs: Array) -> None:
    """Roughly, the probability that the player in that place holds each card.

    Who drew on a top had no such pig, so only the cards that they took since can be one.
    """
    size = max(read(observation, at.HAND_SIZES, place) - read(observation, at.KNOWN_DUNG, place), 0)
    for card in range(NUM_CARDS):
        candidates = float(size)
        memory = (
            read(observation, at.DREW_ON, place * NUM_VALUES + card) if card < NUM_VALUES else 0
        )
        if memory > 1:
            candidates = min(candidates, at.DREW_ON.divisor + 1 - memory)
        copies = candidates * read(observation, at.UNSEEN, card) / unseen
        probs[card] = 1 - 1 / (1 + copies + copies * copies / 2)


@inlined
def pair_probability(probs: Array, top: int) -> float:
    """Roughly, that a hand with these probabilities of each pig can pair on `top`."""
    none = 1.0
    for low in range(1, top // 2 + 1):
        none *= 1 - probs[low - 1] * probs[top - low - 1]
    for low in range(1, NUM_VALUES - top + 1):
        none *= 1 - probs[low - 1] * probs[low + top - 1]
    return 1 - none


@inlined
def count_unseen(observation: Array) -> int:
    unseen = 0
    for card in range(NUM_CARDS):
        unseen += read(observation, at.UNSEEN, card)
    return max(unseen, 1)


@inlined
def _encode_hand_left(hand: Array, top: int, probs: Array, out: Any) -> None:
    highest = 0
    for card in range(NUM_CARDS):
        out.hand[card] = hand[card] / 2 if card < NUM_VALUES else hand[card]
        highest = card + 1 if card < NUM_VALUES and hand[card] > 0 else highest
    to_shed = cards_to_shed(hand)
    out.size = np.sqrt(to_shed) / 2
    for count in range(5):
        out.few[count] = to_shed <= count
    out.highest_pig = highest / 8
    out.armed_boar = (hand[BOAR] > 0) * (NUM_VALUES if hand[LUCKY] > 0 else highest) / 8

    matches, pairs = playable_tops(hand)
    finishes = finishing_tops(hand, matches, pairs)
    out.match_tops = SET_SIZE[matches] / 4
    out.pair_tops = SET_SIZE[pairs] / 4
    out.playable_tops = SET_SIZE[matches | pairs] / 4
    out.finishing_tops = SET_SIZE[finishes] / 4
    # The tops to come are those that the others can lay.
    playable, finishing, total = np.float32(0), np.float32(0), np.float32(1e-6)
    for pig in range(NUM_VALUES):
        playable += probs[pig] * np.float32((matches | pairs) >> pig & 1)
        finishing += probs[pig] * np.float32(finishes >> pig & 1)
        total += probs[pig]
    out.likely_playable, out.likely_finishing = 2 * playable / total, 2 * finishing / total
    out.matches_top = matches >> (top - 1) & 1
    out.pairs_on_top = pairs >> (top - 1) & 1
    out.finishes_on_top = finishes >> (top - 1) & 1


@inlined
def _encode_replies(observation: Array, top: int, unseen: int, probs: Array, out: Any) -> None:
    next_size = read(observation, at.HAND_SIZES, 1) - read(observation, at.KNOWN_DUNG, 1)
    pairs = pair_probability(probs, top) if next_size > 1 else 0.0
    out.next_matches = 2 * probs[top - 1]
    out.next_pairs = 2 * pairs
    out.next_finishes = 8 * (probs[top - 1] if next_size == 1 else pairs * (next_size == 2))
    out.next_drew_on = observation[at.DREW_ON.start + NUM_VALUES + top - 1]
    out.second_drew_on = observation[at.DREW_ON.start + 2 * NUM_VALUES + top - 1]
    out.unseen_matches = 8 * read(observation, at.UNSEEN, top - 1) / unseen


@inlined
def _encode_effect(observation: Array, action: int, top: int, probs: Array, out: Any) -> None:
    kind, boar_cards = KIND[action], read(observation, at.BOAR_CARDS, 0)
    out.kind[min(kind, GRUNTS - 1)] = 1
    out.top[top - 1] = 1
    if kind == DRAWS:
        out.cards_drawn = max(boar_cards, 1) / 4
    elif kind == BOARS or kind == BOAR_ANSWERS:  # noqa: SIM109
        out.boar_demand = (top if kind == BOARS else boar_cards) / 4
        out.next_has_boar = 2 * probs[BOAR]
    elif kind == DUNGS:
        victim = TARGET[action]
        out.victim_shortness = 2 / top
        out.victim_dung = read(observation, at.KNOWN_DUNG, victim)
        out.victim_lead = 2 * _lead_over(observation, victim)
        out.victim_is_next = victim == 1


@compiled
def encode_row(
    observation: Array,
    lost: int,
    actions: Array,
    situation: Any,
    moves: Array,
    hand: Array,
    probs: Array,
) -> None:
    """Fill records that are zero. `hand` and `probs` are scratch, with room for each card."""
    unseen, top_now = count_unseen(observation), read_top(observation)
    penalty_now = read(observation, at.HAND_PENALTY, 0)
    penalty_now += surcharge(read(observation, at.HAND, DUNG), lost)
    leader = _encode_situation(
        observation, count_seats(observation), unseen, penalty_now, situation
    )
    guess_hand(observation, 1, unseen, probs)
    lead = _expected_total(observation, leader) - read(observation, at.SCORES, 0)
    rounds_left = read(observation, at.ROUNDS_LEFT, 0)
    for place in range(len(actions)):
        out = moves[place]
        top = hand_after(observation, actions[place], top_now, hand)
        _encode_hand_left(hand, top, probs, out)
        _encode_replies(observation, top, unseen, probs, out)
        _encode_effect(observation, actions[place], top, probs, out)
        penalty = hand_penalty(hand) + surcharge(hand[DUNG], lost)
        size = cards_to_shed(hand) + hand[DUNG]
        out.penalty = penalty / 64
        out.points_shed = (penalty_now - penalty) / 16
        if 0 < size <= NUM_VALUES:
            out.open_to_dung = 2 * probs[size - 1]
        if size == hand[DUNG]:
            out.lead_if_out = 2 * squash_lead(lead - penalty, rounds_left)


@kernel
def _encode_rows(
    observations: Array,
    rows: Array,
    starts: Array,
    actions: Array,
    situations: Array,
    moves: Array,
    hand: Array,
    probs: Array,
) -> None:
    for index in range(len(rows)):
        own = slice(starts[index], starts[index + 1])
        encode_row(
            observations[rows[index]], 0, actions[own], situations[index], moves[own], hand, probs
        )
