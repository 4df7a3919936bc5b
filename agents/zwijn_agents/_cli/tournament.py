"""Play agents all against all: results, ratings, and how each plays."""

import argparse
import os
import warnings

from zwijn_agents import Tournament, tournament
from zwijn_agents._cli.options import AGENT_HELP, add_match_flags, game_config, print_result
from zwijn_agents._evaluation.tournament_report import check_csv, check_heat_map
from zwijn_agents._training.setting_fields import Unset
from zwijn_env import GameConfig, InputError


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
        default=Unset(GameConfig.num_players),
        help="default: 4, or 2 with --mini; ratings need 2",
    )
    parser.add_argument("--csv", metavar="FILE", help="write the results as CSV")
    parser.add_argument("--heat-map", metavar="FILE", help="draw them as PNG, SVG or PDF")
    add_match_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    outputs = [
        (save, check(flag, value))
        for flag, value, check, save in (
            ("--csv", arguments.csv, check_csv, Tournament.save_csv),
            ("--heat-map", arguments.heat_map, check_heat_map, Tournament.save_heat_map),
        )
        if value is not None
    ]
    for _, path in outputs:
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: give a file in a folder that exists")
    if len({os.path.realpath(path) for _, path in outputs}) < len(outputs):
        raise InputError("--csv and --heat-map name the same file")
    agents = arguments.agents or ["random", "greedy", "expert", "champion"]
    players = None if isinstance(arguments.players, Unset) else arguments.players
    config = game_config(arguments, players)
    failures: list[BaseException] = []

    def play_and_save() -> Tournament:
        matches, seed, sample = arguments.matches, arguments.seed, arguments.sample
        result = tournament(agents, config, matches, seed, progress=True, sample=sample)
        for save, path in outputs:
            try:
                save(result, path)
            except BaseException as error:  # it waits for the other file, and for the result
                failures.append(error)
        return result

    print_result(play_and_save, arguments.json)
    for failure in failures[:-1]:
        warnings.warn(f"a file was not written: {failure}", stacklevel=1)
    if failures:
        raise failures[-1]
