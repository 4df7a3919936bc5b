"""Stop a hopeless run early, and send every update's metrics to a tracker of your own."""

import argparse
import itertools
import json
from collections.abc import Callable
from pathlib import Path

from zwijn_agents import TrainSettings, train


def watch(
    log: Callable[[dict[str, float]], object], patience: int, least: float
) -> Callable[[dict[str, float]], bool]:
    """A callback that gives up if, after `patience` steps, the win rate is surely below `least`."""

    def callback(metrics: dict[str, float]) -> bool:
        log(metrics)
        is_hopeless = metrics["steps"] >= patience and metrics.get("win_rate_high", 1) < least
        return not is_hopeless  # False saves the run, and stops it

    return callback


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learning-rate", type=float, default=1e-6, help="too low, on purpose")
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--log", type=Path, default=Path("tracker.jsonl"))
    arguments = parser.parse_args()
    # Each run gets a file of its own: tracker.jsonl, then tracker-2.jsonl, and so on.
    numbered = (arguments.log.with_stem(f"{arguments.log.stem}-{n}") for n in itertools.count(2))
    path = next(one for one in itertools.chain([arguments.log], numbered) if not one.exists())

    def log(metrics: dict[str, float]) -> None:
        """A stand-in for your tracker, such as `wandb.log` or `mlflow.log_metrics`."""
        with path.open("a") as file:
            print(json.dumps(metrics), file=file)

    settings = TrainSettings(
        players=2,
        steps=arguments.steps,
        learning_rate=arguments.learning_rate,
        check_steps=arguments.steps // 10,
        check_against="expert",
    )
    train(settings, progress=True, callback=watch(log, arguments.steps // 5, least=0.4))
    print(f"The metrics are in {path}.")


if __name__ == "__main__":
    main()
