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
from zwijn_agents._evaluation.tournament import (
    CSV,
    HEAT_MAP,
    MOVE_SECONDS,
    STANDINGS,
    START_SECONDS,
    tournament,
)
from zwijn_agents._storage.figures import figure_output
from zwijn_agents._storage.files import Output
from zwijn_env import InputError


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
        help="default: the first run's, or else 4, or 2 with --mini; ratings need 2, or --mixed",
    )
    parser.add_argument(
        "--mixed",
        action="store_true",
        help="seat different agents at each table; --matches then counts each agent's",
    )
    parser.add_argument(
        "--isolate",
        action="store_true",
        help="give each seat of a file or a program a process; a failure forfeits only its match",
    )
    parser.add_argument(
        "--move-seconds",
        type=float,
        metavar="X",
        help=f"for each isolated answer (default: {MOVE_SECONDS:g})",
    )
    parser.add_argument(
        "--start-seconds",
        type=float,
        metavar="X",
        help=f"more for a new process (default: {START_SECONDS:g})",
    )
    parser.add_argument(
        "--out", metavar="FOLDER", help="keep the results, and play only what it lacks"
    )
    parser.add_argument(
        "--csv", metavar="FILE", help="write the pairings, or mixed standings, as CSV"
    )
    parser.add_argument("--markdown", metavar="FILE", help="write the standings as Markdown")
    parser.add_argument("--heat-map", metavar="FILE", help="draw the pairings as PNG, SVG or PDF")
    add_overwrite_flag(parser)
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    agents = arguments.agents or ["random", "greedy", "expert", "champion"]
    if arguments.mixed and arguments.heat_map:
        raise InputError("mixed tables have no pairings, and so no --heat-map")
    config = game_config(arguments, agents, arguments.players)
    names = "matches", "seed", "sample", "mixed", "isolate", "move_seconds", "start_seconds", "out"
    options = {name: getattr(arguments, name) for name in names}
    print_and_save(
        lambda: tournament(agents, config, progress=not arguments.quiet, **options),
        arguments,
        csv=partial(Output, CSV),
        markdown=partial(Output, STANDINGS),
        heat_map=partial(figure_output, HEAT_MAP),
    )
