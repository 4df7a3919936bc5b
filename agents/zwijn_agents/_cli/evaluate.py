"""Play agents against each other, each deal from every seat, and say who wins."""

import argparse

from zwijn_agents import evaluate
from zwijn_agents._cli.options import AGENT_HELP, add_house_rule_flags, game_config, print_result
from zwijn_env import GameConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP}. One plays greedy; of two, the first plays copies of the second; "
        "more take a seat each (default: greedy random)",
    )
    parser.add_argument(
        "--players", type=int, help="default: 4, or one for each of 3 or more agents"
    )
    parser.add_argument("--matches", type=int, default=4000, help="default: 4000")
    parser.add_argument("--seed", type=int, default=0, help="fixes the deals (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_house_rule_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    agents = arguments.agents or ["greedy", "random"]
    agents = [*agents, "greedy"] if len(agents) == 1 else agents
    players = arguments.players
    if players is None:
        players = len(agents) if len(agents) > 2 else GameConfig.num_players
    config = game_config(arguments, players)
    print_result(
        lambda: evaluate(agents, config, arguments.matches, arguments.seed, progress=True),
        arguments.json,
    )
