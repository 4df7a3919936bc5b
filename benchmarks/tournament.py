"""How much a second core speeds a tournament up, and how fast a program can move. For Linux."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import machine, spread

BOT = """
class Bot:
    def act(self, observation):
        return observation["action_mask"].nonzero()[0][-1]
"""
PROGRAM = """
import json, sys, time
times = []
for text in sys.stdin:
    if "legal" in (line := json.loads(text)):
        print(line["legal"][-1], flush=True)
        times.append(time.perf_counter())
with open("moves.jsonl", "a") as file:
    print([len(times) - 1, times[-1] - times[0]], file=file)
"""


def seconds(arguments: list[str], cores: int) -> float:
    """Of the whole command, with its start."""
    allowed, started = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    command = [sys.executable, "-m", "zwijn_agents", "tournament", *arguments, "--quiet"]
    pinned = ["taskset", "--cpu-list", ",".join(map(str, allowed)), *command]
    subprocess.run(pinned, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def moves_a_second(*flags: str) -> float:
    """Two copies of the program play each other on one core, so this counts the referee too."""
    Path("moves.jsonl").write_text("")
    seconds([*[f"exec:{sys.executable} program.py"] * 2, "--players=2", "--matches=240", *flags], 1)
    moves, taken = zip(*map(json.loads, Path("moves.jsonl").read_text().splitlines()), strict=True)
    return float(sum(moves) / (sum(taken) / 2))  # the two live side by side


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, bots = range(parser.parse_args().repeats), [f"bot{n}.py" for n in range(8)]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in [("program.py", PROGRAM), *((bot, BOT) for bot in bots)]:
            Path(name).write_text(text)
        league = [*bots, "--mixed", "--isolate", "--matches=240"]
        seconds([*league, "--matches=1"], 1)  # so that nothing is compiled on the clock
        found = {
            "two cores over one, for eight isolated files at mixed tables": [
                seconds(league, 1) / seconds(league, 2) for _ in repeats
            ],
            "a program, thousand moves a second": [moves_a_second() / 1e3 for _ in repeats],
            "the same with `--isolate`": [moves_a_second("--isolate") / 1e3 for _ in repeats],
        }
    print(f"{machine()}\n\n| what | median | range |\n|---|---|---|")
    for name, values in found.items():
        print(f"| {name} | {spread(values, 2)} |")


if __name__ == "__main__":
    main()
