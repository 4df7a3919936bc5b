"""Compare groups of runs on the same deals: a table with intervals, and learning curves."""

import argparse
import logging
from functools import partial
from typing import Any

from zwijn_agents import Comparison, compare
from zwijn_agents._cli.options import AGENT_HELP, add_match_flags, given_game_options
from zwijn_agents._cli.outputs import Output, print_and_save
from zwijn_agents._common.text import printable
from zwijn_agents._storage.figures import check_figure
from zwijn_agents._studies.comparison_tables import check
from zwijn_env import InputError

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "groups",
        nargs="+",
        metavar="GROUP",
        help="a folder of seeds, a run or any agent; the others are compared with the first",
    )
    parser.add_argument("--against", default="greedy", help=f"{AGENT_HELP} (default: greedy)")
    parser.add_argument("--names", help="what to call the groups, as 'ours,plain PPO'")
    parser.add_argument(
        "--players", type=int, help="the table's size (default: the first run's, as for every rule)"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the curves as PDF, SVG or PNG")
    parser.add_argument("--csv", metavar="FILE", help="write the table as CSV")
    parser.add_argument("--markdown", metavar="FILE", help="write it as Markdown")
    parser.add_argument("--latex", metavar="FILE", help="write it as a LaTeX tabular")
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
        deals = {"matches": arguments.matches, "seed": arguments.seed}
        result = compare(
            groups,
            arguments.against,
            progress=not arguments.quiet,
            sample=arguments.sample,
            **deals,
            **options,
        )
        for warning in result.warnings if arguments.json else ():  # the text holds them
            _log.warning(f"zwijn: warning: {printable(warning)}")
        return result

    outputs = [
        Output("--plot", arguments.plot, check_figure, Comparison.save_plot),
        Output("--csv", arguments.csv, partial(check, "csv"), Comparison.save_csv),
        Output(
            "--markdown", arguments.markdown, partial(check, "markdown"), Comparison.save_markdown
        ),
        Output("--latex", arguments.latex, partial(check, "latex"), Comparison.save_latex),
    ]
    print_and_save(play, outputs, arguments.json)
