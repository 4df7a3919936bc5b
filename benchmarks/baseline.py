"""The baseline to beat: the default trainer's learning curve against steps, over five seeds."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents._runs.metrics import read_metrics
from zwijn_agents._text import percent_with_interval

SEEDS = range(5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_500_000)
    parser.add_argument("--picture", default="baseline.png")
    arguments = parser.parse_args()

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    print("| players | mean of the seeds | each seed |\n|---|---|---|")
    for players, axes in zip((2, 4), figure.subplots(1, 2), strict=True):
        curves, finals = [], []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                run = TrainSettings(
                    players=players, steps=arguments.steps, seed=seed, out=folder, check_seconds=6
                )
                checks = [row for row in read_metrics(train(run)) if "win_rate" in row]
                result = evaluate([Path(folder), "greedy"], run.tables[0], seed=seed)
            finals.append(result.agents[0].win_rate)
            curves.append(
                np.array([[row["steps"] / 1e6, 100 * row["win_rate"]] for row in checks]).T
            )
            axes.plot(*curves[-1], color="grey", alpha=0.4, linewidth=0.8)

        steps = np.linspace(max(curve[0, 0] for curve in curves), arguments.steps / 1e6, 30)
        rates = np.array([np.interp(steps, *curve) for curve in curves])
        band = stats.ttest_1samp(rates, 0).confidence_interval()
        axes.plot(steps, rates.mean(axis=0), label="mean of five seeds")
        axes.fill_between(steps, *band, alpha=0.2, label="95% interval")
        axes.set(
            title=f"{players} players",
            xlabel="million steps",
            ylabel="% won against greedy",
            xlim=0,
        )
        axes.legend(loc="lower right")

        interval = stats.ttest_1samp(finals, 0).confidence_interval()
        each = ", ".join(f"{100 * rate:.1f}" for rate in finals)
        print(
            f"| {players} | {percent_with_interval(float(np.mean(finals)), interval)} | {each} |",
            flush=True,
        )
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
