"""The table as a picture."""

import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.utils import wrappers

from zwijn_env import CARDS, View, actions, redeal, zwijn_v0
from zwijn_env._picture.palette import CARD_FIELDS, GOLD
from zwijn_env._picture.scene import Grunt, News, Scene, format_news

NAMES = ["left", "right", "Cleo", "Daan", "Elin", "Fien"]
LARGEST_DECK = {card: 12 for card in CARDS if card != "dung"}


def table(position, *moves, **options):
    seats = len(position["hands"])
    options = {"render_mode": "rgb_array", "render_names": NAMES[:seats], **options}
    env = zwijn_v0.env(num_players=seats, **options)
    env.reset(seed=0, options={"position": {"top": 8, **position}})
    for words in moves:
        action = actions.from_words(words)
        assert env.last()[0]["action_mask"][action], words
        env.step(action)
    return env


def scene_of(env, observer=0):
    view = View.of(env.observe(f"player_{observer}"))
    return Scene(view, observer, {}, NAMES[: env.num_agents], env.config)


def random_move(env, rng):
    return rng.choice(np.flatnonzero(env.last()[0]["action_mask"]))


def pixels_of(colour, frame):
    return int((np.abs(frame - np.array(colour, np.int16)).max(axis=2) <= 2).sum())


def all_differ(frames):
    return len({frame.tobytes() for frame in frames}) == len(frames)


def test_a_frame_is_the_caller_s_own_array():
    env = table({"hands": [[1, 2], [3]]})
    frame = env.render()
    assert (frame.shape, frame.dtype, frame.flags.c_contiguous) == ((640, 960, 3), np.uint8, True)
    kept = frame.copy()
    frame[:] = 0
    assert np.array_equal(env.render(), kept)
    assert not frame.any()


@pytest.mark.slow
@pytest.mark.parametrize("seats", [2, 3, 6])
def test_a_redeal_changes_no_pixel_of_a_seat_s_view(seats):
    options = {"num_players": seats, "grunt": "manual", "max_turns": 15, "rounds": 2}
    env, twin, open_env, open_twin = (
        zwijn_v0.raw_env(render_mode="rgb_array", render_seat=seat, **options)
        for seat in (1, 1, None, None)
    )
    env.reset(seed=seats)
    rng = np.random.default_rng(seats)
    while not env.terminations["player_0"]:
        position = env.get_position()
        other = redeal(position, 1, seed=0, config=env.config)
        twin.reset(options={"position": other})
        assert np.array_equal(twin.render(), env.render())
        env.step(random_move(env, rng))
    open_env.reset(options={"position": position})
    open_twin.reset(options={"position": other})
    assert all_differ([open_env.render(), open_twin.render()])


def test_every_fact_of_the_table_shows():
    plain = {"hands": [[1, 2, 3], [4, 5, "dung"]], "draw": [6]}
    changes = [
        *({}, {"player": 1}, {"round": 1}, {"top": 7}, {"scores": [0, -30]}, {"scores": [0, 30]}),
        *({"discard": ["lucky"]}, {"discard": ["lucky"], "top": 7}, {"discard": [1, 8]}),
        *({"specials": ["boar"]}, {"pending": "farmer"}, {"pending": "boar"}),
        *({"pending": "boar", "boar_cards": 2}, {"known_dung": [0, 1]}),
    ]
    assert all_differ([table(plain | change, render_seat=0).render() for change in changes])


@pytest.mark.slow
@pytest.mark.parametrize("seats", [2, 6])
@pytest.mark.parametrize("copies", [1, 3, 11])
def test_each_kind_of_card_in_a_large_hand_shows_with_its_number_of_copies(seats, copies):
    hand = [*LARGEST_DECK] * copies + ["dung"]
    others = [[value] for value in range(1, seats)]

    def frame(cards):
        return table({"hands": [cards, *others]}, deck=LARGEST_DECK, render_seat=0).render()

    bottom_row = frame(hand)[480:590]
    assert [card for card in CARDS if pixels_of(CARD_FIELDS[card], bottom_row) < 100] == []
    assert all_differ([frame([*hand, extra]) for extra in (9, 10, "boar", "dung")])


def test_the_largest_hidden_hand_and_scores_stay_inside_their_panel():
    def frame(hand, score):
        hands = [[1], [2], hand, [3], [4], [5]]
        position = {"hands": hands, "scores": [0, 0, score, 0, 0, 0], "known_dung": [0] * 6}
        position["known_dung"][2] = hand.count("dung")
        return table(position, deck=LARGEST_DECK, rounds=100, render_seat=0).render()

    changed = (frame([*LARGEST_DECK] * 11 + ["dung"] * 3, -9999) != frame([6], 0)).any(axis=2)
    columns = np.flatnonzero(changed[:200].any(axis=0))
    assert 330 <= columns.min() < columns.max() < 630


@pytest.mark.parametrize(
    ("move", "news"),
    [
        ("pair 3 under 5", News("left", "3 + 5 = 8", "3 under 5")),
        ("pair 1 under lucky as 9", News("left", "9 - 1 = 8", "1 under lucky as 9")),
        ("match lucky as 8", News("left", "8 = 8", "match lucky as 8")),
        ("draw", News("left", "drew 1 card")),
        ("dung to seat +2", News("left", "Dung!", "dung with 1 to Cleo", "dung")),
        ("farmer", News("waiting for right", "Farmer!", "lay one 8, or draw", "farmer")),
        (
            "boar with 3",
            News("waiting for right", "Boar!", "draw 3, or answer with a boar", "boar"),
        ),
    ],
)
@pytest.mark.parametrize("observer", [0, 2])
def test_the_board_tells_the_move_just_made(move, news, observer):
    hands = [[1, 3, 5, "lucky", "farmer", "boar", "dung"], [2, 2], [4]]
    assert format_news(scene_of(table({"hands": hands}, move), observer)) == news


def test_the_board_follows_the_house_rules():
    position = {"hands": [["lucky", "farmer", 1, 1], [2, 2]]}
    lucky = table(position, "match lucky as 3", lucky_alone="any")
    assert format_news(scene_of(lucky)) == News("left", "Lucky!", "lucky as 3", "lucky")
    assert scene_of(lucky).move_in_words(0) == "laid lucky as 3"
    passing = table(position, "farmer", farmer_passes=True)
    assert format_news(scene_of(passing)).below == "lay one 8 or a farmer, or draw"
    assert all_differ([lucky.render(), passing.render(), table(position, "farmer").render()])


@pytest.mark.parametrize(("hand_size", "above"), [(4, "the cards are dealt"), (7, "to move")])
def test_a_deal_is_known_by_the_size_of_its_hands(hand_size, above):
    env = table({"hands": [[1, 2, 3, 4], [1, 2, 3, 4]]}, hand_size=hand_size)
    assert format_news(scene_of(env)).above == above


def test_a_new_round_shows_no_sum_or_grunt_of_the_old_one():
    scene = scene_of(table({"hands": [[8, 1], [3, 5]]}, "match 8", "pair 3 under 5"))
    assert format_news(scene) == News("the cards are dealt", "Round 2", "right begins")
    assert (scene.grunt(0), scene.grunt(1)) == (None, None)
    assert scene.move_in_words(1) == "earlier round: laid 3 under 5: 3 + 5 = 8"


def test_by_rule_a_seat_grunts_for_its_own_turn_alone():
    hands = [[8, 1], [1, "dung", 4, 4], [6]]
    scene = scene_of(table({"hands": hands}, "match 8", "dung to seat +2"))
    assert scene.view.hand_sizes == (2, 2, 1)
    assert [scene.grunt(place) for place in range(3)] == [Grunt("Oink!"), Grunt("Oink oink!"), None]


@pytest.mark.parametrize(
    ("hand", "moves", "grunt", "words"),
    [
        ([8, 1], ["match 8"], Grunt("A grunt is due..."), "matched 8"),
        ([8, 1], ["match 8", "grunt once"], Grunt("Oink!"), "matched 8"),
        ([8, 1], ["match 8", "stay silent"], Grunt("Forgot to grunt: +2 cards", True), "matched 8"),
        ([1], ["draw", "grunt twice"], Grunt("Oink oink!"), "drew 1 card"),
        ([1], ["draw", "grunt once"], Grunt("Oink! Wrong: +2 cards", True), "drew 1 card"),
    ],
)
def test_a_manual_grunt(hand, moves, grunt, words):
    scene = scene_of(table({"hands": [hand, [4]]}, *moves, grunt="manual"))
    assert (scene.grunt(0), scene.move_in_words(0), scene.last_mover) == (grunt, words, 0)


def test_a_farmer_waits_for_the_next_seat_while_a_grunt_is_due():
    env = table({"hands": [["farmer", 1], [4]]}, "farmer", grunt="manual")
    assert format_news(scene_of(env)).above == "waiting for right"


def test_the_winners_are_marked_and_a_forfeit_has_none():
    def ended(scores):
        return table({"hands": [[8], [5]], "scores": scores}, "match 8", rounds=1)

    def marked(env):
        frame = env.render()
        return [pixels_of(GOLD, panel) > 10_000 for panel in (frame[440:], frame[:200])]

    assert (marked(ended([0, 0])), marked(ended([9, 0]))) == ([True, False], [False, True])
    assert marked(ended([5, 0])) == [True, True]
    assert format_news(scene_of(ended([9, 0]))).headline == "right"
    assert format_news(scene_of(ended([5, 0]))).headline == "2 winners"

    env = table({"hands": [[8], [5]], "scores": [0, 9]})
    with pytest.warns(UserWarning, match="forfeited"):
        env.step(actions.from_words("farmer"))
    assert marked(env) == [False, False]
    env.reset(seed=0, options={"position": {"hands": [[8], [5]], "top": 8, "round": 3}})
    env.step(actions.from_words("match 8"))
    assert marked(env) == [True, False]


@pytest.mark.parametrize(
    "name", ["W" * 10_000, "", " ", "a\0b", "\x1b[2J\n\t", "🐷日本", "\u0301", "\u200b", "\ud800"]
)
def test_any_name_is_drawn_inside_its_panel_and_printed_on_one_line(name):
    position = {"hands": [[1], [2], [3], [4], [5], [6]]}
    names = ["left", "right", name, "Daan", "Elin", "Fien"]
    changed = (table(position, render_names=names).render() != table(position).render()).any(axis=2)
    assert changed[18:52, 330:630].sum() == changed.sum() > 0

    lines = table(position, render_names=names, render_mode="ansi").render().split("\n")
    assert len(lines) == len(table(position, render_mode="ansi").render().split("\n"))
    assert all(line.isprintable() and len(line) < 100 for line in lines)


def test_the_text_has_the_names_too():
    text = table({"hands": [[1], [2]]}, render_mode="ansi", render_names=("left", "")).render()
    assert ("left" in text, "player_0" in text, "player_1" in text) == (True, False, True)


@pytest.mark.parametrize("names", ["ab", ["a"], ["a", "b", "c"], ["a", None], {"a", "b"}, 2])
def test_bad_names_are_refused(names):
    with pytest.raises(ValueError, match="render_names must be a list of 2 strings"):
        zwijn_v0.env(num_players=2, render_names=names)


def test_drawing_changes_no_game_and_no_generator():
    options = {"num_players": 5, "rounds": 2, "max_turns": 20}
    watched, unwatched = zwijn_v0.env(render_mode="rgb_array", **options), zwijn_v0.env(**options)
    watched.reset(seed=0)
    unwatched.reset(seed=0)
    rng, before = np.random.default_rng(0), random.getstate()
    for _ in watched.agent_iter():
        action = None if watched.last()[2] else random_move(watched, rng)
        watched.step(action)
        unwatched.step(action)
        watched.render()
    assert watched.get_position() == unwatched.get_position()
    assert random.getstate() == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_draws_the_same(duplicate):
    env = table({"hands": [[3, 5, 1], [2]]}, "pair 3 under 5", render_seat=1)
    frame = env.render()
    assert np.array_equal(duplicate(env).render(), frame)


@pytest.mark.slow
def test_pygame_is_loaded_for_a_picture_alone_and_says_nothing(monkeypatch):
    monkeypatch.delenv("PYGAME_HIDE_SUPPORT_PROMPT", raising=False)
    code = """
import sys
from zwijn_env import zwijn_v0
for mode in "ansi", "rgb_array":
    env = zwijn_v0.env(render_mode=mode)
    env.reset()
    env.render()
    print("pygame" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\nTrue\n"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(wrappers, "RecordVideo"), reason="this PettingZoo has none")
def test_pettingzoo_records_a_video(tmp_path):
    from moviepy import VideoFileClip

    env = zwijn_v0.env(num_players=2, rounds=1, max_turns=3, render_mode="rgb_array")
    env = wrappers.RecordVideo(env, str(tmp_path / "videos"))
    env.reset(seed=0)
    for _ in env.agent_iter():
        env.step(None if env.last()[2] else actions.DRAW)
    last = env.render()
    env.close()
    (path,) = tmp_path.glob("videos/*.mp4")
    with VideoFileClip(path) as video:
        assert (video.size, video.fps, video.n_frames) == ([960, 640], 2, 6)
        assert np.abs(video.get_frame(2.5).astype(int) - last).mean() < 5
