"""How soon training gets strong: the defaults over three seeds, beside plain PPO, and a picture."""

import argparse
import statistics
import tempfile
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from timing import machine
from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents._storage.runs import read_metrics

BUDGETS = "2:10", "2:30", "2:120", "2:600", "4:120"
SEEDS = {"strong": (0, 1, 2), "plain": (0,)}
MATCHES = {"greedy": 4000, "champion-v0": 16_000}
PICTURED = 120  # seconds


def print_row(players: int, seconds: int, preset: str, axes: Axes | None) -> None:
    steps, rates = [], {opponent: list[float]() for opponent in MATCHES}
    for seed in SEEDS[preset]:
        with tempfile.TemporaryDirectory() as folder:
            run = TrainSettings(
                preset=preset, players=players, minutes=seconds / 60, seed=seed, out=folder
            )
            checks = [row for row in read_metrics(train(run)) if "win_rate" in row]
            for opponent, matches in MATCHES.items():
                result = evaluate([Path(folder), opponent], run.tables[0], matches=matches)
                rates[opponent].append(100 * result.agents[0].win_rate)
        steps.append(checks[-1]["steps"])
        if axes:
            curve = ([row[key] for row in checks] for key in ("seconds", "win_rate"))
            colour = f"C{list(SEEDS).index(preset)}"
            axes.plot(*curve, marker=".", color=colour, label=None if seed else preset)
    cells = [
        f"{statistics.median(won):.1f}%" + f" ({min(won):.1f} to {max(won):.1f})" * (len(won) > 1)
        for won in rates.values()
    ]
    row = players, seconds, f"`{preset}`", f"{statistics.median(steps) / 1e6:.1f}", *cells
    print(f"| {' | '.join(map(str, row))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", default=BUDGETS, metavar="PLAYERS:SECONDS")
    parser.add_argument("--presets", nargs="+", default=SEEDS, choices=SEEDS)
    parser.add_argument("--picture", default="learning-speed.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = dict(zip((2, 4), figure.subplots(1, 2), strict=True))
    header = "players", "seconds", "preset", "million steps", *(f"against `{n}`" for n in MATCHES)
    print(f"{machine()}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for budget in arguments.budgets:
        players, seconds = map(int, budget.split(":"))
        for preset in arguments.presets:
            print_row(
                players, seconds, preset, panels.get(players) if seconds == PICTURED else None
            )
    for players, axes in panels.items():
        axes.set(title=f"{players} players", xlabel="seconds", ylabel="won against greedy", xlim=0)
        axes.yaxis.set_major_formatter("{x:.0%}")
        if axes.lines:
            axes.legend(title="preset", loc="lower right")
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
