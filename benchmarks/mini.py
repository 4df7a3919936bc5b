"""The exact exploitability of self-play on the mini game, as it learns, beside CFR's."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
from matplotlib.figure import Figure

from zwijn_agents import TrainSettings, exact_exploit, train
from zwijn_env import MINI_GAME
from zwijn_env.openspiel import GameTree

POINTS = 8
RUNS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "--final-entropy 0.04": {"final_entropy": 0.04},
}


def self_play(steps: int, seed: int, name: str) -> tuple[list[int], list[float]]:
    options: dict[str, Any] = {"keep_steps": steps // POINTS, "check_matches": 0, **RUNS[name]}
    with tempfile.TemporaryDirectory() as run:
        train(TrainSettings(mini=True, steps=steps, seed=seed, threads=1, out=run, **options))
        kept = sorted(Path(run, "checkpoints").iterdir(), key=lambda path: int(path.stem))
        found = [exact_exploit(path, sample=True).exploitability for path in kept]
        likeliest = exact_exploit(run).exploitability
    print(f"| {name}, seed {seed} | {found[-1]:.3f} | {likeliest:.3f} |", flush=True)
    return [int(path.stem) for path in kept], found


def cfr(iterations: int) -> tuple[list[int], list[float]]:
    game = GameTree(MINI_GAME).game
    solver, found = pyspiel.CFRSolver(game), {}
    shown = np.geomspace(1, iterations, POINTS).round()
    for iteration in range(1, iterations + 1):
        solver.evaluate_and_update_policy()
        if iteration in shown:
            found[iteration] = pyspiel.exploitability(game, solver.average_policy())
    print(f"| CFR, {iterations} iterations | {found[iterations]:.4f} | |")
    return list(found), list(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--iterations", type=int, default=200, help="of CFR")
    parser.add_argument("--picture", default="mini.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    print("| policy | sampling its moves | playing its likeliest |\n|---|---|---|")
    for colour, name in enumerate(RUNS):
        for seed in range(arguments.seeds):
            steps, found = self_play(arguments.steps, seed, name)
            label = None if seed else name
            left.plot(np.divide(steps, 1e6), found, marker=".", color=f"C{colour}", label=label)
    right.plot(*cfr(arguments.iterations), marker=".", color="black", label="average policy")
    uniform = exact_exploit("random").exploitability
    left.set(title="self-play PPO, sampling", xlabel="million steps", xlim=0)
    left.set(ylabel="exploitability", yscale="log")
    right.set(title="CFR", xlabel="iterations over the whole tree", xscale="log")
    for axes in (left, right):
        axes.axhline(uniform, color="grey", linestyle=":", label="uniform play")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower left")
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
