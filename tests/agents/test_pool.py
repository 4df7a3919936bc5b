import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings
from zwijn_agents._runs.distributed import ProcessGroup
from zwijn_agents._runs.progress import Progress
from zwijn_agents.networks import Perceptron
from zwijn_agents.training._pool import Pool
from zwijn_agents.training._self_play import SelfPlay


def test_the_pool_plays_only_its_latest_snapshots_and_mostly_the_newest():
    policy, generator, played = Perceptron([2]), np.random.default_rng(0), []
    pool = Pool(policy, TrainSettings(pool_size=3, pool_every=100))
    for update in range(500):
        torch.nn.init.constant_(policy.layers[0].bias, update)
        pool.next_update(policy, update, generator)
        played.append(int(pool.agent._network.policy.layers[0].bias[0]))
    assert set(played[:100]) == {0}
    assert set(played[400:]) == {200, 300, 400}
    assert 50 < played[400:].count(400) < 85


@pytest.mark.slow
def test_a_share_of_the_games_is_played_against_the_pool():
    settings = TrainSettings(players=2, games=64, rollout_steps=4, steps=999, pool_share=0.5)
    run = SelfPlay(settings, torch.device("cpu"), ProcessGroup(), Progress().timing)
    run.update(0, 0)
    learner_moves = run.ppo.games._parts[0].learner_to_move()
    assert learner_moves[32:].all()
    assert 0 < learner_moves[:32].sum() < 32
    assert any(name.startswith("pool.") for name in run.get_tensors())
