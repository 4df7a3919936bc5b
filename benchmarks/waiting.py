"""What a user waits for: the commands, training, and an agent in a loop of their own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import ours
from timing import machine, measure, spread, timed
from zwijn_agents import load_agent
from zwijn_env import zwijn_v0

COMMANDS = {
    "`zwijn hint`": "hint --hand=3,5,9,boar --top=8 --others=4,2",
    "`zwijn evaluate champion-v0 expert-v0`": "evaluate champion-v0 expert-v0",
}


def zwijn(arguments: str) -> tuple[float, float]:
    """The command's seconds, and its largest process's peak memory in MB."""
    command, started = [sys.executable, "-m", "zwijn_agents", *arguments.split()], time.time()
    job = subprocess.Popen([*command, "--quiet"], stdout=subprocess.DEVNULL)
    _, job.returncode, usage = os.wait4(job.pid, 0)  # unlike `wait`, this tells the memory
    if job.returncode:
        sys.exit(f"zwijn {arguments} failed")
    return time.time() - started, usage.ru_maxrss / 1024


def train(out: str, seed: int, flags: str = "") -> tuple[float, float]:
    """Steps a second, and the peak memory. A much shorter run would get other defaults."""
    _, memory = zwijn(f"train --players=2 --minutes=0.5 --seed={seed} --out={out} {flags}")
    summary = json.loads(Path(out, "run.json").read_text())
    return summary["steps"] / summary["seconds"], memory


def training(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as run:
        speed, memory = train(f"{run}/default", seed)
        random_rules, _ = train(f"{run}/random", seed, "--variants=random")
        one_core, _ = train(f"{run}/one", seed, "--threads=1")
    return {
        "`zwijn train --players 2`, thousand steps a second": speed / 1e3,
        "the peak memory of its largest process, MB": memory,
        "% of the training speed with `--variants random`": 100 * random_rules / speed,
        "% of the training speed with `--threads 1`": 100 * one_core / speed,
    }


def loops() -> dict[str, float]:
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

    bursts = {
        "loop": timed(play),
        "step": ours.batch(1024, 1, False),
        "choosing": ours.batch(1024, 1, True),
        "one thread": ours.batch(4096, 1, False),
        "two threads": ours.batch(4096, 2, False),
    }
    speed = {name: found[0] for name, found in measure(bursts, 1, seconds=0.5).items()}
    return {
        "`champion-v0` in the PettingZoo loop, thousand steps a second": speed["loop"] / 1e3,
        "% of a batch's speed that is left when `random` chooses": (
            100 * speed["choosing"] / speed["step"]
        ),
        "`threads=2` over `threads=1`, 4,096 games": speed["two threads"] / speed["one thread"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="each trains with another seed")
    repeats, found = parser.parse_args().repeats, defaultdict[str, list[float]](list)
    for command in COMMANDS.values():  # so that nothing is compiled on the clock
        zwijn(command)
    for seed in range(repeats):
        seconds = {f"{name}, seconds": zwijn(command)[0] for name, command in COMMANDS.items()}
        for name, value in (seconds | training(seed) | loops()).items():
            found[name].append(value)
    print(f"{machine()}\n\n| what | median | range |\n|---|---|---|")
    for name, values in found.items():
        print(f"| {name} | {spread(values, 2 if max(values) < 10 else 1)} |")


if __name__ == "__main__":
    main()
