"""Compare groups of runs on the same deals: a table with intervals, and learning curves."""

import argparse
import logging
from functools import partial
from typing import Any

from zwijn_agents._cli.options import (
    AGENT_HELP,
    add_match_flags,
    add_overwrite_flag,
    given_game_options,
    print_and_save,
)
from zwijn_agents._common.text import printable
from zwijn_agents._storage.figures import figure_output
from zwijn_agents._storage.files import Output
from zwijn_agents._studies.compare import PLOT, TABLE, Comparison, compare
from zwijn_env import InputError

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "groups",
        nargs="+",
        metavar="GROUP",
        help="a folder of runs, a run or any agent; the others are compared with the first",
    )
    parser.add_argument("--against", default="greedy", help=f"{AGENT_HELP} (default: greedy)")
    parser.add_argument("--names", help="what to call the groups, as 'ours,plain PPO'")
    parser.add_argument("--players", type=int, help="default: the first run's, or else 4")
    parser.add_argument(
        "--allow-unfinished",
        action="store_true",
        help="take a group that mixes finished and unfinished runs",
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the curves as PDF, SVG or PNG")
    parser.add_argument("--csv", metavar="FILE", help="write the table as CSV")
    parser.add_argument("--markdown", metavar="FILE", help="write it as Markdown")
    parser.add_argument("--latex", metavar="FILE", help="write it as a LaTeX tabular")
    add_overwrite_flag(parser)
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    groups: Any = arguments.groups
    if arguments.names is not None:
        names = [name.strip() for name in arguments.names.split(",")]
        if not len(set(names) - {""}) == len(names) == len(groups):
            raise InputError(f"--names must list {len(groups)} different names, with commas")
        groups = dict(zip(names, groups, strict=True))
    options = given_game_options(arguments, arguments.players)

    def play() -> Comparison:
        result = compare(
            groups,
            arguments.against,
            matches=arguments.matches,
            seed=arguments.seed,
            progress=not arguments.quiet,
            sample=arguments.sample,
            allow_unfinished=arguments.allow_unfinished,
            **options,
        )
        for warning in result.warnings if arguments.json else ():  # the text holds them
            _log.warning(f"zwijn: warning: {printable(warning)}")
        return result

    plot, table = partial(figure_output, PLOT), partial(Output, TABLE)
    print_and_save(play, arguments, plot=plot, csv=table, markdown=table, latex=table)
