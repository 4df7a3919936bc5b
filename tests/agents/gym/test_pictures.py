"""The adapters draw what the PettingZoo environment draws."""

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecVideoRecorder

from zwijn_agents.sb3 import ZwijnVecEnv
from zwijn_env import actions, zwijn_v0
from zwijn_env._picture.window import Window

ID = "zwijn_agents:Zwijn-v0"
START = {"position": {"hands": [[1, 2], ["boar", "lucky"]], "top": 5}}
SHORT = {"num_players": 2, "rounds": 1, "max_turns": 6, "render_mode": "rgb_array"}
DRAWS = np.full(2, actions.DRAW)


def reference(**options):
    env = zwijn_v0.env(**SHORT, **options)
    env.reset(seed=0, options=START)
    return env


def started(**options):
    single = gymnasium.make(ID, **SHORT | options)
    vector = gymnasium.make_vec(ID, 2, **SHORT | options)
    sb3 = ZwijnVecEnv(2, **SHORT | options)
    single.reset(seed=0, options=START)
    vector.reset(seed=0, options=START)
    sb3.set_options(START)
    sb3.reset()
    return single, vector, sb3


def frames_of(folder):
    from moviepy import VideoFileClip

    (path,) = folder.glob("*.mp4")
    with VideoFileClip(path) as video:
        assert video.fps == 2
        return list(video.iter_frames())


@pytest.mark.parametrize(
    "options", [{}, {"render_seat": None}, {"render_seat": 1, "render_names": ["me", "you"]}]
)
def test_the_picture_is_the_learner_s_view_unless_another_is_asked_for(options):
    expected = reference(**{"render_seat": 0, **options}).render()
    single, vector, sb3 = started(**options)
    frames = [single.render(), *vector.render(), sb3.render(), *sb3.get_images()]
    assert [np.array_equal(frame, expected) for frame in frames] == [True] * 6


@pytest.mark.filterwarnings("ignore:.*The match is forfeited")
def test_a_forfeit_shows():
    envs = reference(render_seat=0), started()[0]
    for env in envs:
        env.step(-1)
    assert np.array_equal(*(env.render() for env in envs))


def test_each_opens_one_window_and_updates_it_unasked(monkeypatch):
    shown = []
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(Window, "show", lambda window, frame, fps: shown.append(window))
    envs = started(render_mode="human")
    for env, action in zip(envs, (actions.DRAW, DRAWS, DRAWS), strict=True):
        env.step(action)
    assert (len(shown), len(set(shown))) == (6, 3)
    assert all(window.is_open for window in shown)
    for env in envs:
        env.close()
    assert not any(window.is_open for window in shown)


def test_stable_baselines3_gets_the_mode_that_it_asks_for():
    envs = make_vec_env(ID, 1)
    envs.reset()
    assert envs.render().shape == (640, 960, 3)


@pytest.mark.slow
def test_gymnasium_records_a_video(tmp_path):
    env = gymnasium.wrappers.RecordVideo(gymnasium.make(ID, **SHORT), str(tmp_path / "videos"))
    env.reset(seed=0)
    drawn, ended = [env.render()], False
    while not ended:
        ended = env.step(actions.DRAW)[2]
        drawn.append(env.render())
    env.close()
    frames = frames_of(tmp_path / "videos")
    errors = np.array([[np.abs(a.astype(int) - b).mean() for a in drawn] for b in frames])
    assert errors.argmin(axis=1).tolist() == [0, 1, 2, 3]
    assert errors.diagonal().max() < 5


@pytest.mark.slow
@pytest.mark.parametrize("library", ["gymnasium", "sb3"])
def test_the_vector_environments_are_recorded_too(library, tmp_path):
    folder = tmp_path / "videos"
    if library == "gymnasium":
        envs = gymnasium.wrappers.vector.RecordVideo(
            gymnasium.make_vec(ID, 2, **SHORT), str(folder)
        )
    else:
        envs = VecVideoRecorder(ZwijnVecEnv(2, **SHORT), str(folder), lambda step: step == 0)
    envs.reset()
    envs.step(DRAWS)
    envs.close()
    assert len(frames_of(folder)) == 2
