"""The ways to step Zwijntjeskermis: four players, default rules, random legal play."""

import random
import time
import tracemalloc
from typing import Any

import numpy as np

from timing import Burst, timed
from zwijn_agents import load_agent
from zwijn_env import BatchEnv

_WARM_UP_STEPS = 300  # so that the games are at all stages of a match, and out of step


def pettingzoo_loop(env: Any) -> Burst:
    """The whole loop, for any AEC environment. A finished agent's empty step is not counted."""
    env.reset(seed=0)

    def play() -> int:
        steps = 0
        for _ in range(10):
            env.reset()
            for _ in env.agent_iter():
                observation, _, terminated, truncated, _ = env.last()
                if terminated or truncated:
                    env.step(None)
                else:
                    env.step(random.choice(observation["action_mask"].nonzero()[0].tolist()))
                    steps += 1
        return steps

    return timed(play)


def batch(games: int, threads: int, with_choosing: bool) -> Burst:
    """Without choosing, it replays moves that were chosen before, from the same games."""
    env, agent = BatchEnv(games, seed=0, threads=threads, copy=False), load_agent("random", seed=0)
    step = env.reset()

    def choose_and_step() -> Any:
        nonlocal step
        actions = agent.act_batch(step.observation, step.action_mask)
        step = env.step(actions)
        return actions

    for _ in range(_WARM_UP_STEPS):
        choose_and_step()
    if with_choosing:
        return timed(lambda: len(choose_and_step()))

    start, moves = env.save(), [choose_and_step() for _ in range(100)]

    def replay() -> tuple[int, float]:
        env.restore(start)
        started = time.perf_counter()
        for actions in moves:
            env.step(actions)
        return games * len(moves), time.perf_counter() - started

    return replay


def fill_outputs(games: int) -> Burst:
    """The limit: no game at all, only writing every output array."""
    arrays = [array.view(np.uint8) for array in BatchEnv(games, seed=0).reset()]

    def fill() -> int:
        for _ in range(100):
            for array in arrays:
                array.fill(1)
        return 100 * games

    return timed(fill)


def bytes_per_game(games: int = 10_000) -> float:
    """The most that a batch holds at once while it starts and steps, outputs included."""
    draws = np.zeros(games, np.int64)
    tracemalloc.start()
    env = BatchEnv(games, seed=0, copy=False)
    env.reset()
    env.step(draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / games
