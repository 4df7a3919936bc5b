"""The yardsticks do what their definitions say."""

import hashlib

import numpy as np
import pytest

from zwijn_agents import load_agent
from zwijn_env import BatchEnv, GameConfig, zwijn_v0

NAMES = ["random", "greedy"]
TWO = GameConfig(num_players=2)


def points_shed(action, position):
    """Worked out from the numbering of the actions alone."""

    def pig(face):
        return min(face + 1, 10)  # any lucky pig counts 10

    if action == 0:
        return 0
    if action <= 20:
        return pig(action - 1)
    if action <= 240:
        return sum(map(pig, divmod(action - 21, 20)))
    if action <= 242:
        return 10
    if action <= 262:
        return 10 + pig(action - 243)
    if action <= 267:
        hands = position["hands"]
        return 15 + len(hands[(position["player"] + action - 262) % len(hands)])
    return 15 + 10


def greedy_moves(position, mask):
    if position["grunt_due"]:
        return [{1: 274, 2: 275}[len(position["hands"][position["player"]])]]
    points = {action: points_shed(action, position) for action in np.flatnonzero(mask).tolist()}
    return [action for action in points if points[action] == max(points.values())]


@pytest.mark.parametrize("players", range(2, 7))
def test_greedy_sheds_the_most_points(players, positions, observe):
    config = GameConfig(num_players=players, grunt="manual")
    batch = observe(positions(config), config)
    agent = load_agent("greedy", seed=0)
    answers = agent.act_batch(*batch), agent.probabilities(*batch)
    for position, mask, action, chances in zip(positions(config), batch[1], *answers, strict=True):
        best = greedy_moves(position, mask)
        assert action in best, position
        assert np.flatnonzero(chances).tolist() == best, position
        assert chances[best] == pytest.approx(1 / len(best))


@pytest.mark.parametrize(
    ("name", "moves"),
    [("greedy", [21 + 20 * 2 + 7, 21 + 20 * 7 + 2]), ("random", [0, 5, 68, 163, 241])],
)
def test_ties_are_broken_uniformly(name, moves, observe):
    batch = observe([{"hands": [[3, 5, 8, "farmer"], [1]], "top": 5}], TWO)
    chosen = load_agent(name, seed=0).act_batch(*(part.repeat(6000, axis=0) for part in batch))
    found, counts = np.unique(chosen, return_counts=True)
    assert found.tolist() == moves
    assert counts / 6000 == pytest.approx(1 / len(moves), abs=0.025)


def test_random_weighs_all_legal_moves_alike(positions, observe):
    observations, masks = observe(positions(TWO), TWO)
    chances = load_agent("random").probabilities(observations, masks)
    np.testing.assert_allclose(chances, masks / masks.sum(axis=1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize(("hand", "grunt"), [([4], 274), ([4, 9], 275), ([4, "dung"], 275)])
def test_greedy_grunts_once_for_each_card(hand, grunt):
    env = zwijn_v0.env(num_players=2, grunt="manual")
    position = {"hands": [[1, 2, 3], hand], "top": 5, "player": 1, "grunt_due": True}
    env.reset(seed=0, options={"position": position})
    assert load_agent("greedy").act(env.observe("player_1")) == grunt


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_gets_the_moves_that_single_calls_get(name, positions, observe):
    observations, masks = observe(positions(TWO), TWO)
    agent = load_agent(name, seed=3)
    single = [
        agent.act({"observation": observation, "action_mask": mask})
        for observation, mask in zip(observations, masks, strict=True)
    ]
    assert {type(action) for action in single} == {int}
    assert load_agent(name, seed=3).act_batch(observations, masks).tolist() == single
    assert load_agent(name, seed=4).act_batch(observations, masks).tolist() != single


@pytest.mark.parametrize("name", NAMES)
def test_bad_input_is_explained(name):
    env, agent = zwijn_v0.env(num_players=2), load_agent(name)
    env.reset(seed=0, options={"position": {"hands": [[1], [2]], "top": 5}})
    moving = env.observe("player_0")
    with pytest.raises(ValueError, match="waiting"):
        agent.act(env.observe("player_1"))
    with pytest.raises(ValueError, match="dict"):
        agent.act(moving["observation"])
    with pytest.raises(ValueError, match="shape"):
        agent.act_batch(moving["observation"], moving["action_mask"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"), [("random", "736ff17b"), ("greedy", "65d0d0d1"), ("expert", "7a5bd7cc")]
)
def test_a_seed_gives_the_moves_that_it_gave_in_the_first_release(name, expected):
    games, agent, digest = BatchEnv(1024, 0, grunt="manual"), load_agent(name, 0), hashlib.sha256()
    step = games.reset()
    for _ in range(300):
        actions = agent.act_batch(step.observation, step.action_mask)
        digest.update(actions.tobytes())
        step = games.step(actions)
    assert digest.hexdigest()[:8] == expected
