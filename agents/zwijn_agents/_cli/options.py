"""What several commands share: their flags, and the printing and saving of a result."""

import argparse
import contextlib
import json
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import Any

from zwijn_agents._common.numbers import read_integer
from zwijn_agents._players.game import (
    GAME_OPTIONS,
    choose_game,
    read_deck,
    read_option,
    spell_out_mini,
)
from zwijn_agents._storage.files import Output
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import MAX_PLAYERS, MIN_PLAYERS

AGENT_HELP = (
    "a built-in's name, a run's folder, a checkpoint, ann.py, module:factory, sb3:model.zip or "
    "exec:COMMAND"
)
GAME_FLAGS = ("mini", *GAME_OPTIONS)
MATCHES = 4000


class _AddCounts(argparse.Action):
    """For `--deck`. A card that is named again takes its later count."""

    def __call__(
        self, parser: Any, given: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        deck = read_deck("deck", value)
        if given.deck is not None:
            deck = {
                card.strip().lower(): count for card, count in (*given.deck.items(), *deck.items())
            }
        given.deck = deck


def add_sample_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sample",
        action="store_true",
        help="runs and checkpoints draw their moves from their softmax",
    )


def add_match_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--matches", type=int, default=MATCHES, help=f"for each win rate (default: {MATCHES})"
    )
    parser.add_argument("--seed", type=int, default=0, help="fixes the deals (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_sample_flag(parser)
    add_house_rule_flags(parser)


def add_match_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="RECORDS", help="a file that --record wrote")
    parser.add_argument("--match", type=int, default=1, help="which, from 1 (default: 1)")


def add_record_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--record", metavar="FILE", help="add the matches to this JSON Lines file")


def add_house_rule_flags(parser: argparse.ArgumentParser) -> None:
    about = "What these leave open comes from the first run, position or record that is named."
    group = parser.add_argument_group("house rules", about)
    mini = "short for the mini game's options; those given beside it change them"
    group.add_argument("--mini", action="store_true", default=None, help=mini)
    for name, option in GAME_OPTIONS.items():
        form: dict[str, Any] = {"metavar": "X", "action": _AddCounts if name == "deck" else "store"}
        if option.type is bool:  # with --no-farmer-passes, to overrule a run or a file
            form = {"action": argparse.BooleanOptionalAction}
        default = f" (default: {option.default})" if option.default else ""
        group.add_argument(as_flag(name), help=option.metadata["help"] + default, **form)


def as_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def game_config(
    arguments: argparse.Namespace,
    sources: Iterable[object],
    players: int | None,
    default_players: int = GameConfig.num_players,
) -> GameConfig:
    """The game of the flags. What they leave open comes from the `sources`: see `choose_game`."""
    options = given_game_options(arguments, players)
    return choose_game(() if arguments.mini else sources, None, options, default_players)


def given_game_options(arguments: argparse.Namespace, players: int | None) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in GAME_FLAGS} | {"players": players}
    given = spell_out_mini({name: value for name, value in values.items() if value is not None})
    seats = given.pop("players", None)
    options = {name: read_option(name, value) for name, value in given.items()}
    if seats is not None:
        options["num_players"] = read_integer("players", seats, MIN_PLAYERS, MAX_PLAYERS)
    return options


def print_result(compute: Callable[[], Any], as_json: bool) -> Any:
    """Print what `compute` returns. Whatever an agent prints meanwhile goes to standard error."""
    with contextlib.redirect_stdout(sys.stderr):
        result = compute()
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    return result


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that this command did not write",
    )


def print_and_save(
    compute: Callable[[], Any],
    arguments: argparse.Namespace,
    **files: Callable[[str, bool], Output],
) -> None:
    """Print what `compute` returns, or what it had finished when it was stopped.

    Each of the `files` is a flag with what checks its path, which is done before the work. The
    result writes `heat_map` with its `save_heat_map`, and so on.
    """
    outputs = {
        flag: check(path, arguments.overwrite)
        for flag, check in files.items()
        if (path := getattr(arguments, flag)) is not None
    }
    _check_places(outputs)
    failures: list[BaseException] = []

    def compute_and_save() -> Any:
        try:
            result = compute()
        except BaseException as stop:
            if (result := getattr(stop, "partial_result", None)) is None:
                raise
            failures.append(stop)
        for flag, output in outputs.items():
            try:
                getattr(result, f"save_{flag}")(output.path, overwrite=arguments.overwrite)
            except BaseException as error:  # it waits for the other files, and for the result
                failures.append(error)
        return result

    print_result(compute_and_save, arguments.json)
    for failure in failures[1:]:
        warnings.warn(f"a file was not written: {failure}", stacklevel=1)
    if failures:
        raise failures[0]


def _check_places(outputs: Mapping[str, Output]) -> None:
    for output in outputs.values():
        if not output.path.parent.is_dir():
            raise InputError(f"cannot write {output.path}: give a file in a folder that exists")
    for first, second in combinations(outputs, 2):
        if outputs[first].path.resolve() == outputs[second].path.resolve():
            raise InputError(f"--{first} and --{second} name the same file".replace("_", "-"))
