"""What a hand can do on a top, against the next hand: one move of look-ahead for the critic."""

from typing import Any

from zwijn_agents.features._facts import SET_SIZE, finishing_tops, playable_tops
from zwijn_agents.features._policy import floats
from zwijn_env._internal import BOAR, NUM_VALUES, Array, compiled, inlined

OUTLOOK = floats(
    # Over the matches and pairs of numbered pigs:
    choices=1,
    most_shed=1,
    keeps_playable=1,
    sets_up_finish=1,
    # The shares of the tops that those leave, on which the next hand:
    blocks=1,
    denies_pair=1,
    feeds_finish=1,
    # Whether it can go out a turn later, on a top of its own:
    blocks_and_finishes=1,
    boar_and_finishes=1,
)

_ALONE = -1


@inlined
def _lay(hand: Array, pig: int, other: int) -> tuple[int, int]:
    """The tops that are playable, and those that finish, without a pig and another card."""
    hand[pig] -= 1
    if other != _ALONE:
        hand[other] -= 1
    matches, pairs = playable_tops(hand)
    finishes = finishing_tops(hand, matches, pairs)
    hand[pig] += 1
    if other != _ALONE:
        hand[other] += 1
    return matches | pairs, finishes


@compiled
def describe_outlook(
    hand: Array, top: int, next_playable: int, next_pairs: int, next_finishes: int, out: Any
) -> None:
    """The last three are sets of tops. This guesses at strength, and decides nothing's legality."""
    tops_left = 0
    for pig in range(NUM_VALUES):
        if hand[pig] == 0:
            continue
        # A pig worth the top has a partner worth 0, which is the match.
        for partner in (abs(top - pig - 1) - 1, pig + top):
            if partner >= NUM_VALUES or (partner != _ALONE and hand[partner] <= (partner == pig)):
                continue
            playable, finishes = _lay(hand, pig, partner)
            tops_left |= 1 << pig
            out.most_shed = max(out.most_shed, (pig + partner + 2) / 16)
            out.keeps_playable = max(out.keeps_playable, SET_SIZE[playable] / 8)
            out.sets_up_finish = max(out.sets_up_finish, SET_SIZE[finishes] / 8)
            if (finishes & ~next_playable) >> pig & 1:
                out.blocks_and_finishes = 1
        if hand[BOAR] > 0:
            playable, finishes = _lay(hand, pig, BOAR)
            out.boar_and_finishes = max(out.boar_and_finishes, finishes >> pig & 1)
    out.choices = SET_SIZE[tops_left] / 4
    choices = max(SET_SIZE[tops_left], 1)
    out.blocks = SET_SIZE[tops_left & ~next_playable] / choices
    out.denies_pair = SET_SIZE[tops_left & ~next_pairs] / choices
    out.feeds_finish = SET_SIZE[tops_left & next_finishes] / choices
