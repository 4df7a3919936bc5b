"""Train a policy by self-play, and write it to a run's folder."""

import argparse

from zwijn_agents import TrainSettings, resume, train
from zwijn_agents._cli.options import add_setting_flags, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", metavar="FILE", help="a TOML file of settings; flags win")
    source.add_argument("--resume", metavar="RUN", help="go on with this run")
    add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    given = given_settings(arguments)
    if arguments.resume is not None:
        resume(arguments.resume, progress=True, **given)
    elif arguments.config is not None:
        train(TrainSettings.from_toml(arguments.config, **given), progress=True)
    else:
        train(TrainSettings(**given), progress=True)
