"""The window of the "human" mode, on SDL's driver that needs no screen."""

import copy
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pygame
import pytest

from zwijn_env import actions, zwijn_v0
from zwijn_env._picture import window

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A fresh display, and a clock that only sleeping moves."""
    clock = SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(window, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.quit()
    yield clock
    pygame.quit()


def started(mode="human"):
    env = zwijn_v0.env(num_players=2, render_mode=mode)
    env.reset(seed=0)
    return env


def window_of(env):
    return env._renderer._window._window


def on_screen(env):
    return pygame.surfarray.array3d(window_of(env).get_surface()).swapaxes(0, 1)


def test_it_shows_the_picture_after_a_reset_a_move_and_a_forfeit(capsys):
    env, twin = started(), started("rgb_array")
    assert np.array_equal(on_screen(env), twin.render())
    for each in env, twin:
        each.step(actions.DRAW)
    assert np.array_equal(on_screen(env), twin.render())
    for each in env, twin:
        with pytest.warns(UserWarning, match="forfeited"):
            each.step(-1)
    assert np.array_equal(on_screen(env), twin.render())
    assert env.render() is None
    assert capsys.readouterr().out == ""


def test_every_frame_stays_for_its_time(clock, monkeypatch):
    monkeypatch.setitem(zwijn_v0.raw_env.metadata, "render_fps", 4)
    env = started()
    env.step(actions.DRAW)
    assert clock.now == pytest.approx(0.25)
    clock.now += 10  # a slow player has used up the wait
    env.step(actions.DRAW)
    assert clock.now == pytest.approx(10.25)
    env.close()
    assert clock.now == pytest.approx(10.5)


def test_the_user_closes_one_window_and_its_game_goes_on_unpaced(clock):
    env, other = started(), started()
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(env)))
    for _ in range(3):
        env.step(actions.DRAW)
    env.reset()
    assert (window_of(env), clock.now) == (None, 0)
    assert on_screen(other).any()


def test_the_program_s_own_events_stay_in_the_queue():
    env, own = started(), pygame.Window("the program's")
    pygame.event.clear()
    kinds = [pygame.KEYDOWN, pygame.USEREVENT, pygame.QUIT, pygame.WINDOWCLOSE]
    for kind in kinds:
        pygame.event.post(pygame.Event(kind, key=pygame.K_SPACE, window=own))
    env.step(actions.DRAW)
    env.close()
    assert [event.type for event in pygame.event.get() if event.type in kinds] == kinds
    own.destroy()


def test_close_releases_the_window_and_a_reset_opens_another():
    env = started()
    first = window_of(env)
    env.close()
    env.close()
    with pytest.raises(pygame.error):
        first.get_surface()
    env.reset()
    assert on_screen(env).any()


def test_a_window_opens_without_pygame_ce_s_class(monkeypatch):
    monkeypatch.delattr(pygame, "Window")
    env = started()
    assert np.array_equal(on_screen(env), started("rgb_array").render())
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=window_of(env).native))
    env.step(actions.DRAW)
    assert window_of(env) is None


def test_the_pictures_use_nothing_that_plain_pygame_lacks():
    sources = "".join(path.read_text() for path in Path(window.__file__).parent.glob("*.py"))
    only_ce = r"FRect|\.move_to\(|point_size|pygame\.Event|(sheet|frame|snout|words)\.width"
    assert not re.search(only_ce, sources)


def test_somebody_else_may_quit_pygame():
    env = started()
    pygame.quit()
    pygame.display.init()
    env.step(actions.DRAW)
    env.close()
    assert on_screen(started()).any()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_opens_its_own_window(duplicate):
    env = started()
    before, twin = on_screen(env), duplicate(env)
    twin.step(actions.DRAW)
    assert np.array_equal(on_screen(env), before)
    assert not np.array_equal(on_screen(twin), before)


@pytest.mark.parametrize("cause", ["no such driver", "a silent fallback"])
def test_without_a_screen_it_says_so_once_and_does_not_wait(cause, clock, monkeypatch):
    if cause == "no such driver":
        monkeypatch.setenv("SDL_VIDEODRIVER", "nonsense")
    else:
        monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")
    with pytest.warns(UserWarning, match="shows nothing here: .* work without a screen") as said:
        env = started()
    env.step(actions.DRAW)
    env.reset()
    env.close()
    assert (len(said), clock.now) == (1, 0)
