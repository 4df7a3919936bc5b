"""The exact exploitability of self-play on small games, as it learns, beside CFR's."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
from matplotlib.figure import Figure

from zwijn_agents import TrainSettings, exact_exploit, train_seeds
from zwijn_env import MINI_GAME
from zwijn_env.openspiel import GameTree

POINTS = 8
PRESETS = "strong", "plain"
# Changes to the mini game, so that the defaults are not judged on one game alone.
OTHERS: list[dict[str, Any]] = [
    {"max_turns": 6, "deck": "boar=0,dung=0"},
    {"max_turns": 5, "hand_size": 2, "deck": "1=2,2=2,boar=0,dung=0,farmer=1,lucky=1"},
    {"deck": "1=2,2=2,4=2,dung=0"},
    {"max_turns": 3, "deck": "2=2,boar=2,dung=0,farmer=1"},
]


def self_play(seeds: int, **settings: Any) -> list[dict[int, float]]:
    """For each seed, the exploitability of every kept checkpoint, by its steps."""
    with tempfile.TemporaryDirectory() as out:
        train_seeds(TrainSettings(mini=True, check_matches=0, out=out, **settings), range(seeds))
        return [
            {
                int(path.stem): exact_exploit(path, sample=True).exploitability
                for path in sorted(run.iterdir(), key=lambda path: int(path.stem))
            }
            for run in sorted(Path(out).glob("*/checkpoints"))
        ]


def print_row(game: dict[str, Any], by_preset: list[list[dict[int, float]]]) -> None:
    flags = "".join(f" --{name.replace('_', '-')} {value}" for name, value in game.items())
    cells = (", ".join(f"{run[max(run)]:.3f}" for run in runs) for runs in by_preset)
    print(f"| `--mini{flags}` | {' | '.join(cells)} |", flush=True)


def cfr(iterations: int) -> tuple[list[int], list[float]]:
    game = GameTree(MINI_GAME).game
    solver, found = pyspiel.CFRSolver(game), {}
    shown = np.geomspace(1, iterations, POINTS).round()
    for iteration in range(1, iterations + 1):
        solver.evaluate_and_update_policy()
        if iteration in shown:
            found[iteration] = pyspiel.exploitability(game, solver.average_policy())
    print(f"\nCFR on the mini game, after {iterations} iterations: {found[iterations]:.4f}")
    return list(found), list(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--seeds", type=int, default=5, help="for the mini game")
    parser.add_argument("--other-seeds", type=int, default=2, help="for each other game")
    parser.add_argument("--iterations", type=int, default=200, help="of CFR")
    parser.add_argument("--picture", default="mini.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    print(f"| game | {' | '.join(f'`{preset}`' for preset in PRESETS)} |\n|---|---|---|")
    play = partial(self_play, steps=(steps := arguments.steps))
    mini = [play(arguments.seeds, preset=preset, keep_steps=steps // POINTS) for preset in PRESETS]
    print_row({}, mini)
    for colour, runs in enumerate(mini):
        for seed, run in enumerate(runs):
            curve, label = (
                (np.divide([*run], 1e6), [*run.values()]),
                None if seed else PRESETS[colour],
            )
            left.plot(*curve, marker=".", color=f"C{colour}", label=label)
    for game in OTHERS:
        print_row(
            game,
            [
                play(arguments.other_seeds, preset=preset, keep_steps=steps, **game)
                for preset in PRESETS
            ],
        )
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
