import collections

import numpy as np
import pytest

from zwijn_env import BatchEnv, GameConfig, rebuild, redeal, zwijn_v0

CONFIGS = [
    GameConfig(num_players=2),
    GameConfig(num_players=6, grunt="manual"),
    GameConfig(num_players=3, rounds=7, max_turns=50, deck={"boar": 12, 10: 0, "dung": 2}),
]


def played(config, games=12, steps=70):
    batch, generator = BatchEnv(games, seed=1, config=config), np.random.default_rng(0)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step((step.action_mask * (1 + generator.random((games, 276)))).argmax(axis=1))
    return batch


def seen(position, seat, config):
    env = zwijn_v0.raw_env(config=config)
    env.reset(options={"position": position})
    return {key: value.tolist() for key, value in env.observe(f"player_{seat}").items()}


@pytest.mark.parametrize("config", CONFIGS)
def test_a_redeal_changes_the_hidden_cards_and_not_the_observation(config):
    batch, changed = played(config), 0
    for game in range(batch.num_games):
        position, seat = batch.get_position(game), game % config.num_players
        other = redeal(position, seat, seed=game, config=config)
        assert seen(other, seat, config) == seen(position, seat, config)
        assert other["generator"] != position["generator"]
        changed += other["hands"] != position["hands"]
    assert changed >= 10  # of 12: two players with an empty draw pile have nothing to hide


@pytest.mark.parametrize("config", CONFIGS)
def test_a_redeal_does_not_depend_on_the_true_hidden_cards(config):
    position = played(config).get_position(0)
    twin = redeal(position, 1, seed=5, config=config)
    assert redeal(twin, 1, seed=6, config=config) == redeal(position, 1, seed=6, config=config)


@pytest.mark.parametrize("config", CONFIGS)
def test_a_game_is_rebuilt_from_an_observation_alone(config):
    batch = played(config)
    for game in range(batch.num_games):
        observation = seen(batch.get_position(game), game % config.num_players, config)
        found, position = rebuild(observation, seed=game)
        assert found == config
        assert seen(position, 0, config) == observation


def test_a_redeal_keeps_known_dung_and_deals_no_hand_that_is_out():
    position = {"hands": [[1], [2, "dung"], [3]], "top": 4, "known_dung": [0, 1, 0]}
    batch = BatchEnv(3000, seed=0, num_players=3)
    batch.reset(positions=[position] * 3000)
    batch.redeal(0, np.arange(3000))
    hands = [batch.get_position(game)["hands"] for game in range(3000)]
    assert all(hand[1].count("dung") == 1 and hand[2] != ["dung"] for hand in hands)
    # Of the 67 unseen cards that are no dung, five are boars.
    assert collections.Counter(hand[2][0] for hand in hands)["boar"] / 3000 == pytest.approx(
        5 / 67, abs=0.015
    )


def test_a_finished_match_is_neither_redealt_nor_rebuilt():
    batch = BatchEnv(1, seed=0, autoreset=False, rounds=1, max_turns=1)
    batch.reset()
    step = batch.step([0])
    with pytest.raises(ValueError, match="game 0 is over"):
        batch.redeal(0, [1])
    with pytest.raises(ValueError, match="finished match"):
        rebuild(step.observation[0])
