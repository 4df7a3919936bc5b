"""How soon training gets strong: the defaults over three seeds, beside plain PPO."""

import argparse
import statistics
import tempfile
from pathlib import Path

from timing import machine
from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents._storage.runs import read_metrics

BUDGETS = "2:10", "2:30", "2:120", "2:600", "4:120"
SEEDS = {"default": (0, 1, 2), "plain": (0,)}
MATCHES = {"greedy": 4000, "champion-v0": 16_000}


def print_row(players: int, seconds: int, preset: str) -> None:
    steps, rates = [], {opponent: list[float]() for opponent in MATCHES}
    chosen = {} if preset == "default" else {"preset": preset}
    for seed in SEEDS[preset]:
        with tempfile.TemporaryDirectory() as folder:
            run = TrainSettings(
                players=players, minutes=seconds / 60, seed=seed, out=folder, **chosen
            )
            steps.append(read_metrics(train(run))[-1]["steps"])
            for opponent, matches in MATCHES.items():
                result = evaluate([Path(folder), opponent], run.tables[0], matches=matches)
                rates[opponent].append(100 * result.agents[0].win_rate)
    cells = [
        f"{statistics.median(won):.1f}%" + f" ({min(won):.1f} to {max(won):.1f})" * (len(won) > 1)
        for won in rates.values()
    ]
    row = players, seconds, f"`{run.preset}`", f"{statistics.median(steps) / 1e6:.1f}", *cells
    print(f"| {' | '.join(map(str, row))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", default=BUDGETS, metavar="PLAYERS:SECONDS")
    parser.add_argument("--presets", nargs="+", default=SEEDS, choices=SEEDS)
    arguments = parser.parse_args()

    header = "players", "seconds", "preset", "million steps", *(f"against `{n}`" for n in MATCHES)
    print(f"{machine()}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for budget in arguments.budgets:
        players, seconds = map(int, budget.split(":"))
        for preset in arguments.presets:
            print_row(players, seconds, preset)


if __name__ == "__main__":
    main()
