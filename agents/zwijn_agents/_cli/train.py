"""Train a policy by self-play, and write it to a run's folder."""

import argparse
import warnings
from typing import Any

from zwijn_agents import TrainSettings, resume, train, train_seeds
from zwijn_agents._cli.options import GAME_FLAGS, add_house_rule_flags, as_flag
from zwijn_agents.training._settings import (
    NEAR_SYNONYMS,
    SETTING_NAMES,
    SYNONYMS,
    WIDTHS,
    describe_setting,
    setting_groups,
)
from zwijn_env import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", metavar="FILE", help="a TOML file of settings; flags win")
    source.add_argument("--resume", metavar="RUN", help="go on with this run")
    parser.add_argument(
        "--seeds",
        metavar="X",
        help="one run for each, as 0-4, side by side in OUT/seed-0 and so on",
    )
    for title, names in setting_groups().items():
        group = parser.add_argument_group(title)
        for name in (name for name in names if name not in GAME_FLAGS):
            add_setting_flag(group, name, describe_setting(name))
    for name in (*SYNONYMS, *NEAR_SYNONYMS):
        parser.add_argument(as_flag(name), dest=name, help=argparse.SUPPRESS)
    add_house_rule_flags(parser)


def add_setting_flag(parser: argparse._ActionsContainer, name: str, doc: str) -> None:
    form: dict[str, Any] = {"metavar": "X"}
    if name in ("sample", "reads_rules"):
        form = {"action": "store_true", "default": None}
    elif name.endswith("_options"):
        form = {"metavar": "NAME=X", "nargs": "+", "action": "extend"}
    elif name in ("players", "shares", *WIDTHS):
        form["action"] = _LastWithWarning
    parser.add_argument(as_flag(name), help=doc, **form)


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


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    names = {*SETTING_NAMES, "mini", *SYNONYMS, *NEAR_SYNONYMS}
    return {
        name: ",".join(filter(None, value)) if isinstance(value, list) else value
        for name, value in vars(arguments).items()
        if name in names and value is not None
    }


def run(arguments: argparse.Namespace) -> None:
    given, progress = given_settings(arguments), not arguments.quiet
    seeds = {} if arguments.seeds is None else {"seeds": arguments.seeds}
    if seeds and "seed" in given:
        raise InputError("give --seed or --seeds, not both")
    if arguments.resume is not None:
        resume(arguments.resume, progress=progress, **given, **seeds)
        return
    file = arguments.config
    settings = TrainSettings(**given) if file is None else TrainSettings.from_toml(file, **given)
    if seeds:
        train_seeds(settings, arguments.seeds, progress=progress)
    else:
        train(settings, progress=progress)
