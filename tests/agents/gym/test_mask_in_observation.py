"""With `mask_in_observation`, each route gives what it gives without, as PettingZoo's dict."""

import itertools

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import FlattenObservation
from stable_baselines3.common.env_checker import check_env as check_env_of_sb3

from zwijn_agents.sb3 import SliceExtractor, ZwijnVecEnv
from zwijn_env import InputError, layout, zwijn_v0

ID = "zwijn_agents:Zwijn-v0"
SHORT = {"num_players": 2, "rounds": 1, "max_turns": 6}
DRAW_ALONE = np.array([1] + [0] * 275, np.int8)
SPACE = zwijn_v0.env().observation_space("player_0")
MAKERS = {
    "single": lambda **options: gymnasium.make(ID, **options),
    "vector": lambda **options: gymnasium.make_vec(ID, 3, **options),
    "sb3": lambda **options: ZwijnVecEnv(3, **options),
}


def both(route, **options):
    return [MAKERS[route](mask_in_observation=flag, **SHORT, **options) for flag in (False, True)]


def highest(masks):
    return 275 - np.argmax(masks[..., ::-1], axis=-1)


def assert_holds(observation, vector, mask, space=SPACE):
    assert observation in space
    assert observation["action_mask"].dtype == np.int8
    np.testing.assert_equal(observation, {"observation": vector, "action_mask": mask})


def assert_apart(arrays):
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def test_the_single_environment():
    plain, env = both("single")
    assert env.observation_space == SPACE
    (vector, info), (observation, own_info) = plain.reset(seed=0), env.reset(seed=0)
    arrays, ended = [], False
    while not ended:
        assert_holds(observation, vector, info["action_mask"])
        arrays += [*observation.values(), own_info["action_mask"]]
        action = highest(observation["action_mask"])
        vector, _, ended, _, info = plain.step(action)
        observation, *_, own_info = env.step(action)
    assert_holds(observation, vector, DRAW_ALONE)
    assert_apart([*arrays, *observation.values()])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_gymnasium_s_vector(mode):
    plain, envs = both("vector", autoreset_mode=mode)
    assert envs.single_observation_space == SPACE
    (vectors, infos), (observations, own_infos) = plain.reset(seed=0), envs.reset(seed=0)
    arrays, matches = [], 0
    for _ in range(8):
        assert_holds(observations, vectors, infos["action_mask"], envs.observation_space)
        arrays += [*observations.values(), own_infos["action_mask"]]
        actions = highest(observations["action_mask"])
        vectors, _, ended, _, infos = plain.step(actions)
        observations, *_, own_infos = envs.step(actions)
        matches += ended.sum()
        for game in np.flatnonzero(ended) if mode == "SameStep" else ():
            assert_holds(own_infos["final_obs"][game], infos["final_obs"][game], DRAW_ALONE)
            arrays += own_infos["final_obs"][game].values()
    assert matches >= 3
    assert_apart(arrays)


def test_the_vector_of_stable_baselines3():
    plain, envs = both("sb3")
    assert envs.observation_space == SPACE
    plain.seed(0), envs.seed(0)
    vectors, observations = plain.reset(), envs.reset()
    space, arrays, matches = gymnasium.vector.utils.batch_space(SPACE, 3), [], 0
    for _ in range(8):
        assert_holds(observations, vectors, plain.action_masks(), space)
        arrays += observations.values()
        actions = highest(observations["action_mask"])
        vectors, _, ended, infos = plain.step(actions)
        observations, *_, own_infos = envs.step(actions)
        for game in np.flatnonzero(ended):
            final = own_infos[game]["terminal_observation"]
            assert_holds(final, infos[game]["terminal_observation"], DRAW_ALONE)
            arrays += [*final.values(), own_infos[game]["action_mask"]]
            matches += 1
    assert matches >= 3
    assert_apart(arrays)


def test_a_forfeit_s_last_observation_allows_the_draw_alone():
    env = MAKERS["single"](mask_in_observation=True)
    vector = env.reset(seed=0)[0]["observation"]
    with pytest.warns(UserWarning, match="forfeited"):
        assert_holds(env.step(275)[0], vector, DRAW_ALONE)


@pytest.mark.filterwarnings("error", "ignore:.*The match is forfeited")
@pytest.mark.parametrize("checker", [check_env, check_env_of_sb3])
def test_the_libraries_checkers_raise_nothing_and_warn_of_nothing(checker):
    checker(MAKERS["single"](mask_in_observation=True), skip_render_check=True)


def test_gymnasium_s_own_vector_and_wrappers_take_it():
    for mode in "sync", "vector_entry_point":
        envs = MAKERS["vector"](mask_in_observation=True, vectorization_mode=mode)
        assert FlattenObservation(envs).reset(seed=0)[0].shape == (3, 276 + 260)


def test_slices_are_taken_from_the_vector():
    observations = MAKERS["sb3"](mask_in_observation=True).reset()
    tensors = {key: torch.tensor(rows) for key, rows in observations.items()}
    hands = observations["observation"][:, layout.SLICES["hand"]]
    np.testing.assert_equal(SliceExtractor(SPACE, ["hand"])(tensors).numpy(), hands)


@pytest.mark.parametrize("route", MAKERS)
def test_it_is_true_or_false_and_stays_so(route):
    with pytest.raises(InputError, match="mask_in_observation must be true or false, not 'no'"):
        MAKERS[route](mask_in_observation="no")
    env = MAKERS[route](mask_in_observation=True)
    with pytest.raises(InputError, match="mask_in_observation cannot change"):
        (env.set_wrapper_attr if route == "single" else env.set_attr)("mask_in_observation", False)
    assert env.mask_in_observation
