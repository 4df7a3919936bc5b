"""RLlib's PPO learns by masked self-play on two workers, with one policy for all seats.

RLlib pins an older Gymnasium, so run this in the environment that `make test-rllib` makes.
"""

import argparse
import os
import time
from collections.abc import Mapping
from typing import Any
from unittest import mock

# Ray reads these on import. Despite its name, the second keeps it to the loopback on Linux too.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import numpy as np
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

from zwijn_agents import evaluate
from zwijn_env import GameConfig, actions, layout, zwijn_v0

# Each round's points are a far denser signal than the win at the end.
GAME = GameConfig(num_players=2, reward="points")
POLICY = "shared"


class Table(PettingZooEnv):  # type: ignore[misc]
    """RLlib's wrapper pays a seat, with each observation, all that it earned since its move."""

    def __init__(self, context: Any) -> None:
        super().__init__(zwijn_v0.raw_env(config=GAME))
        self.worker, self.seeded = context.worker_index, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Only the first seed counts: RLlib repeats it for every match, which gives one deal."""
        if seed is None or self.seeded:
            return super().reset(options=options)
        self.seeded = True
        own = np.random.default_rng([seed, self.worker])  # or neighbouring seeds would share deals
        return super().reset(seed=int(own.integers(2**63)), options=options)


def network(outputs: int) -> torch.nn.Sequential:
    hidden = torch.nn.Linear(layout.OBSERVATION_SIZE, 128)
    return torch.nn.Sequential(hidden, torch.nn.ReLU(), torch.nn.Linear(128, outputs))


class MaskedModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """An actor and a critic on PettingZoo's dict."""

    def setup(self) -> None:
        self.actor, self.critic = network(actions.NUM_ACTIONS), network(1)

    def _forward(self, batch: Any, **_: Any) -> dict[str, torch.Tensor]:
        seen = batch[Columns.OBS]
        logits = self.actor(seen["observation"]).masked_fill(seen["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: Any, embeddings: Any = None) -> Any:
        return self.critic(batch[Columns.OBS]["observation"])[:, 0]


class RLlibAgent:
    """The module's likeliest legal move, as `evaluate` takes it."""

    def __init__(self, module: MaskedModule) -> None:
        self.module = module

    def act(self, observation: Mapping[str, Any]) -> int:
        return int(self.act_batch(observation["observation"], observation["action_mask"]))

    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        seen = {
            "observation": torch.tensor(observations),
            "action_mask": torch.tensor(action_masks),
        }
        with torch.no_grad():
            outputs = self.module.forward_inference({Columns.OBS: seen})
        return outputs[Columns.ACTION_DIST_INPUTS].argmax(dim=-1).numpy()


def make_config(workers: int, seed: int) -> PPOConfig:
    return (
        PPOConfig()
        .environment(Table, disable_env_checking=True)  # that check ignores masks
        # Where RLlib cuts a match, it drops each waiting seat's last move, and its reward.
        .env_runners(num_env_runners=workers, batch_mode="complete_episodes")
        .multi_agent(policies={POLICY}, policy_mapping_fn=lambda *_, **__: POLICY)
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(
            train_batch_size_per_learner=1000,
            minibatch_size=256,
            num_epochs=3,
            lr=2e-3,
            gamma=0.99,
            lambda_=0.8,
            clip_param=0.2,
            entropy_coeff=0.01,
            use_kl_loss=False,
        )
        .debugging(seed=seed)
    )


def start_ray(workers: int) -> None:
    """On this machine, and without a word to any other."""
    # Even with the dashboard and the statistics off, Ray starts a server that asks the clouds'
    # metadata addresses where it runs. No setting stops that, and training does not need it.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            num_cpus=workers,
            num_gpus=0,
            resources={"TPU": 0},  # a TPU that it found would be looked up there too
            object_store_memory=2**28,
            include_dashboard=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15_000, help="moves, by either seat")
    parser.add_argument("--workers", type=int, default=2, help="processes that play")
    parser.add_argument("--matches", type=int, default=4000, help="to evaluate with")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)

    start_ray(args.workers)
    try:
        ppo = make_config(args.workers, args.seed).build_algo()
        steps, start = 0, time.monotonic()
        while steps < args.steps:
            steps = int(ppo.train()["num_env_steps_sampled_lifetime"])
        print(f"Trained on {steps:,} moves in {time.monotonic() - start:.0f} s.")
        agent = RLlibAgent(ppo.get_module(POLICY))
        ppo.stop()
    finally:
        ray.shutdown()
    print(evaluate([agent, "random"], GAME, args.matches, args.seed))


if __name__ == "__main__":
    main()
