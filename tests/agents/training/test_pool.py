import numpy as np
import torch

from zwijn_agents.networks import Perceptron
from zwijn_agents.training._games import Pool


def test_the_pool_plays_only_its_latest_snapshots_and_mostly_the_newest():
    policy, generator, played = Perceptron([2]), np.random.default_rng(0), []
    pool = Pool(policy, {"layers": [2]}, size=3, every=100)
    for update in range(500):
        torch.nn.init.constant_(policy.layers[0].bias, update)
        pool.next_update(policy, update, generator)
        played.append(int(pool.agent._network.policy.layers[0].bias[0]))
    assert set(played[:100]) == {0}
    assert set(played[400:]) == {200, 300, 400}
    assert 50 < played[400:].count(400) < 85


def test_a_share_of_the_games_is_played_against_the_pool(self_play):
    run = self_play(pool_share=0.5, rollout_steps=4)
    run.update(0, 0)
    forced, decisions = run.ppo.setup.games.decisions()
    asked = np.isin(np.arange(64), decisions.rows)
    assert (asked | (forced >= 0))[32:].all()
    assert 0 < asked[:32].sum() < np.count_nonzero(forced[:32] < 0)
    assert any(name.startswith("pool.") for name in run.get_tensors())
