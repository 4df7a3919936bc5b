"""Play agents all against all: results, ratings, and how each plays."""

import argparse

from zwijn_agents import Tournament, tournament
from zwijn_agents._cli.options import AGENT_HELP, add_match_flags, game_config
from zwijn_agents._cli.outputs import Output, print_and_save
from zwijn_agents._evaluation.tournament import check_csv
from zwijn_agents._storage.figures import check_figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP} (default: random greedy expert champion)",
    )
    parser.add_argument("--players", type=int, help="default: 4, or 2 with --mini; ratings need 2")
    parser.add_argument("--csv", metavar="FILE", help="write the results as CSV")
    parser.add_argument("--heat-map", metavar="FILE", help="draw them as PNG, SVG or PDF")
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    outputs = [
        Output("--csv", arguments.csv, check_csv, Tournament.save_csv),
        Output("--heat-map", arguments.heat_map, check_figure, Tournament.save_heat_map),
    ]
    agents = arguments.agents or ["random", "greedy", "expert", "champion"]
    config = game_config(arguments, agents, arguments.players)
    deals, sample = (arguments.matches, arguments.seed), arguments.sample
    print_and_save(
        lambda: tournament(agents, config, *deals, progress=not arguments.quiet, sample=sample),
        outputs,
        arguments.json,
    )
