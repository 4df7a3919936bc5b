"""What the built-in players and stored policies make of odd input."""

import shutil
import warnings

import numpy as np
import pytest

from zwijn_agents import AgentError, evaluate, load_agent
from zwijn_agents._storage.checkpoints import read_checkpoint, write_checkpoint
from zwijn_env import BatchEnv, GameConfig


class SlipsOnce:
    def __init__(self, config, seed):
        self.moves = 0

    def act(self, observation):
        self.moves += 1
        return 1.5 if self.moves == 3 else 0


@pytest.mark.parametrize("name", ["greedy", "expert", "champion", "search:2"])
@pytest.mark.parametrize(
    "change",
    [lambda x: (x - x.mean(0)) / (x.std(0) + 1e-8), lambda x: x / 2, lambda x: x.clip(0, 1)],
)
def test_an_observation_that_a_wrapper_has_changed_gets_one_warning(name, change):
    step, agent = BatchEnv(8, seed=0).reset(), load_agent(name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            agent.act_batch(change(step.observation), step.action_mask)
    assert ["cannot be an observation" in str(warning.message) for warning in caught] == [True]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["greedy", "expert", "champion-v0", "champion-v1", "champion-v2"])
def test_numbers_that_are_no_observation_crash_no_agent(name):
    """Compiled code checks no index, so a table must never be read by a number that came in."""
    rng, agent = np.random.default_rng(0), load_agent(name)
    step = BatchEnv(64, seed=0).reset()
    changed = [rng.permutation(step.observation), -step.observation]
    changed += [rng.normal(0, size, step.observation.shape) for size in (0.2, 1, 1e3, 1e20)]
    for observations in changed:
        actions = agent.act_batch(observations, step.action_mask)
        assert step.action_mask[np.arange(64), actions].all()
        for seen, mask in zip(observations.astype("f4"), step.action_mask, strict=True):
            assert mask[agent.act({"observation": seen, "action_mask": mask})]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("players", [2, 6])
def test_a_real_observation_gets_no_warning(players, positions, observe):
    config = GameConfig(players, rounds=100, grunt="manual", max_turns=9999, deck={"boar": 12})
    agent = load_agent("expert")
    for observation, mask in zip(*observe(positions(config), config), strict=True):
        assert mask[agent.act({"observation": observation, "action_mask": mask})]


def test_an_untrained_checkpoint_gets_a_warning(checkpoint, tmp_path):
    write_checkpoint(tmp_path / "new", read_checkpoint(checkpoint)._replace(steps=0))
    with pytest.warns(UserWarning, match="0 steps"):
        load_agent(tmp_path / "new")


def test_a_run_with_a_built_in_name_is_not_passed_over_in_silence(
    checkpoint, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint.parent, "champion")
    with pytest.warns(UserWarning, match=r"write \./champion"):
        load_agent("champion")


@pytest.mark.parametrize("name", ["random", "greedy", "expert", "champion"])
def test_a_built_in_agent_stays_within_any_mask(name):
    """Also one that allows illegal moves and grunts, and forbids the draw."""
    step, masks = BatchEnv(256, seed=0).reset(), np.random.default_rng(0).random((256, 276)) < 0.02
    masks[np.arange(256), np.arange(20, 276)] = True
    assert masks[np.arange(256), load_agent(name).act_batch(step.observation, masks)].all()


def test_a_factorys_agent_is_blamed_for_its_own_slip():
    with pytest.raises(AgentError, match=r"action 1\.5 is illegal"):
        evaluate([f"{__name__}:SlipsOnce", "greedy"], GameConfig(num_players=2), matches=20)


@pytest.mark.slow
def test_sampled_moves_follow_the_softmax_and_the_seed(checkpoint):
    step = BatchEnv(1, seed=2, num_players=2).reset()
    batch = step.observation.repeat(4000, axis=0), step.action_mask.repeat(4000, axis=0)
    first, again, other = (
        load_agent(checkpoint, seed, sample=True).act_batch(*batch) for seed in (1, 1, 2)
    )
    probs = load_agent(checkpoint).probabilities(*batch)[0]
    assert probs.max() < 0.9
    np.testing.assert_allclose(np.bincount(first, minlength=276) / 4000, probs, atol=0.03)
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.slow
def test_the_flag_samples_checkpoints_and_leaves_the_built_in_players_alone(zwijn, checkpoint):
    def result(agent, *flags):
        return zwijn(
            "evaluate", agent, "expert", "--players=2", "--matches=20", "--json", *flags
        ).out

    assert result("champion", "--sample") == result("champion") != ""
    assert result(checkpoint, "--sample") == result(checkpoint, "--sample") != result(checkpoint)
