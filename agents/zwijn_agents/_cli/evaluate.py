"""Play agents against each other, each deal from every seat, and say who wins."""

import argparse

from zwijn_agents._cli.options import (
    AGENT_HELP,
    GAME_FLAGS,
    add_match_flags,
    add_record_flag,
    game_config,
    print_and_save,
)
from zwijn_agents._evaluation.evaluate import evaluate
from zwijn_agents._evaluation.suites import LATEST_SUITE, VARIANTS_SUITE, run_suite
from zwijn_env import InputError

_FIXED_BY_A_SUITE = ("players", "matches", "seed", "record", "keep_order", *GAME_FLAGS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agents",
        nargs="*",
        metavar="AGENT",
        help=f"{AGENT_HELP}. A single agent plays against greedy. Of two, the first plays "
        "against copies of the second. Three or more take a seat each (default: greedy random)",
    )
    parser.add_argument(
        "--players",
        type=int,
        help="default: one for each of 3 or more agents; else the first run's; else 4, or 2 with "
        "--mini",
    )
    parser.add_argument(
        "--keep-order",
        action="store_true",
        default=None,
        help="seat three or more agents only in the order given, to study their neighbours",
    )
    parser.add_argument(
        "--suite",
        nargs="?",
        const=LATEST_SUITE,
        help=f"play one agent in the standard benchmark, {LATEST_SUITE} (the default), or under "
        f"other rules, {VARIANTS_SUITE}",
    )
    add_record_flag(parser)
    add_match_flags(parser)
    parser.set_defaults(matches=None, seed=None)  # so that a suite can tell if they were given


def run(arguments: argparse.Namespace) -> None:
    if arguments.suite is not None:
        _run_suite(arguments)
        return
    agents = arguments.agents or ["greedy", "random"]
    agents = [*agents, "greedy"] if len(agents) == 1 else agents
    players = len(agents) if arguments.players is None and len(agents) > 2 else arguments.players
    config = game_config(arguments, agents, players)
    values = {
        name: getattr(arguments, name) for name in ("matches", "seed", "record", "keep_order")
    }
    given = {name: value for name, value in values.items() if value is not None}
    print_and_save(
        lambda: evaluate(
            agents, config, progress=not arguments.quiet, sample=arguments.sample, **given
        ),
        arguments,
    )


def _run_suite(arguments: argparse.Namespace) -> None:
    if len(arguments.agents) != 1:
        raise InputError("--suite takes one agent, before it: zwijn evaluate AGENT --suite")
    for name in _FIXED_BY_A_SUITE:
        if getattr(arguments, name) is not None:
            raise InputError(f"a suite is fixed, so it takes no --{name.replace('_', '-')}")
    print_and_save(
        lambda: run_suite(
            arguments.agents[0],
            arguments.suite,
            progress=not arguments.quiet,
            sample=arguments.sample,
        ),
        arguments,
    )
