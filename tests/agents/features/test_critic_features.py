"""What the critic reads, held to what the engine does."""

import numpy as np
import pytest

from zwijn_agents.features._critic import CRITIC, encode_states
from zwijn_agents.features._decisions import States
from zwijn_env import BatchEnv, GameConfig, View
from zwijn_env.actions import Kind

CONFIG = GameConfig(num_players=3)


def described(positions, with_opponent=None):
    batch = BatchEnv(len(positions), seed=0, config=CONFIG)
    step = batch.reset(positions=positions)
    games = States.of(batch.state())
    if with_opponent is not None:
        games = games._replace(with_opponent=with_opponent)
    matrix = encode_states(games, 6)
    views = map(View.of, step.observation, step.action_mask)
    return matrix.view(CRITIC)[:, 0], list(views)


def test_the_outlook_and_the_table_agree_with_the_legal_moves(positions):
    found, waited_for = positions(CONFIG), 0
    for position, record, view in zip(found, *described(found), strict=True):
        plain = [
            move
            for move in view.legal_moves
            if move.kind in (Kind.MATCH, Kind.PAIR) and "lucky" not in move.cards
        ]
        if view.pending:
            waited_for += 1
            assert record["table"]["answers"] == (len(view.legal_moves) > 1)
        else:
            outlook = record["outlooks"][0]
            assert 4 * outlook["choices"] == len({move.value for move in plain})
            assert 16 * outlook["most_shed"] == max((sum(m.cards) for m in plain), default=0)
        to_draw = [position["draw"].count(card) for card in ("farmer", "boar", "lucky", "dung")]
        shares = record["table"]["specials_to_draw"] * max(view.draw_pile, 8) / 8
        assert shares == pytest.approx(to_draw, abs=1e-4)
    assert waited_for > 10


def test_the_outlook_sees_a_finish_that_the_next_hand_cannot_stop():
    hands = [[3, 5, 5], [9, 10], [1]], [[3, 5, 5], [5], [1]], [[2, 3, 5, "boar"], [1], [1]]
    outlooks = described([{"hands": each, "top": 8} for each in hands])[0]["outlooks"][:, 0]
    assert outlooks["blocks_and_finishes"].tolist() == [1, 0, 1]
    assert outlooks["feeds_finish"].tolist() == [0, 0.5, 0]
    assert outlooks["boar_and_finishes"].tolist() == [0, 0, 1]


def test_an_opponents_seats_are_marked_from_the_mover_on():
    found = [{"hands": [[1], [2], [3]], "top": 8, "player": player} for player in (0, 1, 2, 1)]
    records, _ = described(found, np.array([True, True, True, False]))
    marks = records["seats"]["is_opponent"][:, :3].tolist()
    assert marks == [[0, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 0]]
