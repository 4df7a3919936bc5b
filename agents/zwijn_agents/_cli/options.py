"""Flags that several commands share."""

import argparse
import contextlib
import json
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from zwijn_agents._common.numbers import read_integer
from zwijn_agents._players.game import (
    GAME_OPTIONS,
    choose_game,
    read_deck,
    read_option,
    spell_out_mini,
)
from zwijn_agents._training.setting_fields import FIELDS, GROUPS
from zwijn_agents.training._settings import describe_setting
from zwijn_env import GameConfig
from zwijn_env._internal import MAX_PLAYERS, MIN_PLAYERS

AGENT_HELP = "a built-in's name, a run's folder, a checkpoint file, module:factory or sb3:model.zip"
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
    for setting in FIELDS.values():
        if setting.name in GROUPS:
            group = groups[GROUPS[setting.name]]
        own_group = groups["--algo sb3"] if setting.metadata["only"] == "sb3" else group
        add_setting_flag(own_group, setting.name, describe_setting(setting.name))


def add_setting_flag(parser: argparse._ActionsContainer, name: str, doc: str) -> None:
    form: dict[str, Any] = {"metavar": "X"}
    if name in ("sample", "mini"):
        form = {"action": "store_true", "default": None}
    elif name == "farmer_passes":  # with --no-farmer-passes, to overrule a settings file
        form = {"action": argparse.BooleanOptionalAction}
    elif name == "policy_options":
        form = {"metavar": "NAME=X", "nargs": "+", "action": "extend"}
    elif name == "deck":
        form["action"] = _AddCounts
    elif name in ("players", "shares") or name.endswith("layers"):
        form["action"] = _LastWithWarning
    parser.add_argument(f"--{name.replace('_', '-')}", help=doc, **form)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that flags gave, with the mini game's options in place of `--mini`."""
    values = {name: getattr(arguments, name, None) for name in FIELDS}
    if values["policy_options"]:
        values["policy_options"] = ",".join(filter(None, values["policy_options"]))
    return spell_out_mini({name: value for name, value in values.items() if value is not None})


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
    group = parser.add_argument_group("house rules")
    for name in GAME_FLAGS:
        add_setting_flag(group, name, describe_setting(name))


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
