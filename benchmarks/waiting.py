"""What a user waits for, now and in the first release, which this unpacks from git."""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from timing import machine, ratios, spread
from zwijn_agents import TrainSettings, evaluate, train
from zwijn_env import GameConfig

RELEASE = "516ce81"
ROOT = Path(__file__).parent.parent
FLOP_PER_STEP = 0.4e6
GOAL = 0.6  # the win rate against greedy that both trainers race to

ZWIJN = ("-m", "zwijn_agents")
COMMANDS = {
    "`zwijn hint`, seconds": ("hint", "--hand=3,5,9,boar", "--top=8", "--others=4,2"),
    "`zwijn evaluate champion-v0 expert-v0`, seconds": ("evaluate", "champion-v0", "expert-v0"),
}
TRAINING = "`zwijn train --players 2`, thousand steps a second"
WINS = "ten seconds of it, % won against `greedy`"
MEMORY = "its peak memory, MB"
LOOP = "`champion-v0` in the PettingZoo loop, thousand steps a second"
STEP = "`BatchEnv.step` alone, 1,024 games, million steps a second"
BATCHES = {
    "step": STEP,
    "choosing": "1,024 games with `random` choosing, over the step alone",
    "threads_1024": "`threads=2` over `threads=1`, 1,024 games",
    "threads_4096": "`threads=2` over `threads=1`, 4,096 games",
    "processes_4096": "two processes over one, 4,096 games",
}


def python(source: Path, *arguments: object) -> tuple[str, float, float]:
    """Run Python on that tree's code. Return its output, its seconds and its peak memory in MB."""
    paths = os.pathsep.join(map(str, (source, source / "agents")))
    command, started = [sys.executable, "-P", *map(str, arguments)], time.perf_counter()
    environment = os.environ | {"PYTHONPATH": f"{paths}{os.pathsep}{ROOT / 'benchmarks'}"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        job = subprocess.Popen(command, env=environment, stdout=out, stderr=err)
        _, job.returncode, usage = os.wait4(job.pid, 0)  # unlike `wait`, this tells the memory
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if job.returncode:
            sys.exit(err.read())
        return out.read(), seconds, usage.ru_maxrss / 1024


def probe(source: Path, name: str) -> Any:
    return json.loads(python(source, ROOT / "benchmarks" / "probes.py", name)[0])


def measure_once(source: Path, seed: int) -> dict[str, float]:
    found = {name: python(source, *ZWIJN, *flags)[1] for name, flags in COMMANDS.items()}
    found[LOOP] = probe(source, "champion_loop")["loop"] / 1e3
    found |= {BATCHES[name]: ratio for name, ratio in probe(source, "batches").items()}
    with tempfile.TemporaryDirectory() as run:
        flags = "--players=2", f"--minutes={1 / 6}", f"--seed={seed}", "--precision=float32"
        found[MEMORY] = python(source, *ZWIJN, "train", *flags, f"--out={run}")[2]
        summary = json.loads(Path(run, "run.json").read_text())
        found[TRAINING] = summary["steps"] / summary["seconds"] / 1e3
        found[WINS] = 100 * evaluate([run, "greedy"], GameConfig(2)).agents[0].win_rate
    return found


def seconds_to_goal(algo: str) -> str:
    """Of a two-minute run, without start-up. The checks are ours, so that their time is known."""
    checking = 0.0
    reached: list[float] = []

    def watch(metrics: dict[str, float]) -> bool:
        nonlocal checking
        started, kept = (
            time.perf_counter(),
            Path(run, f"checkpoints/{metrics['steps']}.safetensors"),
        )
        if (
            kept.exists()
            and evaluate([kept, "greedy"], GameConfig(2), 400).agents[0].win_rate >= GOAL
        ):
            reached.append(metrics["seconds"] - checking)
        checking += time.perf_counter() - started
        return not reached

    with tempfile.TemporaryDirectory() as run:
        settings = TrainSettings(algo=algo, players=2, keep_steps=2**15, check_matches=0, out=run)
        train(settings, callback=watch)
    return f"{reached[0]:.1f}" if reached else f"over {120 - checking:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="each trains with another seed")
    repeats = parser.parse_args().repeats

    before, now = (defaultdict[str, list[float]](list) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        trees = (Path(folder), before), (ROOT, now)
        for source, _ in trees:  # so that nothing is compiled on the clock
            python(source, "-m", "compileall", source / "zwijn_env", source / "agents")
            python(source, *ZWIJN, "evaluate", "champion-v0", "expert-v0", "--matches=4")
            python(source, *ZWIJN, *COMMANDS["`zwijn hint`, seconds"])
            python(source, *ZWIJN, "train", "--steps=1", f"--out={folder}/warm-{source.name}")
        for seed in range(repeats):
            for source, results in trees:
                for name, value in measure_once(source, seed).items():
                    results[name].append(value)

    print(f"{machine()}\n\n| what | {RELEASE} | range | now | range | times as fast | range |")
    print("|---" * 7 + "|")
    for name in (TRAINING, WINS, MEMORY, LOOP, *COMMANDS, *BATCHES.values()):
        gains = (
            ratios(before[name], now[name]) if name in COMMANDS else ratios(now[name], before[name])
        )
        gain = spread(gains, 2) if name in (TRAINING, LOOP, STEP, *COMMANDS) else " | "
        digits = 0 if name in (TRAINING, MEMORY) else 1 if name in (WINS, LOOP) else 2
        print(f"| {name} | {spread(before[name], digits)} | {spread(now[name], digits)} | {gain} |")
    flops = probe(ROOT, "matrices")["flops"]
    limit = (os.cpu_count() or 1) * flops / FLOP_PER_STEP / 1e3
    share = statistics.median(now[TRAINING]) / limit
    print(f"\nA core makes {flops / 1e9:.0f} GFLOPS. Training reaches {share:.0%} of the limit,")
    print(f"which is {limit:.0f} thousand steps a second.")
    for algo in ("ppo", "sb3"):
        print(f"--algo {algo} learns for {seconds_to_goal(algo)} s until it wins {GOAL:.0%}.")


if __name__ == "__main__":
    main()
