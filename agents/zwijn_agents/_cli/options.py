"""Flags that several commands share."""

import argparse
import contextlib
import json
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from zwijn_agents._training.settings import TrainSettings, describe_setting, read_deck
from zwijn_env import GameConfig
from zwijn_env._internal import MAX_PLAYERS, MIN_PLAYERS, check_integer

AGENT_HELP = "a built-in's name, a run's folder, a checkpoint file, module:factory or sb3:model.zip"
_HOUSE_RULES = ("rounds", "grunt", "max_turns", "deck")


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    for setting in fields(TrainSettings):
        flag = f"--{setting.name.replace('_', '-')}"
        parser.add_argument(flag, metavar="X", help=describe_setting(setting.name))


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {s.name: getattr(arguments, s.name, None) for s in fields(TrainSettings)}
    return {name: value for name, value in values.items() if value is not None}


def add_match_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--matches", type=int, default=4000, help="at a table (default: 4000)")
    parser.add_argument("--seed", type=int, default=0, help="fixes the deals (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_house_rule_flags(parser)


def add_record_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--record", metavar="FILE", help="add the matches to this JSON Lines file")


def add_house_rule_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("house rules")
    group.add_argument("--rounds", type=int, help="rounds in a match (default: 4)")
    group.add_argument("--grunt", type=str.lower, help="auto or manual (default: auto)")
    group.add_argument("--max-turns", type=int, help="turns that end a round (default: 1000)")
    group.add_argument("--deck", help="card counts that replace the standard ones, as boar=0,10=6")


def game_config(arguments: argparse.Namespace, players: int) -> GameConfig:
    options = {name: getattr(arguments, name) for name in _HOUSE_RULES}
    options["deck"] = read_deck("deck", options["deck"])
    given = {name: value for name, value in options.items() if value is not None}
    return GameConfig(check_integer("players", players, MIN_PLAYERS, MAX_PLAYERS), **given)


def print_result(compute: Callable[[], Any], as_json: bool) -> Any:
    """Print what `compute` returns. Whatever an agent prints meanwhile goes to standard error."""
    with contextlib.redirect_stdout(sys.stderr):
        result = compute()
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    return result
