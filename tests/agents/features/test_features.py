"""The network's features restate some rules. Here they are held to what the engine does."""

from itertools import combinations_with_replacement
from types import FunctionType

import numpy as np
import pytest

from zwijn_agents.features import MOVE_NAMES, SITUATION_NAMES, describe
from zwijn_agents.features import _facts as facts
from zwijn_agents.features._decisions import Decisions, split_forced
from zwijn_agents.features._facts import LegalMoves
from zwijn_env import CARDS, BatchEnv, GameConfig, layout
from zwijn_env.actions import Kind, decode

TOPS = range(1, 11)
PLENTY = GameConfig(num_players=2, rounds=1, deck={card: 12 for card in CARDS if card != "dung"})
TOO_MANY_FOR_DUNG = ["farmer"] * 6 + ["boar"] * 5


def uncompiled(module):
    """A module's names with its functions as plain Python, which cannot call the compiled ones."""
    names = dict(vars(module))
    for name, value in vars(module).items():
        if hasattr(value, "py_func"):
            names[name] = FunctionType(value.py_func.__code__, names)
    return names


playable_tops, finishing_tops, hand_after = map(
    uncompiled(facts).get, ("playable_tops", "finishing_tops", "hand_after")
)


def counts(hand):
    return np.array([hand.count(card) for card in CARDS], np.int64)


def as_set(bits):
    return {top for top in TOPS if bits >> (top - 1) & 1}


def load(positions, config):
    batch = BatchEnv(len(positions), seed=0, autoreset=False, config=config)
    return batch, batch.reset(positions=positions)


def on_every_top(hands):
    positions = [{"hands": [hand, TOO_MANY_FOR_DUNG], "top": top} for hand in hands for top in TOPS]
    return load(positions, PLENTY)


def try_every_move(batch, step):
    """The game and action of each legal move, and a batch in which each has been made."""
    games, actions = np.nonzero(step.action_mask)
    trials = BatchEnv(len(games), seed=0, autoreset=False, config=batch.config)
    trials.restore(batch.save()[games])
    return games, actions, trials, trials.step(actions)


def test_playable_tops_are_those_with_a_legal_match_or_pair():
    generator = np.random.default_rng(0)
    hands = [list(hand) for hand in combinations_with_replacement(TOPS, 2)]
    hands += [generator.integers(1, 11, size).tolist() for size in (1, 3, 4, 7) for _ in range(15)]
    _, step = on_every_top(hands)
    for hand, masks in zip(hands, step.action_mask.reshape(len(hands), 10, -1), strict=True):
        matches, pairs = playable_tops(counts(hand))
        assert as_set(matches) == {top for top in TOPS if masks[top - 1, 1:21].any()}, hand
        assert as_set(pairs) == {top for top in TOPS if masks[top - 1, 21:241].any()}, hand


def test_finishing_tops_are_those_on_which_a_move_ends_the_round():
    cards = [card for card in CARDS if card != "dung"]
    hands = [list(hand) for n in (1, 2) for hand in combinations_with_replacement(cards, n)]
    hands += [[*hand, extra] for hand in hands[::4] for extra in ("dung", "lucky")]
    games, _, _, after = try_every_move(*on_every_top(hands))
    finishes = np.isin(np.arange(10 * len(hands)), games[after.round_done]).reshape(-1, 10)
    wrong = {}
    for hand, row in zip(hands, finishes, strict=True):
        claimed = as_set(finishing_tops(counts(hand), *playable_tops(counts(hand))))
        if difference := claimed ^ {top for top in TOPS if row[top - 1]}:
            wrong[str(hand)] = difference
    assert not wrong


def test_finishing_tops_leave_out_the_dung_heap_as_stored_networks_expect():
    hand = [2, "dung"]
    games, _, _, after = try_every_move(
        *load([{"hands": [hand, [7, 9]], "top": top} for top in TOPS], PLENTY)
    )
    assert set(games[after.round_done] + 1) == set(TOPS)  # by handing the heap over
    assert as_set(finishing_tops(counts(hand), *playable_tops(counts(hand)))) == {2}


@pytest.mark.parametrize("players", [2, 5])
def test_the_hand_and_top_left_are_what_the_move_leaves(players, positions):
    config = GameConfig(num_players=players, rounds=1)
    batch, step = load(positions(config), config)
    games, actions, trials, _ = try_every_move(batch, step)
    after = trials.observe(step.player[games])
    hands, tops = layout.read(after, "hand"), layout.read(after, "top").argmax(axis=1) + 1
    assert {decode(action).kind for action in actions} == set(Kind) - {Kind.GRUNT}
    left = np.empty(len(CARDS), np.int64)
    for game, action, hand, top in zip(games, actions, hands, tops, strict=True):
        position = positions(config)[game]
        assert hand_after(step.observation[game], action, position["top"], left) == top
        if action == 0:  # the cards to be drawn are not known yet
            hand = counts(position["hands"][position["player"]])
        assert left.tolist() == hand.tolist(), (position, action)


@pytest.mark.parametrize("players", [2, 6])
def test_every_choice_is_described_and_no_forced_move_is(players, positions, observe):
    config = GameConfig(num_players=players, grunt="manual")
    observations, masks = observe(positions(config), config)
    masks = masks.astype(bool)
    actions, rows = split_forced(observations, masks)
    has_choice = (masks.sum(axis=1) > 1) & ~masks[:, 273]
    np.testing.assert_array_equal(rows, np.flatnonzero(has_choice))
    assert masks[~has_choice, actions[~has_choice]].all()

    decisions = Decisions(observations, masks, rows)
    listed = decisions.legal.rows, decisions.legal.actions
    np.testing.assert_array_equal(listed, np.nonzero(masks[rows]))
    assert len(decisions.situation()) == len(rows)
    assert len(decisions.moves()) == masks[rows].sum()
    assert np.isfinite(decisions.situation()).all()
    assert np.isfinite(decisions.moves()).all()


def test_the_public_features_have_named_columns_and_no_grunts(observe):
    turn = {"hands": [[3, 5, "boar"], [1, 2, 4, 6]], "top": 8}
    grunt = {"hands": [[9], [1, 2]], "top": 8, "grunt_due": True}
    found = describe(*observe([grunt, turn], GameConfig(num_players=2, grunt="manual")))
    assert found.move_rows.tolist() == [1] * 5
    words = ["draw", "pair 3 under 5", "pair 5 under 3", "boar with 3", "boar with 5"]
    assert [str(decode(action)) for action in found.move_actions] == words
    situation = dict(zip(SITUATION_NAMES, found.situation.T.tolist(), strict=True))
    moves = dict(zip(MOVE_NAMES, found.moves.T.tolist(), strict=True))
    assert (len(situation), len(moves)) == (found.situation.shape[1], found.moves.shape[1])
    assert (situation["hand_9"], situation["hand_boar"]) == ([0.5, 0], [0, 0.5])
    assert (situation["next_few_2"], situation["next_few_4"]) == ([1, 0], [1, 1])
    assert (situation["seats_2"], situation["leader_size"]) == ([1, 1], [0, 0])
    assert (moves["kind_pair"], moves["top_5"]) == ([0, 1, 1, 0, 0], [0, 1, 0, 0, 1])
    assert moves["points_shed"] == [0, 8 / 16, 8 / 16, 13 / 16, 15 / 16]


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_the_legal_moves_are_the_masks_nonzero_flags(share):
    generator = np.random.default_rng(0)
    masks = (generator.random((50, 276)) < share) * generator.choice([1, -128, 2], (50, 276))
    rows = generator.permutation(50)[:30]
    legal = LegalMoves.of(masks.astype(np.int8), rows)
    np.testing.assert_array_equal((legal.rows, legal.actions), np.nonzero(masks[rows]))
    np.testing.assert_array_equal(legal.counts, np.count_nonzero(masks[rows], axis=1))
