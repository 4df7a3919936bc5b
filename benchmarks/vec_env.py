"""The native `VecEnv` against `DummyVecEnv` over the single environment, in one run."""

import functools

import gymnasium
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from timing import Burst, machine, measure, ratios, spread, timed
from zwijn_agents import load_agent
from zwijn_agents.sb3 import ZwijnVecEnv

GAMES = 256


def stepping(env: VecEnv) -> Burst:
    """Ask for the masks as MaskablePPO does, choose random moves, and step."""
    agent = load_agent("random", seed=0)
    env.seed(0)
    observations = env.reset()

    def play() -> int:
        nonlocal observations
        actions = agent.act_batch(observations, get_action_masks(env))
        observations = env.step(np.asarray(actions))[0]
        return GAMES

    return timed(play)


def main() -> None:
    single = functools.partial(gymnasium.make, "zwijn_agents:Zwijn-v0", num_players=2)
    bursts = {
        "ZwijnVecEnv": stepping(ZwijnVecEnv(GAMES, num_players=2)),
        "DummyVecEnv": stepping(DummyVecEnv([single] * GAMES)),
    }
    speeds = measure(bursts, repeats=7, seconds=0.5)
    print(f"{machine()}; {GAMES} two-player games against greedy\n")
    print("| | the learner's steps a second | range |\n|---|---|---|")
    for name, values in speeds.items():
        print(f"| {name} | {spread(values)} |")
    print(f"| ratio | {spread(ratios(*speeds.values()), 1)} |")


if __name__ == "__main__":
    main()
