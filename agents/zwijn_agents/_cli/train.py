"""Train a policy by self-play, and write it to a run's folder."""

import argparse

from zwijn_agents import TrainSettings, resume, train, train_seeds
from zwijn_agents._cli.options import add_setting_flags, given_settings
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
    add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    given = given_settings(arguments)
    seeds = {} if arguments.seeds is None else {"seeds": arguments.seeds}
    if seeds and "seed" in given:
        raise InputError("give --seed or --seeds, not both")
    if arguments.resume is not None:
        resume(arguments.resume, progress=not arguments.quiet, **given, **seeds)
        return
    file = arguments.config
    settings = TrainSettings(**given) if file is None else TrainSettings.from_toml(file, **given)
    if seeds:
        train_seeds(settings, arguments.seeds, progress=not arguments.quiet)
    else:
        train(settings, progress=not arguments.quiet)
