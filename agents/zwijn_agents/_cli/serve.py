"""Play, watch and review in a browser."""

import argparse

from zwijn_agents._cli.options import AGENT_HELP, add_house_rule_flags, add_sample_flag, game_config
from zwijn_env import InputError
from zwijn_env._internal import check_integer, check_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP}. The page offers these beside the built-in players",
    )
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)")
    parser.add_argument(
        "--host",
        metavar="ADDRESS",
        help="listen there, as 0.0.0.0 for a home network; the printed address then has a secret",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--players", type=int, help="what the page suggests (default: 2, or a run's table)"
    )
    parser.add_argument(
        "--seed", type=int, help="of the first match, counting up (default: random ones)"
    )
    add_sample_flag(parser)
    add_house_rule_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from zwijn_agents._web.server import serve  # imports Flask

    if arguments.host is not None and not arguments.host.strip():
        raise InputError("--host takes an address, as 0.0.0.0")
    serve(
        arguments.agents,
        game_config(arguments, arguments.agents, arguments.players, default_players=2),
        host=arguments.host,
        port=check_integer("--port", arguments.port, 0, 2**16 - 1),
        seed=None if arguments.seed is None else check_seed(arguments.seed),
        sample=arguments.sample,
        open_browser=not arguments.no_browser,
    )
