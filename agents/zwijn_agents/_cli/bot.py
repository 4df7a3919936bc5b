"""Play as a program: read the protocol's JSON lines, and answer with action ids."""

import argparse
import contextlib
import sys

from zwijn_agents._cli.options import AGENT_HELP, add_sample_flag
from zwijn_agents._players.host import Host, serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help=AGENT_HELP)
    add_sample_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        serve(Host(arguments.agent, arguments.sample), answers)
