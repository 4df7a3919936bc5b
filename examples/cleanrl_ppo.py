"""Masked PPO in self-play on the batch, in one file in CleanRL's style. Copy it and change it."""

import argparse
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from zwijn_agents import evaluate
from zwijn_env import BatchEnv, Step, actions, layout


@dataclass
class Args:
    """Each is a flag too, as --learning-rate."""

    seed: int = 0
    players: int = 2
    reward: str = "points"  # each round's points are a far denser signal than "win"
    steps: int = 100_000  # moves, by any seat
    games: int = 256  # played side by side
    rollout_steps: int = 16  # moves in each game between two updates
    width: int = 128  # of the hidden layers
    learning_rate: float = 3e-3  # it falls to 0 in a straight line
    gamma: float = 0.99  # the discount for each move, by any seat
    gae_lambda: float = 0.8
    epochs: int = 1  # passes over a rollout
    minibatches: int = 8  # in each pass
    clip: float = 0.2  # how far a move's probability may change, as a share
    entropy: float = 0.01  # the weight of the entropy bonus
    value_weight: float = 0.5  # and that of the critic's loss
    max_grad_norm: float = 0.5
    threads: int = 1
    matches: int = 4000  # to evaluate with


def network(width: int, outputs: int, output_gain: float) -> nn.Sequential:
    sizes = [(layout.OBSERVATION_SIZE, width), (width, width), (width, outputs)]
    first, second, last = layers = [nn.Linear(*size) for size in sizes]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, output_gain if layer is last else 2**0.5)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)


class CleanRLAgent(nn.Module):
    """One actor for all seats, and a critic with a value for each."""

    def __init__(self, players: int, width: int) -> None:
        super().__init__()
        self.actor = network(width, actions.NUM_ACTIONS, output_gain=0.01)
        self.critic = network(width, players, output_gain=0.1)

    def policy(self, observations: Tensor, masks: Tensor) -> Categorical:
        logits = self.actor(observations).masked_fill(masks == 0, -1e9)
        return Categorical(logits=logits, validate_args=False)

    def values(self, observations: Tensor, movers: Tensor) -> Tensor:
        """[rows, seats], by seat. The critic, like the observation, counts from the mover."""
        from_mover: Tensor = self.critic(observations)
        players = from_mover.shape[1]
        return from_mover.gather(1, (torch.arange(players) - movers[:, None]) % players)

    # These two make it an agent that `evaluate` and the Gymnasium environments take.
    @torch.no_grad()
    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        return self.policy(torch.tensor(observations), torch.tensor(action_masks)).mode.numpy()

    def act(self, observation: Mapping[str, Any]) -> int:
        return int(self.act_batch(observation["observation"], observation["action_mask"]))


class Rollout(NamedTuple):
    """All are [steps, games, ...]."""

    observations: Tensor
    masks: Tensor
    movers: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor  # by seat
    rewards: Tensor  # by seat
    done: Tensor


@torch.no_grad()
def collect(agent: CleanRLAgent, games: BatchEnv, step: Step, length: int) -> tuple[Rollout, Step]:
    """Play on from `step`. Finished matches restart by themselves."""
    rows = []
    for _ in range(length):
        seen, masks, movers = map(torch.tensor, (step.observation, step.action_mask, step.player))
        policy, values = agent.policy(seen, masks), agent.values(seen, movers)
        chosen = policy.sample()
        step = games.step(chosen)
        rewards, done = torch.tensor(step.rewards, dtype=torch.float32), torch.tensor(step.done)
        rows.append((seen, masks, movers, chosen, policy.log_prob(chosen), values, rewards, done))
    return Rollout(*map(torch.stack, zip(*rows, strict=True))), step


def seat_advantages(rollout: Rollout, last_values: Tensor, args: Args) -> Tensor:
    """GAE for every seat at every step: [steps, games, seats].

    A round usually ends on somebody else's move. Each seat's sum runs over all the steps, whoever
    moved in them, so what it earns off its turn reaches its own earlier moves.
    """
    advantages = torch.zeros_like(rollout.rewards)
    next_values, running = last_values, torch.zeros_like(last_values)
    for t in reversed(range(len(advantages))):
        discount = args.gamma * ~rollout.done[t, :, None]
        surprise = rollout.rewards[t] + discount * next_values - rollout.values[t]
        advantages[t] = running = surprise + discount * args.gae_lambda * running
        next_values = rollout.values[t]
    return advantages


def update(
    agent: CleanRLAgent,
    optimizer: torch.optim.Optimizer,
    rollout: Rollout,
    advantages: Tensor,
    args: Args,
) -> dict[str, float]:
    """Learn from a rollout, and return the last minibatch's figures."""
    moves, advantages = Rollout(*(x.flatten(0, 1) for x in rollout)), advantages.flatten(0, 1)
    returns = moves.values + advantages
    own = advantages.gather(1, moves.movers[:, None])[:, 0]  # a move is judged for its mover
    own = (own - own.mean()) / (own.std(correction=0) + 1e-8)
    for _ in range(args.epochs):
        for rows in torch.randperm(len(own)).chunk(args.minibatches):
            policy = agent.policy(moves.observations[rows], moves.masks[rows])
            log_ratio = policy.log_prob(moves.actions[rows]) - moves.log_probs[rows]
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - args.clip, 1 + args.clip)
            policy_loss = -torch.min(ratio * own[rows], clipped * own[rows]).mean()
            values = agent.values(moves.observations[rows], moves.movers[rows])
            value_loss = (values - returns[rows]).square().mean()
            entropy = policy.entropy().mean()

            optimizer.zero_grad()
            (policy_loss + args.value_weight * value_loss - args.entropy * entropy).backward()
            nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
            optimizer.step()
    return {
        "value loss": value_loss.item(),  # the critic's squared error
        "entropy": entropy.item(),  # it falls as the policy makes up its mind
        "KL": (ratio - 1 - log_ratio).mean().item(),  # how far this update moved the policy
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for field in fields(Args):
        flag, default = "--" + field.name.replace("_", "-"), field.default
        parser.add_argument(flag, type=type(default), default=default, help="default: %(default)s")
    args = Args(**vars(parser.parse_args()))
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)

    games = BatchEnv(args.games, seed=args.seed, num_players=args.players, reward=args.reward)
    agent = CleanRLAgent(args.players, args.width)
    optimizer = torch.optim.Adam(agent.parameters(), args.learning_rate, eps=1e-5)
    per_update = args.games * args.rollout_steps
    updates = math.ceil(args.steps / per_update)

    step, start = games.reset(), time.monotonic()
    for number in range(1, updates + 1):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - (number - 1) / updates)
        rollout, step = collect(agent, games, step, args.rollout_steps)
        with torch.no_grad():
            last_values = agent.values(torch.tensor(step.observation), torch.tensor(step.player))
        advantages = seat_advantages(rollout, last_values, args)
        figures = update(agent, optimizer, rollout, advantages, args)
        if number % 5 == 0:
            told = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
            print(f"{number * per_update:,} moves: {told}")

    print(f"Trained on {updates * per_update:,} moves in {time.monotonic() - start:.0f} s.")
    print(evaluate([agent, "random"], games.config, args.matches, args.seed))


if __name__ == "__main__":
    main()
