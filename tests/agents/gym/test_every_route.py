"""What must hold alike in PettingZoo, the batch, Gymnasium and Stable-Baselines3."""

import copy
import os
import pickle
import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
import torch

from zwijn_agents import train
from zwijn_agents.sb3 import ZwijnVecEnv
from zwijn_env import BatchEnv, GameConfig, InputError, zwijn_v0

ID = "zwijn_agents:Zwijn-v0"
MAKERS = {
    "pettingzoo": lambda count, **options: zwijn_v0.env(**options),
    "batch": BatchEnv,
    "single": lambda count, **options: gymnasium.make(ID, **options),
    "vector": lambda count, **options: gymnasium.make_vec(ID, count, **options),
    "sb3": ZwijnVecEnv,
}
SEATS = ("single", "vector", "sb3")
ADAPTERS = ("pettingzoo", *SEATS)
GRUNT = 275  # never legal while grunts are automatic


def make(route, count=2, **options):
    return MAKERS[route](count, **options)


def reset(route, env, seed=None):
    """The first observations."""
    if route == "sb3":
        if seed is not None:
            env.seed(seed)
        return env.reset()
    result = env.reset(seed=seed)
    return env.state() if route == "pettingzoo" else result[0]


def step(route, env, action=0):
    """The next observations."""
    result = env.step(action if route in ("pettingzoo", "single") else [action] * 2)
    return env.state() if route == "pettingzoo" else result[0]


def set_attr(route, env, name, value):
    (env.set_wrapper_attr if route == "single" else env.set_attr)(name, value)


@pytest.fixture(scope="module")
def small_run(tiny, tmp_path_factory):
    return train(tiny(out=tmp_path_factory.mktemp("run"), hand_size=5, reward="points", steps=1))


class Drawing:
    def __init__(self):
        self.seeds, self.moves = [], 0

    def reseed(self, seed):
        self.seeds.append(seed)

    def act(self, observation):
        self.moves += 1
        return 0


@pytest.mark.parametrize("route", MAKERS)
def test_copies_of_a_new_environment_deal_other_cards(route):
    env = make(route)
    assert len({reset(route, copy.deepcopy(env)).tobytes() for _ in range(4)}) == 4


@pytest.mark.parametrize("route", SEATS)
def test_their_opponents_are_seeded_apart_too(route):
    env = make(route, opponent=Drawing())
    twins = [copy.deepcopy(env) for _ in range(4)]
    for twin in twins:
        reset(route, twin)
    assert len({seed for twin in twins for seed in twin.opponent.seeds}) == 4


@pytest.mark.parametrize("route", MAKERS)
@pytest.mark.parametrize("duplicate", [bytes, memoryview], ids=["read-only", "shared"])
def test_it_unpickles_from_buffers_that_are_not_its_own(route, duplicate):
    env, buffers = make(route, rounds=1, max_turns=8), []
    reset(route, env, 0)
    data = pickle.dumps(env, 5, buffer_callback=buffers.append)
    twin = pickle.loads(data, buffers=[duplicate(buffer.raw()) for buffer in buffers])
    for act in step, step, reset, step:
        np.testing.assert_equal(act(route, twin), act(route, env))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("route", MAKERS)
@pytest.mark.parametrize("number", [torch.tensor, np.array, np.int32])
def test_the_scalars_of_numpy_and_torch_are_numbers(route, number):
    def play(number):
        shown = {} if route == "batch" else {"render_mode": "ansi", "render_seat": number(1)}
        env = make(route, number(2), num_players=number(3), **shown)
        return reset(route, env, number(7)), step(route, env, number(0)), shown and env.render()

    np.testing.assert_equal(play(number), play(int))


def test_a_position_takes_them_too():
    env = zwijn_v0.env(num_players=2, grunt="manual")
    position = {"hands": [[torch.tensor(3)], [4]], "top": np.array(5)}
    env.reset(options={"position": position | {"grunt_due": torch.tensor(True)}})
    assert env.get_position()["grunt_due"] is True


@pytest.mark.parametrize("route", ADAPTERS)
def test_no_two_environments_share_their_metadata(route):
    env = make(route)
    env.metadata["render_fps"] = 99
    env.metadata["render_modes"].clear()
    for other in ADAPTERS:
        metadata = make(other).metadata
        assert (metadata["render_fps"], len(metadata["render_modes"])) == (2, 3)


@pytest.mark.parametrize("route", MAKERS)
def test_a_step_before_reset_raises_what_each_library_s_users_catch(route):
    for kind in RuntimeError, AssertionError, gymnasium.error.ResetNeeded:
        with pytest.raises(kind, match=r"call reset\(\) first"):
            step(route, make(route))


@pytest.mark.slow
@pytest.mark.parametrize("route", ADAPTERS)
@pytest.mark.parametrize(("shown", "envs", "most"), [("always", 1, 2), ("default", 20, 8)])
def test_a_learner_that_ignores_the_mask_gets_a_few_warnings(route, shown, envs, most):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter(shown)
        for env in [make(route) for _ in range(envs)]:
            for seed in range(10):
                reset(route, env, seed)
                step(route, env, GRUNT - seed % 3)
    assert 1 <= len(said) <= most
    assert all("action_mask" in str(one.message) for one in said)


@pytest.mark.parametrize("route", SEATS)
def test_a_new_opponent_makes_the_next_move(route):
    old, new = Drawing(), Drawing()
    env = make(route, opponent=old)
    reset(route, env, 0)
    before = old.moves
    set_attr(route, env, "opponent", new)
    with pytest.raises(InputError, match="did you mean 'greedy'"):
        set_attr(route, env, "opponent", "gredy")
    step(route, env)
    assert (old.moves, new.moves, env.opponent) == (before, 3 if route == "single" else 6, new)


@pytest.mark.parametrize("route", SEATS)
def test_a_seed_fixes_an_opponent_that_came_later(route):
    def play(env):
        reset(route, env, 0)
        set_attr(route, env, "opponent", "random")
        return [step(route, env) for _ in range(5)], reset(route, env, 1), step(route, env)

    first = play(make(route))
    np.testing.assert_equal(first, play(make(route)))
    fresh = make(route, opponent="random")
    np.testing.assert_equal(first[1:], (reset(route, fresh, 1), step(route, fresh)))


@pytest.mark.parametrize("route", SEATS)
def test_a_run_as_the_opponent_brings_its_game_but_not_its_reward(route, small_run):
    def game(**options):
        return make(route, **options).config

    assert game(opponent=small_run) == GameConfig(2, hand_size=5)
    assert game(opponent=["greedy", small_run], num_players=3) == GameConfig(3, hand_size=5)
    assert game(opponent=small_run, config=GameConfig(3)) == GameConfig(3)
    assert game(opponent="champion") == GameConfig()


def test_each_game_may_have_its_own_opponent():
    old, new = Drawing(), Drawing()
    env = ZwijnVecEnv(3, opponent=old, num_players=2)
    env.reset()
    old.moves = 0
    env.set_attr("opponent", new, indices=np.int64(1))
    env.step(np.zeros(3, int))
    assert (old.moves, new.moves, env.get_attr("opponent")) == (2, 1, [old, new, old])
    env.env_method("set_wrapper_attr", "opponent", "expert", indices=[0, -1])
    assert env.get_attr("opponent") == ["expert", new, "expert"]


@pytest.mark.parametrize("route", SEATS)
def test_a_setting_takes_effect_or_raises(route):
    env = make(route)
    reset(route, env)
    set_attr(route, env, "on_illegal", "raise")
    with pytest.raises(InputError, match="no grunt is due"):
        step(route, env, GRUNT)
    refused = {"rounds": 1, "config": GameConfig(2), "render_seat": 9, "on_illegal": "skip"}
    misspelt = {} if route == "single" else {"opponents": "random"}
    for name, value in (refused | misspelt).items():
        with pytest.raises(InputError, match=name):
            set_attr(route, env, name, value)


def test_a_shared_setting_cannot_be_set_for_some_games():
    with pytest.raises(InputError, match="the games share on_illegal"):
        ZwijnVecEnv(2).set_attr("on_illegal", "raise", indices=0)


HARSH = f"""
import resource, gymnasium, torch
from stable_baselines3.common.vec_env import SubprocVecEnv
from zwijn_agents.sb3 import ZwijnVecEnv
from zwijn_env import BatchEnv, InputError

class InTorch:
    def act(self, observation):
        torch.ones(2**20).sum()  # large enough for torch to use its threads
        return observation["action_mask"].argmax()

torch.set_num_threads(2)
torch.ones(2**20).sum()
for envs in (
    gymnasium.make_vec({ID!r}, 2, "async", {{"context": "fork"}}, opponent=InTorch()),
    SubprocVecEnv([lambda: gymnasium.make({ID!r}, opponent=InTorch())] * 2, "fork"),
):
    envs.reset()
    envs.step([0, 0])
    print("played, with threads:", torch.get_num_threads())
    envs.close()

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for make in BatchEnv, ZwijnVecEnv, lambda count: gymnasium.make_vec({ID!r}, count):
    make(1000).reset()
    for count in 2**18, 2**24:
        try:
            make(count)
        except InputError as error:
            print(error)
"""


@pytest.fixture(scope="module")
def printed():
    """By one process of its own, since it forks and has a cap on its memory."""
    if sys.platform != "linux":
        pytest.skip("needs fork, and a cap on memory")
    done = subprocess.run(
        [sys.executable, "-c", HARSH],
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=300,  # only so that a hang ends
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_more_games_than_fit_in_memory_are_refused(printed):
    assert printed.count("GB of memory") == 6


@pytest.mark.slow
def test_a_network_plays_in_a_worker_that_was_forked_after_torch_used_its_threads(printed):
    assert printed.count("played, with threads: 2") == 2
