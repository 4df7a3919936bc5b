"""Play agents all against all: results, ratings, and how each plays."""

import argparse
from pathlib import Path

from zwijn_agents import tournament
from zwijn_agents._cli.options import AGENT_HELP, add_match_flags, game_config, print_result
from zwijn_agents._evaluation.tournament_report import picture_format
from zwijn_env import GameConfig, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP} (default: random greedy expert champion)",
    )
    parser.add_argument(
        "--players", type=int, default=GameConfig.num_players, help="default: 4; ratings need 2"
    )
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the results as CSV")
    parser.add_argument(
        "--heat-map", type=Path, metavar="FILE", help="draw them as PNG, SVG or PDF"
    )
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    for path in filter(None, (arguments.csv, arguments.heat_map)):  # refuse before the long part
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"cannot write {path}: give a file in a folder that exists")
    if arguments.heat_map:
        picture_format(arguments.heat_map)
    agents = arguments.agents or ["random", "greedy", "expert", "champion"]
    config = game_config(arguments, arguments.players)
    result = print_result(
        lambda: tournament(
            agents,
            config,
            arguments.matches,
            arguments.seed,
            progress=True,
            sample=arguments.sample,
        ),
        arguments.json,
    )
    if arguments.csv:
        result.save_csv(arguments.csv)
    if arguments.heat_map:
        result.save_heat_map(arguments.heat_map)
