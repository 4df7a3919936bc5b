"""The single-file PPO pays each seat its own rewards, and learns."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from zwijn_agents import seat_returns
from zwijn_env import BatchEnv, layout

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "cleanrl_ppo.py")


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(EXAMPLE))


@pytest.fixture(scope="module")
def played(example):
    torch.manual_seed(0)
    games = BatchEnv(8, seed=0, num_players=3, rounds=2, max_turns=10, reward="points")
    agent = example.CleanRLAgent(players=3, width=8)
    return agent, example.collect(agent, games, games.reset(), 50)[0]


def test_each_seat_is_credited_what_the_scores_imply(example):
    torch.manual_seed(0)
    games = BatchEnv(8, seed=0, num_players=3, rounds=2, max_turns=10, reward="points")
    agent, start = example.CleanRLAgent(players=3, width=8), games.reset()
    rollout, last = example.collect(agent, games, start, 20)
    assert last.done.all()
    args = example.Args(gamma=1, gae_lambda=1)
    returns = rollout.values + example.seat_advantages(rollout, torch.ones(8, 3), args)
    implied = ((last.scores.sum(axis=1, keepdims=True) - last.scores) / 2 - last.scores) / 100
    assert returns[0].numpy() == pytest.approx(implied, abs=1e-5)
    on_turn = rollout.rewards * torch.nn.functional.one_hot(rollout.movers)
    assert on_turn.sum(dim=0).numpy() != pytest.approx(implied, abs=1e-3)


def test_the_advantages_are_those_of_our_own_trainer(example, played):
    rollout, last, args = played[1], torch.rand(8, 3), example.Args()
    assert rollout.done.any()
    stream = rollout.movers, rollout.rewards, rollout.done, torch.cat([rollout.values, last[None]])
    returns = seat_returns(*(part.numpy() for part in stream), args.gamma, args.gae_lambda)[1]
    advantages = example.seat_advantages(rollout, last, args)
    assert (rollout.values + advantages).numpy() == pytest.approx(returns, abs=1e-5)


def test_the_critic_counts_the_seats_as_the_observation_does(example):
    agent, games = example.CleanRLAgent(players=3, width=8), BatchEnv(8, seed=0, num_players=3)
    agent.critic.forward = lambda seen: torch.tensor(layout.read(seen, "hand_sizes")[:, :3])
    step = games.reset()
    for _ in range(10):
        step = games.step(275 - step.action_mask[:, ::-1].argmax(axis=1))
    by_seat = [[len(hand) for hand in games.get_position(game)["hands"]] for game in range(8)]
    assert agent.values(step.observation, torch.tensor(step.player)).tolist() == by_seat


def test_the_agent_acts_alone_as_it_does_in_a_batch(played):
    agent, rollout = played
    observations, masks = rollout.observations[5].numpy(), rollout.masks[5].numpy()
    rows = zip(observations, masks, strict=True)
    alone = [agent.act({"observation": row, "action_mask": mask}) for row, mask in rows]
    assert alone == agent.act_batch(observations, masks).tolist()
    assert masks[np.arange(8), alone].all()


@pytest.mark.slow
def test_a_short_training_beats_random(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--steps=40960", "--matches=400"])
    example.main()
    printed = capsys.readouterr().out
    assert "Trained on 40,960 moves" in printed
    assert float(re.search(r"^CleanRLAgent +([\d.]+)%", printed, re.MULTILINE)[1]) > 75
