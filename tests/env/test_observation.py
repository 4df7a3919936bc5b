"""The observation, the state, their layout, and `View`."""

import re
from pathlib import Path

import numpy as np
import pytest

from zwijn_env import CARDS, PENALTIES, BatchEnv, LatestMove, View, actions, layout, zwijn_v0
from zwijn_env.actions import Kind, Move

MANUAL = Path(__file__).parents[2] / "docs/reference/observation.md"


def load(position, *moves, **options):
    env = zwijn_v0.raw_env(num_players=len(position["hands"]), **options)
    env.reset(seed=0, options={"position": position})
    for words in moves:
        env.step(actions.from_words(words))
    return env


def played(seats, moves=90, **options):
    """Yield one environment before each move of a random match."""
    env, rng = zwijn_v0.raw_env(num_players=seats, **options), np.random.default_rng(seats)
    env.reset(seed=seats)
    for _ in range(moves):
        yield env
        if env.terminations["player_0"]:
            return
        env.step(rng.choice(np.flatnonzero(env.last()[0]["action_mask"])))


def read(env, name, seat=0):
    return layout.read(env.observe(f"player_{seat}")["observation"], name).tolist()


def counts(cards):
    return [cards.count(card) for card in CARDS]


def manual_table(heading):
    """The name, start, size and divisor of each row of a table in the manual."""
    section = MANUAL.read_text().split(f"## {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \|", section, re.MULTILINE)
    return {name: (slice(int(at), int(at) + int(size)), int(by)) for name, at, size, by in rows}


def test_the_manual_lists_every_slice_and_they_tile_the_state():
    parts = {
        "The table": layout.TABLE,
        "The memory": layout.MEMORY,
        "The state": slice(layout.OBSERVATION_SIZE, layout.STATE_SIZE),
    }
    listed = {}
    for heading, part in parts.items():
        rows = manual_table(heading)
        covered = [index for run, _ in rows.values() for index in range(run.start, run.stop)]
        assert covered == list(range(part.start, part.stop))
        listed |= rows
    assert listed == {name: (run, layout.DIVISORS[name]) for name, run in layout.SLICES.items()}


def test_the_manual_lists_every_part_of_a_latest_move():
    factors = layout.read(np.ones(layout.OBSERVATION_SIZE), "latest_moves")
    expected = {name: (run, factors[run.start]) for name, run in layout.MOVE_SLICES.items()}
    assert manual_table("A latest move") == expected


@pytest.mark.parametrize("seats", range(2, 7))
def test_every_slice_holds_what_the_position_does(seats):
    for move, env in enumerate(played(seats, rounds=2, max_turns=35, grunt="manual")):
        at, observer = env.get_position(), move % seats
        order = [(observer + place) % seats for place in range(seats)]

        def by_seat(values, order=order):
            return [values[seat] for seat in order] + [0] * (6 - seats)

        hand, laid = counts(at["hands"][observer]), counts(at["discard"] + at["specials"])
        elsewhere = at["draw"] + [card for seat in order[1:] for card in at["hands"][seat]]
        unseen = counts(elsewhere)
        unseen[-1] -= sum(at["known_dung"][seat] for seat in order[1:])
        expected = {
            "hand": hand,
            "hand_penalty": [PENALTIES @ hand - 75 * (hand[-1] == 3)],
            "top": [value == at["top"] for value in range(1, 11)],
            "top_is_lucky": [at["discard"][-1] == "lucky"],
            "farmer_pending": [at["pending"] == "farmer"],
            "boar_pending": [at["pending"] == "boar"],
            **{k: [at[k]] for k in ("boar_cards", "grunt_due", "round", "turn", "passes", "over")},
            "pile_sizes": [len(at[pile]) for pile in ("draw", "discard", "specials")],
            "rounds_left": [1 - at["round"]],
            "max_turns": [35],
            "manual_grunt": [1],
            "seated": by_seat([1] * seats),
            "to_move": by_seat([s == at["player"] and not at["over"] for s in range(seats)]),
            "starter": by_seat([s == at["starter"] for s in range(seats)]),
            "hand_sizes": by_seat([len(cards) for cards in at["hands"]]),
            "scores": by_seat(at["scores"]),
            "laid": laid,
            "unseen": unseen,
            "known_dung": by_seat(at["known_dung"]),
            "drew_on": [x for seat in order for x in at["drew_on"][seat]] + [0] * (60 - 10 * seats),
        }
        vector = env.observe(f"player_{observer}")["observation"]
        for name, facts in expected.items():
            assert (vector[layout.SLICES[name]] * layout.DIVISORS[name]).tolist() == facts, name
    assert set(layout.SLICES) - set(expected) == {"latest_moves", "hands", "player"}


@pytest.mark.parametrize("seats", range(2, 7))
def test_rotating_a_position_leaves_the_observation_alone(seats):
    *_, env = played(seats, moves=30)
    position = env.get_position()
    for key in "hands", "scores", "known_dung", "drew_on", "latest_moves":
        position[key] = position[key][-1:] + position[key][:-1]
    for key in "player", "starter", "last_player":
        position[key] = (position[key] + 1) % seats
    rotated = load(position)
    for seat in range(seats):
        moved = rotated.observe(f"player_{(seat + 1) % seats}")
        np.testing.assert_equal(moved, env.observe(f"player_{seat}"))


def test_the_state_adds_every_hand_from_the_mover_on():
    env = load({"hands": [[1], [2, 2], [3, "dung"]], "top": 8, "player": 1})
    state = env.state()
    assert np.array_equal(state[: layout.OBSERVATION_SIZE], env.last()[0]["observation"])
    hands = layout.read(state, "hands").reshape(6, -1).tolist()
    assert hands == [counts(hand) for hand in ([2, 2], [3, "dung"], [1], [], [], [])]
    assert layout.read(state, "player").tolist() == [0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("deck", [None, dict.fromkeys(CARDS[:-1], 12)])
def test_states_stay_in_their_space(deck):
    games = BatchEnv(16, seed=0, num_players=2, grunt="manual", rounds=100, deck=deck)
    step, rng, space = games.reset(), np.random.default_rng(0), layout.state_space()
    for _ in range(400):
        preference = rng.random(step.action_mask.shape)
        preference[:4, actions.DRAW] = 2  # these hoard the whole deck
        step = games.step((preference * step.action_mask).argmax(axis=1))
        states = games.state()
        assert ((space.low <= states) & (states <= space.high)).all()


def test_a_latest_move():
    position = {"hands": [[3, "lucky", 9], [1, 2]], "top": 8}
    env = load(position, "pair 3 under lucky as 5", "grunt twice", grunt="manual")
    own, other, *empty = np.reshape(read(env, "latest_moves", seat=1), (6, -1))
    assert not np.any([own, *empty])
    assert {name: other[run].tolist() for name, run in layout.MOVE_SLICES.items()} == {
        **{"kind": [0, 0, 1, 0, 0, 0, 0], "under": [3], "lucky_pigs": [1], "target": [0]},
        **{"action": [76], "top_before": [8], "top_after": [5], "drew": [2], "grunt": [3]},
        "this_round": [1],
    }


def test_a_draw_is_remembered_and_fades_with_each_later_card():
    position = {"hands": [[1, 2], [3, 4, "boar", 9, 9]], "top": 8}
    assert read(load(position, "draw"), "drew_on")[:10] == [0] * 7 + [8, 0, 0]
    for pig, strength in (3, 5), (9, 1):
        env = load(position, "draw", f"boar with {pig}", "draw")
        assert read(env, "drew_on")[:10] == [0] * 7 + [strength, 0, 0]


def test_laid_starts_afresh_at_a_reshuffle():
    deck = dict.fromkeys(CARDS, 0) | {1: 12, 2: 4}
    env = load({"hands": [[1] * 6, [1] * 6], "top": 2, "discard": [2] * 4}, deck=deck)
    assert (read(env, "laid")[1], read(env, "unseen")[1]) == (4, 0)
    env.step(actions.DRAW)
    assert (read(env, "laid", seat=1)[1], read(env, "unseen", seat=1)[1]) == (1, 3)


def test_a_new_round_keeps_the_latest_moves_and_forgets_the_rest():
    env = load({"hands": [[2, "dung"], [1, 4], [1]], "top": 8, "player": 2}, "draw")
    env.step(actions.from_words("dung to seat +1"))
    view = View.of(env.observe("player_0"))
    assert (view.round, view.known_dung, view.drew_on) == (1, (0, 0, 0), ((), (), ()))
    assert [move and move.this_round for move in view.latest_moves] == [False, None, False]


def test_a_view_reads_an_observation():
    position = {"hands": [[3, 4, 9, "dung"], [2, 5, "boar"], [7]], "top": 8, "player": 2}
    position |= {"draw": [1], "round": 1, "scores": [10, 20, 30]}
    env = load(position, "draw", "dung to seat +1")
    seen = env.last()[0]
    view = View.of(seen)
    assert view == View.of(seen["observation"], seen["action_mask"])
    assert view.hand == (2, 5, "boar", "dung")
    assert (view.top, view.top_is_lucky, view.pending, view.to_move) == (3, False, None, 0)
    assert (view.hand_sizes, view.opponent_hand_sizes) == ((4, 2, 2), (2, 2))
    assert (view.scores, view.round, view.rounds) == ((20, 30, 10), 1, 4)
    assert (view.draw_pile, view.discard_pile, view.specials_pile) == (62, 2, 0)
    assert (view.known_dung, view.drew_on) == ((1, 0, 0), ((), (8,), ()))
    assert (view.unseen[3], view.unseen["dung"]) == (5, 2)
    assert view.latest_moves == (
        None,
        LatestMove(Move(Kind.DRAW), 8, top_after=8, drew=1, grunts=None, this_round=True),
        LatestMove(Move(Kind.DUNG, 3, target=1), 8, 3, 0, None, True),
    )
    assert [m.action for m in view.legal_moves] == np.flatnonzero(seen["action_mask"]).tolist()
    assert view.legal_moves[-1].cards == ("dung", 2)


def test_read_takes_batches():
    step = BatchEnv(3, seed=0).reset()
    assert layout.read(step.observation, "hand").sum(axis=1).tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda seen: layout.read(seen["observation"], "tops"), "did you mean 'top'?"),
        (lambda seen: layout.read(seen["observation"], "hands"), "'hands' is read from a state"),
        (lambda seen: layout.read(seen, "hand"), "read from an observation's plain vector"),
        (lambda seen: View.of(seen["action_mask"]), "has the shape (260,), not (276,)"),
        (lambda seen: View.of(seen["observation"], [1]), "a mask has the shape (276,), not (1,)"),
    ],
)
def test_a_bad_argument_names_the_cause(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call(next(played(2)).last()[0])
