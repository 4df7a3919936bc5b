"""A checkpoint as an agent, at any table."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from zwijn_agents import load_agent
from zwijn_agents._players.neural import network_agent
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._weights import CHAMPIONS
from zwijn_env import BatchEnv, GameConfig

TWO = GameConfig(num_players=2)
TABLES = [
    TWO,
    GameConfig(num_players=3, rounds=1, max_turns=20),
    GameConfig(num_players=4, rounds=100, deck={"boar": 12, "lucky": 12, "dung": 0}),
    GameConfig(num_players=6, grunt="manual"),
]


@pytest.fixture(scope="module")
def agent(checkpoint):
    return load_agent(checkpoint)


@pytest.mark.parametrize("config", TABLES, ids=lambda config: config.num_players)
def test_it_plays_its_likeliest_legal_move(config, agent, positions, observe):
    observations, masks = observe(positions(config), config)
    actions, rows = agent.act_batch(observations, masks), np.arange(len(masks))
    probs = agent.probabilities(observations, masks)
    assert masks[rows, actions].all()
    assert probs.shape == masks.shape
    assert (probs >= 0).all()
    assert not probs[masks == 0].any()
    np.testing.assert_allclose(probs.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(probs[rows, actions], probs.max(axis=1), atol=1e-6)


def test_a_row_does_not_depend_on_the_rest_of_its_batch(agent, positions, observe):
    observations, masks = observe(positions(TWO)[::8], TWO)
    together = agent.probabilities(observations, masks)
    for observation, mask, probs in zip(observations, masks, together, strict=True):
        np.testing.assert_allclose(agent.probabilities([observation], [mask])[0], probs, atol=1e-4)
        action = agent.act({"observation": observation, "action_mask": mask})
        assert type(action) is int
        assert probs[action] == pytest.approx(probs.max(), abs=1e-4)


def test_it_grunts_correctly_without_having_learned_to(agent, observe):
    due = [
        {"hands": [[1, 2, 3], hand], "top": 5, "player": 1, "grunt_due": True}
        for hand in ([4], [4, 9], [4, "dung"])
    ]
    batch = observe(due, GameConfig(num_players=2, grunt="manual"))
    assert agent.act_batch(*batch).tolist() == [274, 275, 275]
    assert agent.probabilities(*batch)[:, 273:].tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


def test_an_empty_mask_is_named_by_its_row(agent, observe):
    observations, masks = observe([{"hands": [[1], [2]], "top": 9}] * 3, TWO)
    masks[2] = 0
    with pytest.raises(ValueError, match="mask 2 allows no move"):
        agent.act_batch(observations, masks)


def blas_threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


class Spy(np.ndarray):
    """Weights that note how many threads each product with them may use."""

    def __rmatmul__(self, values):
        self.seen.update(library.num_threads for library in self.libraries)
        return values @ np.asarray(self)


def test_its_products_use_one_thread_and_leave_the_callers_setting(positions, observe):
    champion, batch = load_agent("champion"), observe(positions(TWO), TWO)
    spy = champion._network._move = champion._network._move.view(Spy)
    numpy_blas = ThreadpoolController().select(user_api="blas").lib_controllers
    spy.seen, spy.libraries = (
        set(),
        [one for one in numpy_blas if "numpy" in one.filepath] or numpy_blas,
    )
    with threadpool_limits(3, "blas"):
        champion.act_batch(*batch)
        assert (spy.seen, blas_threads()) == ({1}, {3})
    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: champion.act_batch(*batch), range(24)))
    assert (spy.seen, blas_threads()) == ({1}, before)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["champion-v0", "champion-v1", "champion-v2"])
def test_the_champion_in_numpy_makes_the_moves_that_it_makes_in_torch(name):
    from zwijn_agents.networks._base import TorchNetwork
    from zwijn_agents.networks._loading import load_network

    stored, champion, games = read_checkpoint(CHAMPIONS[name]), load_agent(name), BatchEnv(120, 0)
    in_torch = network_agent(TorchNetwork(load_network(stored, "policy", "")))
    step, differing = games.reset(), 0
    for _ in range(60):
        batch = step.observation, step.action_mask
        found = champion.probabilities(*batch)
        np.testing.assert_allclose(found, in_torch.probabilities(*batch), atol=1e-4)
        actions = champion.act_batch(*batch)
        backwards = champion.act_batch(*(array[::-1] for array in batch))[::-1]
        differing += (actions != backwards).sum() + (actions != in_torch.act_batch(*batch)).sum()
        alone = [
            champion.act({"observation": o, "action_mask": m}) for o, m in zip(*batch, strict=True)
        ]
        differing += (actions != alone).sum()
        step = games.step(actions)
    assert differing <= 2  # two moves may be closer than the rounding
