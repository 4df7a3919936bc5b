"""Stable-Baselines3 finds the environment by its id."""

import pytest


@pytest.mark.slow
def test_stable_baselines_makes_the_environment_from_its_id():
    from stable_baselines3.common.env_util import make_vec_env

    assert make_vec_env("zwijn_agents:Zwijn-v0", 2).reset().shape == (2, 260)
