"""Tianshou's DQN learns the two-player game by self-play, with one network for both seats."""

import argparse
import logging
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, ReplayBuffer, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.torch_utils import policy_within_training_step

from zwijn_agents import credit_moves, evaluate
from zwijn_env import GameConfig, actions, layout, zwijn_v0

# Each round's points are a far denser signal than the win at the end.
# The short limit on turns stops two beginners who only draw from filling the replay buffer.
GAME = GameConfig(num_players=2, reward="points", max_turns=100)


class QNetwork(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(layout.OBSERVATION_SIZE, 128)
        self.value = torch.nn.Linear(128, 1)
        self.advantage = torch.nn.Linear(128, actions.NUM_ACTIONS)

    def forward(self, obs: Any, state: Any = None, info: Any = None) -> tuple[torch.Tensor, Any]:
        hidden = self.hidden(torch.as_tensor(obs)).relu()
        # Most actions are seldom legal. Unscaled, their noise drowns the differences between them.
        return self.value(hidden) + 0.1 * self.advantage(hidden), state


class TianshouAgent:
    """A masked Q-learning policy, as `evaluate` takes it."""

    def __init__(self, policy: DiscreteQLearningPolicy) -> None:
        self.policy = policy

    def act(self, observation: Mapping[str, Any]) -> int:
        inputs = observation["observation"][None], observation["action_mask"][None]
        return int(self.act_batch(*inputs)[0])

    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        with torch.no_grad():
            return self.policy(Batch(obs=Batch(obs=observations, mask=action_masks), info={})).act


def make_policy() -> DiscreteQLearningPolicy:
    space = zwijn_v0.env().action_space("player_0")
    return DiscreteQLearningPolicy(model=QNetwork(), action_space=space, eps_training=0.5)


def make_collector(policy: DiscreteQLearningPolicy, games: int, seed: int) -> Collector:
    envs = DummyVectorEnv([lambda: PettingZooEnv(zwijn_v0.raw_env(config=GAME))] * games)
    envs.seed(seed * games)
    longest_match = GAME.rounds * GAME.max_turns  # in moves, while grunts are automatic
    buffer = VectorReplayBuffer(games * longest_match, games, ignore_obs_next=True)
    return Collector(policy, envs, buffer, exploration_noise=True)


def play_matches(collector: Collector) -> Batch:
    """One whole match in each environment, laid end to end."""
    collector.collect(n_episode=collector.env_num, reset_before_collect=True)
    return collector.buffer.sample(0)[0]


def own_transitions(moves: Batch) -> Batch:
    """Each seat's moves in a row, with all that it earned up to its next one.

    Tianshou files both seats' rewards under the move that ended the round, and its multi-agent
    algorithms count a move as followed by the opponent's. Regrouped, they are single-agent data.
    """
    seats = np.array([int(name.removeprefix("player_")) for name in moves.obs.agent_id])
    credit = credit_moves(seats[:, None], moves.rew[:, None], moves.done[:, None])
    own = Batch(obs=moves.obs, act=moves.act, truncated=moves.truncated)
    own.update(rew=credit.rewards[:, 0], terminated=credit.done[:, 0])
    return own[np.argsort(seats, kind="stable")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, default=100_000, help="moves, by either seat")
    budget.add_argument("--minutes", type=float, help="train by the clock instead")
    parser.add_argument("--matches", type=int, default=4000, help="to evaluate with")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.getLogger("tianshou.data.stats").setLevel("ERROR")  # it warns of a return per seat
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    np.random.seed(args.seed)  # noqa: NPY002 (Tianshou explores with NumPy's global generator)

    policy = make_policy()
    adam = AdamOptimizerFactory(lr=1e-3)
    dqn = DQN(policy=policy, optim=adam, gamma=0.97, n_step_return_horizon=4, target_update_freq=50)
    collector = make_collector(policy, games=8, seed=args.seed)
    # This buffer takes a row's next observation from the row after it: the same seat's next move.
    replay = ReplayBuffer(100_000, ignore_obs_next=True, random_seed=args.seed)

    steps, seconds, start = 0, 0.0, time.monotonic()
    while steps < args.steps if args.minutes is None else seconds < 60 * args.minutes:
        with policy_within_training_step(policy):
            moves = own_transitions(play_matches(collector))
            for move in moves:
                replay.add(move)
            for _ in range(len(moves) // 48):
                dqn.update(replay, sample_size=128)
        steps, seconds = steps + len(moves), time.monotonic() - start

    print(f"Trained on {steps:,} moves in {seconds:.0f} s.")
    standard = GameConfig(num_players=2)
    print(evaluate([TianshouAgent(policy), "random"], standard, args.matches, args.seed))


if __name__ == "__main__":
    main()
