"""Play a match in the terminal, against any agents."""

import argparse
import contextlib
import io
import os
import sys

from zwijn_agents._cli.options import (
    AGENT_HELP,
    add_house_rule_flags,
    add_record_flag,
    add_sample_flag,
    game_config,
)
from zwijn_agents._play.terminal import Screen, play_match
from zwijn_env import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP}. One takes every other seat; more take a seat each (default: champion)",
    )
    parser.add_argument(
        "--players", type=int, help="you included (default: one more than agents, or a run's table)"
    )
    parser.add_argument("--seed", type=int, help="fixes the deals (default: a random one)")
    parser.add_argument(
        "--color",
        type=str.lower,
        choices=("auto", "always", "never"),
        default="auto",
        help="auto: in a terminal, unless NO_COLOR is set (default: auto)",
    )
    add_sample_flag(parser)
    add_record_flag(parser)
    add_house_rule_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    agents, players = arguments.agents or ["champion"], arguments.players
    if players is None and len(agents) > 1:  # they take a seat each, whatever a run trained at
        players = len(agents) + 1
    config = game_config(arguments, agents, players, default_players=2)
    players = config.num_players
    if len(agents) not in (1, players - 1):
        raise InputError(
            f"{len(agents)} agents and you make {len(agents) + 1} players, not {players}; "
            "give one agent, or one for each other seat"
        )
    if sys.stdin is None:
        raise InputError("standard input is closed, so no move can be read")
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):
            encoding = None if sys.stdin.isatty() else "utf-8-sig"  # as editors save moves
            sys.stdin.reconfigure(encoding=encoding, errors="replace")
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  # gives input() its arrow keys
    opponents = agents * (players - 1) if len(agents) == 1 else agents
    screen = Screen(_wants_colour(arguments.color))
    play_match(opponents, config, arguments.seed, screen, arguments.record, arguments.sample)


def _wants_colour(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not plain
