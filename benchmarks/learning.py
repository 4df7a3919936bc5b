"""How soon each trainer learns: the median of three seeds against greedy, and a picture."""

import argparse
import statistics
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from timing import machine
from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents._common.text import percent_with_interval
from zwijn_agents._storage.runs import read_metrics

COLOURS = {"ppo": "tab:blue", "sb3": "tab:orange"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--picture", default="learning-speed.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    print(f"{machine()}\n\n| players | algo | seed | steps | wins against greedy |\n{'|---' * 5}|")
    for players, axes in zip((2, 4), figure.subplots(1, 2), strict=True):
        for algo, seeds in (("ppo", (0, 1, 2)), ("sb3", (0,))):
            rates = []
            for seed in seeds:
                with tempfile.TemporaryDirectory() as folder:
                    minutes = arguments.seconds / 60
                    run = TrainSettings(
                        algo=algo, players=players, minutes=minutes, seed=seed, out=folder
                    )
                    checks = [row for row in read_metrics(train(run)) if "win_rate" in row]
                    result = evaluate([Path(folder), "greedy"], run.tables[0], matches=4000).agents[
                        0
                    ]
                rates.append(result.win_rate)
                won = percent_with_interval(result.win_rate, result.win_rate_ci)
                print(
                    f"| {players} | {algo} | {seed} | {checks[-1]['steps']:,.0f} | {won} |",
                    flush=True,
                )
                axes.plot(
                    [row["seconds"] for row in checks],
                    [100 * row["win_rate"] for row in checks],
                    marker=".",
                    color=COLOURS[algo],
                    label=f"--algo {algo}" if seed == 0 else None,
                )
            if len(rates) > 1:
                print(f"| {players} | {algo} | median | | **{statistics.median(rates):.1%}** |")
        axes.axhline(100 / players, color="grey", linestyle=":", label="an equal share")
        axes.set(
            title=f"{players} players", xlabel="seconds", ylabel="% won against greedy", xlim=0
        )
        axes.legend(loc="lower right")
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
