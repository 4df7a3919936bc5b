"""One timing in a process of its own, on whichever code PYTHONPATH names. It prints JSON."""

import json
import multiprocessing
import sys
import time
from typing import Any

import ours
from timing import Burst, measure, timed
from zwijn_agents import load_agent
from zwijn_env import zwijn_v0

_REPEATS, _SECONDS = 5, 0.2


def _medians(bursts: dict[str, Burst]) -> dict[str, float]:
    speeds = measure(bursts, _REPEATS, _SECONDS)
    return {name: sorted(values)[_REPEATS // 2] for name, values in speeds.items()}


def champion_loop() -> dict[str, float]:
    env, champion = zwijn_v0.env(), load_agent("champion-v0")
    env.reset(seed=0)

    def play() -> int:
        steps = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, _, _ = env.last()
            env.step(None if terminated else champion.act(observation))
            steps += not terminated
        return steps

    return _medians({"loop": timed(play)})


def batches() -> dict[str, float]:
    """But for the first, each is a ratio to one thread that replays moves in as many games."""
    bursts = {f"{n}x{t}": ours.batch(n, t, False) for n in (1024, 4096) for t in (1, 2)}
    speeds = _medians(bursts | {"choosing": ours.batch(1024, 1, True)})
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        start = time.time() + 4  # so that both are ready, and run at the same time
        two_processes = sum(pool.map(_half_a_batch, [start, start], chunksize=1))
    return {
        "step": speeds["1024x1"] / 1e6,
        "choosing": speeds["choosing"] / speeds["1024x1"],
        "threads_1024": speeds["1024x2"] / speeds["1024x1"],
        "threads_4096": speeds["4096x2"] / speeds["4096x1"],
        "processes_4096": two_processes / speeds["4096x1"],
    }


def _half_a_batch(start: float) -> float:
    burst = ours.batch(2048, 1, False)
    time.sleep(max(start - time.time(), 0))
    return _medians({"half": burst})["half"]


def matrices() -> dict[str, float]:
    """One core's floating-point operations a second, on the trainer's largest product."""
    import torch

    torch.set_num_threads(1)
    first, second = torch.rand(1024, 128), torch.rand(128, 128)
    return _medians({"flops": timed(lambda: 2 * 128 * (first @ second).numel())})


if __name__ == "__main__":
    probes: dict[str, Any] = {f.__name__: f for f in (champion_loop, batches, matrices)}
    print(json.dumps(probes[sys.argv[1]]()))
