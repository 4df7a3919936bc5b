"""A recurrent policy's memory: whose it is, how long it lasts, and how far its gradient goes."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

from zwijn_agents import MemoryAgent, evaluate, load_agent, resume, train
from zwijn_agents.networks import Policy
from zwijn_env import GameConfig, layout, zwijn_v0

pytestmark = pytest.mark.slow


class Counter(Policy):
    """Counts its turns, and remembers its seat as the place of the starter.

    In a match of one round, the observation says what both must be, in every call.
    """

    memory_size = 2
    calls = 0

    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(276))

    def forward(self, inputs, memory):
        def read(name):
            return torch.from_numpy(layout.read(inputs.observation.numpy(), name))

        turns, starter = read("turn")[:, 0] // read("seated").sum(1), read("starter").argmax(1) + 1
        if read("rounds_left").max() == 0:  # and not the trial before the run
            assert not read("grunt_due").any()
            assert memory[:, 0].tolist() == turns.tolist()
            assert memory[:, 1].tolist() == (starter * (turns > 0)).tolist()
            Counter.calls += 1
        return self.logits.expand(len(memory), 276), torch.stack([memory[:, 0] + 1, starter], dim=1)


@pytest.mark.parametrize(
    "settings", [{"advantages": "paired"}, {"pool_share": 0.5, "grunt": "manual", "max_turns": 60}]
)
def test_memory_follows_every_turn_and_crosses_neither_seats_nor_matches(settings, tiny, tmp_path):
    """In acting, learning, the pool and the checks, across rollouts and across a resume."""
    game = {
        "players": "2,3",
        "rounds": 1,
        "max_turns": 13,
        "games": 16,
        "steps": 2048,
        "check_matches": 4,
    }
    Counter.calls = 0
    folder = train(
        tiny(out=tmp_path, policy=Counter, **game | settings), callback=lambda m: m["steps"] < 375
    )
    resume(folder)
    assert Counter.calls > 400

    config = GameConfig(num_players=3, rounds=1, max_turns=settings.get("max_turns", 13))
    evaluate(["random", folder], config, matches=6)
    envs = gymnasium.make_vec("zwijn_agents:Zwijn-v0", 3, opponent=folder, config=config)
    envs.reset(seed=0)
    for _ in range(30):
        envs.step([0, 0, 0])


class Writer(Policy):
    """Its logits come from the memory alone, and only a match's first turn writes to that."""

    memory_size = 3

    def __init__(self):
        super().__init__()
        self.write, self.read = nn.Linear(260, 3), nn.Linear(3, 276)

    def forward(self, inputs, memory):
        is_first = (memory == 0).all(dim=1, keepdim=True)
        return self.read(memory), torch.where(is_first, self.write(inputs.observation), memory)


def test_the_gradient_reaches_an_earlier_turn_through_a_whole_rollout(self_play):
    ppo = self_play(policy=Writer, rollout_steps=16, entropy=0).ppo
    batch = ppo._make_batches(ppo.collect())[0]
    assert len(batch._turns) == 8
    batch.advantages[: -len(batch._turns[-1])] = 0  # only the eighth turns count
    assert batch.advantages.any()
    ppo.loss(replace(batch, move_log_probs=ppo.move_log_probs(ppo.policy, batch))).backward()
    assert ppo.policy.write.weight.grad.abs().max() > 1e-4


@pytest.mark.parametrize("advantages", ["gae", "paired"])
def test_sequences_hold_each_move_once_with_its_own_advantage(advantages, self_play, monkeypatch):
    game = {"players": "2,4", "rounds": 2, "max_turns": 5, "rollout_steps": 12}
    ppo = self_play(policy="recurrent", layers=8, advantages=advantages, **game).ppo
    nn.init.normal_(ppo.policy.head[0].weight)
    ppo.collect()  # so that the next rollout starts with memories
    rollout = ppo.collect()
    regrouped = ppo._make_batches(rollout)
    for batch in regrouped:
        log_probs = ppo.move_log_probs(ppo.policy, batch)
        np.testing.assert_allclose(log_probs.detach(), batch.old_move_log_probs, atol=1e-4)

    def listed(minibatches):
        parts = [
            torch.cat([b.old_move_log_probs[b._tried], b.advantages.view_as(b._tried)]).T
            for b in minibatches
        ]
        return sorted(torch.cat(parts).tolist())

    monkeypatch.setattr("zwijn_agents.training._ppo.by_sequence", lambda by_step, _: by_step)
    assert listed(regrouped) == listed(ppo._make_batches(rollout))
    assert len(listed(regrouped)) == 64 * 12


def test_loaded_it_is_a_memory_agent_whose_memory_matters(tiny, tmp_path):
    agent = load_agent(train(tiny(out=tmp_path, policy="recurrent", layers="8,4", steps=1)))
    assert isinstance(agent, MemoryAgent)
    env = zwijn_v0.env(num_players=2)
    env.reset(seed=0)
    seen, fresh = env.last()[0], agent.new_memory()
    action, memory = agent.act_with_memory(seen, fresh)
    assert seen["action_mask"][action]
    assert (fresh.tolist(), memory.all()) == ([0] * 4, True)
    batch = [seen["observation"]], [seen["action_mask"]]
    assert agent.probabilities(*batch).argmax() == action
    assert (agent.probabilities(*batch, [memory]) != agent.probabilities(*batch)).any()


def test_a_run_against_a_recurrent_opponent_resumes_exactly(tiny, weights, tmp_path):
    opponent = train(tiny(out=tmp_path / "opponent", policy="recurrent", layers=8, steps=1))
    whole = train(tiny(out=tmp_path / "whole", opponent=opponent, sample=True))
    parts = train(
        tiny(out=tmp_path / "parts", opponent=opponent, sample=True), callback=lambda _: False
    )
    assert weights(resume(parts)) == weights(whole)
