"""Flags that several commands share."""

import argparse
import contextlib
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from zwijn_agents._training.readers import read_deck
from zwijn_agents._training.settings import GROUPS, TrainSettings, describe_setting
from zwijn_env import GameConfig
from zwijn_env._internal import MAX_PLAYERS, MIN_PLAYERS, check_integer

AGENT_HELP = "a built-in's name, a run's folder, a checkpoint file, module:factory or sb3:model.zip"
_HOUSE_RULES = ("rounds", "grunt", "max_turns", "deck")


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


class _LastWithWarning(argparse.Action):
    """For a list that is one value, such as a network's widths."""

    def __call__(
        self, parser: Any, given: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        if (earlier := getattr(given, self.dest)) not in (None, value):
            warnings.warn(
                f"{flag} {value} replaces {flag} {earlier}; list several with commas", stacklevel=1
            )
        setattr(given, self.dest, value)


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    """In groups. What only `--algo sb3` uses comes last."""
    groups = {title: parser.add_argument_group(title) for title in (*GROUPS.values(), "--algo sb3")}
    for setting in fields(TrainSettings):
        if setting.name in GROUPS:
            group = groups[GROUPS[setting.name]]
        own_group = groups["--algo sb3"] if setting.metadata["only"] == "sb3" else group
        add_setting_flag(own_group, setting.name, describe_setting(setting.name))


def add_setting_flag(parser: argparse._ActionsContainer, name: str, doc: str) -> None:
    form: dict[str, Any] = {"metavar": "X"}
    if name == "sample":
        form = {"action": "store_true", "default": None}
    elif name == "policy_options":
        form = {"metavar": "NAME=X", "nargs": "+", "action": "extend"}
    elif name == "deck":
        form["action"] = _AddCounts
    elif name in ("players", "shares") or name.endswith("layers"):
        form["action"] = _LastWithWarning
    parser.add_argument(f"--{name.replace('_', '-')}", help=doc, **form)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {s.name: getattr(arguments, s.name, None) for s in fields(TrainSettings)}
    if values["policy_options"]:
        values["policy_options"] = ",".join(filter(None, values["policy_options"]))
    return {name: value for name, value in values.items() if value is not None}


def add_sample_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sample",
        action="store_true",
        help="runs and checkpoints draw their moves from their softmax",
    )


def add_match_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--matches", type=int, default=4000, help="at a table (default: 4000)")
    parser.add_argument("--seed", type=int, default=0, help="fixes the deals (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_sample_flag(parser)
    add_house_rule_flags(parser)


def add_record_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--record", metavar="FILE", help="add the matches to this JSON Lines file")


def add_house_rule_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("house rules")
    group.add_argument("--rounds", type=int, help="rounds in a match (default: 4)")
    group.add_argument("--grunt", type=str.lower, help="auto or manual (default: auto)")
    group.add_argument("--max-turns", type=int, help="turns that end a round (default: 1000)")
    group.add_argument(
        "--deck",
        action=_AddCounts,
        help="card counts that replace the standard ones, as boar=0,10=6",
    )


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
