"""Play agents all against all: results, ratings, and how each plays."""

import argparse
from functools import partial

from zwijn_agents._cli.options import (
    AGENT_HELP,
    add_match_flags,
    add_overwrite_flag,
    game_config,
    print_and_save,
)
from zwijn_agents._evaluation.tournament import CSV, HEAT_MAP, tournament
from zwijn_agents._storage.figures import figure_output
from zwijn_agents._storage.files import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP} (default: random greedy expert champion)",
    )
    parser.add_argument(
        "--players",
        type=int,
        help="default: the first run's, or else 4, or 2 with --mini; ratings need 2",
    )
    parser.add_argument("--csv", metavar="FILE", help="write the results as CSV")
    parser.add_argument("--heat-map", metavar="FILE", help="draw them as PNG, SVG or PDF")
    add_overwrite_flag(parser)
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    agents = arguments.agents or ["random", "greedy", "expert", "champion"]
    config = game_config(arguments, agents, arguments.players)
    deals, sample = (arguments.matches, arguments.seed), arguments.sample
    print_and_save(
        lambda: tournament(agents, config, *deals, progress=not arguments.quiet, sample=sample),
        arguments,
        csv=partial(Output, CSV),
        heat_map=partial(figure_output, HEAT_MAP),
    )
