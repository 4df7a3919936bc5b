"""Nothing that a seat is given depends on cards that it cannot see."""

import copy

import numpy as np
import pytest

from zwijn_env import BatchEnv, IllegalActionError, actions, zwijn_v0


def redeal(position, observer, rng):
    """Shuffle the draw pile with the other hands, but for the heaps that all saw handed over."""
    position = copy.deepcopy(position) | {"generator": rng.bytes(16).hex()}
    others = [seat for seat in range(len(position["hands"])) if seat != observer]
    hands, known = position["hands"], position["known_dung"]
    pool = position["draw"] + [card for seat in others for card in hands[seat]]
    for _ in range(sum(known[seat] for seat in others)):
        pool.remove("dung")
    while True:
        rest = [pool[index] for index in rng.permutation(len(pool))]
        for seat in others:
            hidden = len(hands[seat]) - known[seat]
            hands[seat], rest = rest[:hidden] + ["dung"] * known[seat], rest[hidden:]
        if all(set(hand) != {"dung"} for hand in hands):
            return position | {"draw": rest}


def given_to(env, seat):
    agent = f"player_{seat}"
    return env.observe(agent), env.infos[agent], env.render()


@pytest.mark.parametrize("seats", range(2, 7))
def test_a_redeal_changes_nothing_that_a_seat_is_given(seats):
    options = {"num_players": seats, "grunt": "manual", "max_turns": 40, "rounds": 2}
    rng, games, changed = np.random.default_rng(seats), BatchEnv(1, **options), 0
    for observer in 0, seats - 1:
        env, twin = (
            zwijn_v0.raw_env(render_mode="ansi", render_seat=observer, **options) for _ in range(2)
        )
        env.reset(seed=observer)
        while not env.terminations["player_0"]:
            other = redeal(env.get_position(), observer, rng)
            twin.reset(options={"position": other})
            np.testing.assert_equal(given_to(twin, observer), given_to(env, observer))
            games.reset(positions=[other])
            seen = env.observe(f"player_{observer}")["observation"]
            assert games.observe(observer).tobytes() == seen.tobytes()
            changed += not np.array_equal(twin.state(), env.state())
            env.step(rng.choice(np.flatnonzero(env.last()[0]["action_mask"])))
    assert changed > 30


def after(hands, draw, *moves):
    env = zwijn_v0.raw_env(num_players=3, render_mode="ansi", render_seat=0)
    env.reset(seed=0, options={"position": {"hands": hands, "top": 8, "draw": draw, "player": 1}})
    for words in moves:
        env.step(actions.from_words(words))
    return env


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        # A redeal keeps what players remember, so a leak into that is looked for here.
        (([1, 2], ["dung"]), ([1, 2], [8]), "draw"),
        (([8, 2], [4]), ([1, 2], [4]), "draw"),
        (([1, 2, "dung", "dung"], [4]), ([1, 2, 3, "dung"], [4]), "dung to seat +1"),
    ],
    ids=["the card drawn", "a match held back", "a second heap"],
)
def test_a_move_does_not_give_away(one, other, words):
    first, second = (after([[5, 6], hand, [7]], draw, words) for hand, draw in (one, other))
    np.testing.assert_equal(given_to(first, 0), given_to(second, 0))


def test_a_waiting_seat_gets_an_empty_mask():
    env = after([[8, 6], [8, 2], [8]], [])
    assert [env.observe(agent)["action_mask"].sum() for agent in env.agents] == [0, 2, 0]


def test_the_reason_for_an_illegal_move_shows_no_other_hand():
    messages = set()
    for hand in [7, 7], [8, "dung"]:
        with pytest.raises(IllegalActionError) as caught:
            after([[5, 6], [1, "dung"], hand], [], "dung to seat +1")
        messages.add(str(caught.value))
    assert len(messages) == 1
