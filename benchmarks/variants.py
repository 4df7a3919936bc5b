"""The gap of generalisation: on each variant, runs that trained on it and on the standard game."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from zwijn_agents import TrainSettings, train
from zwijn_agents._common.text import percent_with_interval
from zwijn_agents._evaluation.suites import VARIANTS, play_variant

HEADER = (
    *("variant", "against", "`champion-v0`"),
    *("trained on the standard game", "trained on the variant", "gap (95% interval)"),
)


def train_on(variant: str, folder: str, **settings: Any) -> Path:
    """Checks change no weight, so it has none."""
    options = VARIANTS[variant].to_dict()
    options["players"] = options.pop("num_players")
    out = Path(folder, variant)
    return train(TrainSettings(threads=1, check_matches=0, out=out, **options, **settings))


def print_rows(variant: str, standard_run: Path, own_run: Path) -> None:
    results = (play_variant(agent, variant) for agent in ("champion-v0", standard_run, own_run))
    for champion, standard, own in zip(*results, strict=True):
        rates = [result.agents[0] for result in (champion, standard, own)]
        cells = [percent_with_interval(rate.win_rate, rate.win_rate_ci) for rate in rates]
        gaps = 100 * (own.deal_wins - standard.deal_wins)[:, 0]  # paired, as the deals are the same
        margin = 1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5
        gap = "" if own_run == standard_run else f"{gaps.mean():+.1f} ± {margin:.1f}"
        row = [f"`{variant}`", f"`{own.agents[1].name}`", *cells, gap]
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000, help="of each run")
    settings = vars(parser.parse_args())

    with tempfile.TemporaryDirectory() as folder:
        standard_run = train_on("standard", folder, **settings)
        print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        for variant in VARIANTS:
            own_run = (
                standard_run if variant == "standard" else train_on(variant, folder, **settings)
            )
            print_rows(variant, standard_run, own_run)


if __name__ == "__main__":
    main()
