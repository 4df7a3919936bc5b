"""Play a match in the terminal, against any agents."""

import argparse
import contextlib
import io
import sys

from zwijn_agents._cli.options import (
    AGENT_HELP,
    add_house_rule_flags,
    add_record_flag,
    add_sample_flag,
    game_config,
)
from zwijn_agents._play.screen import COLOUR_CHOICES, Screen, wants_colour
from zwijn_agents._play.terminal import play_match
from zwijn_env import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP}. One takes every other seat; more take a seat each (default: champion)",
    )
    parser.add_argument("--players", type=int, help="you included (default: one more than agents)")
    parser.add_argument("--seed", type=int, help="fixes the deals (default: a random one)")
    parser.add_argument(
        "--color",
        type=str.lower,
        choices=COLOUR_CHOICES,
        default="auto",
        help="auto: in a terminal, unless NO_COLOR is set (default: auto)",
    )
    add_sample_flag(parser)
    add_record_flag(parser)
    add_house_rule_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    agents = arguments.agents or ["champion"]
    config = game_config(arguments, agents, arguments.players, default_players=len(agents) + 1)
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
    screen = Screen(wants_colour(arguments.color))
    play_match(opponents, config, arguments.seed, screen, arguments.record, arguments.sample)
